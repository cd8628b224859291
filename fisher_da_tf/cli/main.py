"""The `fisher-da` command: picks a subcommand, and turns errors into messages."""

import importlib
import sys
from collections.abc import Sequence
from types import ModuleType

from absl import flags

from fisher_da_tf.cli import console
from fisher_da_tf.cli.help import help_text
from fisher_da_tf.errors import UserError

# Each is a module here, with `define_flags(values)` and `run(values)`.
COMMANDS = ("train", "label", "export", "predict", "evaluate", "tune", "benchmark", "selftest")
_HELP = {"-h", "--help", "-help", "--helpfull", "--helpshort"}


def main(arguments: Sequence[str] | None = None) -> int:
    """Runs a subcommand, and returns the exit status: 2 after a user's mistake."""
    name, *rest = (sys.argv[1:] if arguments is None else arguments) or ["--help"]
    try:
        if name in _HELP:
            lines = [f"  {command:<10} {_command(command).__doc__}" for command in COMMANDS]
            print("Usage: fisher-da COMMAND [--help] [flags]", "", *lines, sep="\n")
        else:
            _run(name, rest)
    except (UserError, flags.Error) as error:
        console.error(str(error))
        return 2
    except OSError as error:  # Such as a full disk, or a folder that may not be written to.
        place = f"{error.filename}: " if error.filename else ""
        console.error(f"{place}{error.strerror or error}.")
        return 2
    except KeyboardInterrupt:
        advice = " The same command goes on from here." if name in ("train", "benchmark") else ""
        print(f"Stopped.{advice}", file=sys.stderr)
        return 130
    return 0


def _command(name: str) -> ModuleType:
    if name not in COMMANDS:
        raise UserError(f"{name!r} is not a command. Use one of {', '.join(COMMANDS)}.")
    return importlib.import_module(f"fisher_da_tf.cli.{name}")


def _run(name: str, arguments: list[str]) -> None:
    command, values = _command(name), flags.FlagValues()
    command.define_flags(values)
    if _HELP & set(arguments):
        print(help_text(name, command.__doc__ or "", values))
    elif stray := values(["fisher-da", *arguments])[1:]:
        raise UserError(f"{stray[0]!r} belongs to no flag. Write --flag=value, and quote spaces.")
    else:
        command.run(values)
