"""The `fisher-da` command: picks a subcommand, and turns errors into messages.

Each subcommand is a module of this package, with `define_flags(values)` and `run(values)`. Its
docstring is its summary in `--help`. It imports TensorFlow only inside `run`, so that help and
mistakes in flags are answered at once.
"""

import importlib
import sys
from collections.abc import Sequence
from types import ModuleType

from absl import flags

from fisher_da_tf.cli import console
from fisher_da_tf.cli.help import command_help, overview
from fisher_da_tf.errors import UserError
from fisher_da_tf.runs.migrate import REMOVED_SETTINGS

COMMANDS = (
    "train",
    "label",
    "export",
    "predict",
    "evaluate",
    "monitor",
    "explain",
    "tune",
    "benchmark",
    "selftest",
)

_RESUMABLE_COMMANDS = ("train", "benchmark")
_HELP_FLAGS = {"-h", "--help", "-help", "--helpfull", "--helpshort"}


def main(arguments: Sequence[str] | None = None) -> int:
    """Runs a subcommand.

    Args:
        arguments: The subcommand's name and its flags. By default, those of the process.

    Returns:
        The exit status: 0 on success, 1 for a batch that `monitor` does not pass, 2 after a user's
        mistake, and 130 after Ctrl-C.
    """
    if arguments is None:
        arguments = sys.argv[1:]
    if not arguments or arguments[0] in _HELP_FLAGS:
        print(overview({name: _summary(name) for name in COMMANDS}))
        return 0

    name = arguments[0]
    try:
        return _run(name, arguments[1:]) or 0
    except (UserError, flags.Error) as error:
        console.error(str(error))
        return 2
    except OSError as error:  # Such as a full disk, or a folder that may not be written to.
        place = f"{error.filename}: " if error.filename else ""
        console.error(f"{place}{error.strerror or error}.")
        return 2
    except KeyboardInterrupt:
        advice = " Run the same command again to resume." if name in _RESUMABLE_COMMANDS else ""
        print(f"Stopped.{advice}", file=sys.stderr)
        return 130


def _run(name: str, arguments: Sequence[str]) -> int | None:
    command = _import_command(name)
    values = flags.FlagValues()
    command.define_flags(values)
    if _HELP_FLAGS.intersection(arguments):
        print(command_help(name, _summary(name), values, full="--helpfull" in arguments))
        return None

    try:
        _, *positional = values(["fisher-da", *arguments])
    except flags.UnrecognizedFlagError as error:
        for removed, advice in REMOVED_SETTINGS.items():
            if error.flagname in (removed, f"no{removed}"):
                raise UserError(f"--{removed} was removed. {advice}") from error
        raise
    if positional:
        raise UserError(
            f"{positional[0]!r} belongs to no flag. Write --flag=value, and put a value that has "
            "spaces in quotation marks."
        )
    return command.run(values)


def _import_command(name: str) -> ModuleType:
    if name not in COMMANDS:
        raise UserError(f"{name!r} is not a command. Use one of {', '.join(COMMANDS)}.")
    return importlib.import_module(f"fisher_da_tf.cli.{name}")


def _summary(name: str) -> str:
    return _import_command(name).__doc__ or ""
