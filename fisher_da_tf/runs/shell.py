"""Commands for messages and the report, which work when pasted into a shell."""

import itertools
import shlex
from collections.abc import Mapping
from pathlib import Path

from fisher_da_tf.runs import parsers

MAX_QUESTIONS = 1000  # Of each kind. The labelling page holds a picture for each.
TEACH_COUNT = CHECK_COUNT = 50  # What `label` asks for: together, about ten minutes' work.


def command(name: str, flags: Mapping[str, object]) -> str:
    """Returns the line that runs `fisher-da NAME` with `flags`."""
    words = ["fisher-da", name]
    for flag, value in flags.items():
        text = parsers.as_text(value, quoted=flag != "source")
        words.append(f"--{flag}={shlex.quote(text)}")
    return " ".join(words)


def check_count(*wanted: int | None) -> int:
    """Returns how many check rows to advise, given how many more some goals would take."""
    return min(max(CHECK_COUNT, *(count or 0 for count in wanted)), MAX_QUESTIONS)


def free_path(taken: Path) -> Path:
    """Returns a path beside `taken` where nothing is yet, such as `run-2` for `run`."""
    if taken.name in ("", ".."):
        taken = taken.resolve()
    paths = (taken.parent / f"{taken.name}-{number}" for number in itertools.count(2))
    return next(path for path in paths if not path.exists())


def free_answers(folder: Path) -> Path:
    """Returns a place in `folder` for questions, where neither a CSV nor its page is yet."""
    names = itertools.chain(["ask"], (f"ask-{number}" for number in itertools.count(2)))
    free = next(name for name in names if not any(folder.glob(f"{name}.*")))
    return folder / f"{free}.csv"
