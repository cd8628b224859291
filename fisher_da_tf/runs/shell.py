"""Commands for messages and the report, which work when pasted into a shell."""

import itertools
import shlex
from collections.abc import Mapping
from pathlib import Path

from fisher_da_tf.runs import parsers

TEACH_COUNT = CHECK_COUNT = 50  # What `label` asks for: together, about ten minutes' work.


def command(name: str, flags: Mapping[str, object]) -> str:
    """Returns the line that runs `fisher-da NAME` with `flags`."""
    words = (
        f"--{flag}={shlex.quote(parsers.as_text(value, flag != 'source'))}"
        for flag, value in flags.items()
    )
    return " ".join(["fisher-da", name, *words])


def free_path(taken: Path) -> Path:
    """Returns a path beside `taken` where nothing is yet, such as `run-2` for `run`."""
    taken, number = taken if taken.name not in ("", "..") else taken.resolve(), 2
    while (path := taken.parent / f"{taken.name}-{number}").exists():
        number += 1
    return path


def free_answers(folder: Path) -> Path:
    """Returns a place in `folder` for questions, where neither a CSV nor its page is yet."""
    names = itertools.chain(["ask"], (f"ask-{number}" for number in itertools.count(2)))
    free = next(name for name in names if not any(folder.glob(f"{name}.*")))
    return folder / f"{free}.csv"
