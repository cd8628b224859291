"""Shell commands that stay right when the run's folder is copied or moved.

The page holds each path into the run relative to the run's folder, so no copy of the page can
write into the original. Where the page is opened as a file, `locate.html` puts the folder's
present location in front.
"""

import shlex
from pathlib import Path
from typing import NamedTuple

# Their values may be relative to the working directory. In any other flag, a path is absolute.
PATH_FLAGS = ("--workdir", "--config", "--output", "--export_dir", "--target_labels")


class Argument(NamedTuple):
    """One word of a command.

    Attributes:
        text: The word, quoted for a shell that is in the run's folder.
        flag: The flag, such as `--output`, if its value moves with the run's folder.
        path: That value, relative to the run's folder.
    """

    text: str
    flag: str = ""
    path: str = ""


def portable_arguments(command: str, run_folder: Path) -> list[Argument]:
    """Splits a command into its words, with paths into the run relative to `run_folder`."""
    return [_portable(word, run_folder.resolve()) for word in shlex.split(command)]


def _portable(word: str, run_folder: Path) -> Argument:
    flag, equals, value = word.partition("=")
    if not equals:
        return Argument(shlex.quote(word))

    is_path = flag in PATH_FLAGS or Path(value).is_absolute()
    if not value or not is_path:
        return Argument(f"{flag}={shlex.quote(value)}")

    path = Path(value).resolve()
    if path.is_relative_to(run_folder):
        relative = path.relative_to(run_folder).as_posix()
    elif flag == "--workdir":
        # A new run goes beside this one.
        relative = f"../{path.name}"
    elif Path(value).is_absolute():
        return Argument(f"{flag}={shlex.quote(value)}")
    else:
        return Argument(f"{flag}={shlex.quote(str(path))}")
    return Argument(f"{flag}={shlex.quote(relative)}", flag, relative)
