"""The rule for output files: a command replaces only its own earlier output of the same kind.

A file's kind is told from its content, so the rule holds under any name and through any link.
"""

import csv
import functools
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from fisher_da_tf.data.readers import entries
from fisher_da_tf.errors import UserError
from fisher_da_tf.files import from_inert
from fisher_da_tf.report import batch, explanation
from fisher_da_tf.report.asking.page import GENERATOR_TAG
from fisher_da_tf.runs.folder import RunFolder

_WRITTEN_CONFIDENCE = re.compile(r"[01]\.[0-9]{6}|nan")
_BENCHMARK_PLOTS = {"methods": "fisher_gain.png", "sensitivity": "sensitivity_*.png"}


class Kind(NamedTuple):
    """A kind of output file.

    Attributes:
        description: What such a file is, to follow "it is not" in a message.
        matches: Tells whether an existing file is one, with nothing of the user's added to it.
    """

    description: str
    matches: Callable[[Path], bool]


def check_output(
    path: Path, kind: Kind, *, fix: str, inputs: Iterable[str | Path] = (), flag: str = "--output"
) -> None:
    """Refuses to write to `path` unless it is free, empty, or an earlier output of this kind.

    Args:
        path: The file that a command is about to write.
        kind: What it will write there.
        fix: The sentence that ends a refusal.
        inputs: What the command reads, which it never replaces, whatever the kind.
        flag: The flag that leads to `path`, for the message.

    Raises:
        UserError: If writing could lose something.
    """
    if _belongs_to_a_run(path):
        raise UserError(f"{flag} would overwrite {path}, one of a run's own files. {fix}")
    if not path.exists():
        return
    if not path.is_file():
        raise UserError(f"{flag} would overwrite {path}, which is not a file. {fix}")
    if any(_is_same_file(path, other) for other in inputs):
        raise UserError(f"{flag} would overwrite {path}, which is an input. {fix}")
    if path.stat().st_size > 0 and not _is_of_kind(path, kind):
        raise UserError(f"{flag} would overwrite {path}, which is not {kind.description}. {fix}")


def check_predictions_output(path: Path, input_spec: str, header: Sequence[str] = ()) -> None:
    """Applies the rule to the file that `predict` writes, with this header if it is known yet."""
    kind = Kind("an unedited file of predictions", functools.partial(_is_predictions, header))
    check_output(path, kind, fix="Give another file.", inputs=[input_spec])


def check_monitor_outputs(folder: Path) -> tuple[Path, Path]:
    """Applies the rule to the page and the JSON file of `monitor`, and returns their paths."""
    if folder.exists() and not folder.is_dir():
        raise UserError(f"--output={folder} is a file. Give a folder.")
    paths = folder / "monitor.html", folder / "monitor.json"
    for path in paths:
        check_output(path, MONITOR_RESULT, fix="Give another folder.")
    return paths


def check_benchmark_outputs(folder: Path, studies: Iterable[str]) -> None:
    """Applies the rule to the tables and plots that these studies write into `folder`."""
    for study in studies:
        plots = folder.glob(_BENCHMARK_PLOTS.get(study, f"{study}.png"))
        for path in (folder / f"{study}.csv", folder / f"{study}.md", *plots):
            fix = "Move it, or give another folder."
            check_output(path, BENCHMARK_RESULT, fix=fix, flag="--workdir")


def has_answer_columns(path: Path) -> bool:
    """Whether a file's header has the columns of a file of questions, to choose the advice."""
    if not path.is_file():
        return False
    first_line = _first_bytes(path).lower().split(b"\n")[0]
    names = re.findall(r"[a-z]+", first_line.decode(errors="ignore"))
    return set(entries.COLUMNS_WITHOUT_FINGERPRINT) <= set(names)


def _belongs_to_a_run(path: Path) -> bool:
    """Whether a run has written, or may write, a file at this place."""
    real_path = path.resolve()
    for parent in real_path.parents:
        run = RunFolder(parent)
        if run.marker.is_file():
            reserved = [run.marker, *run.outputs]
            if any(real_path.is_relative_to(place) for place in reserved):
                return True
    return False


def _is_same_file(path: Path, other: str | Path) -> bool:
    try:
        return path.samefile(Path(other).expanduser())
    except (OSError, RuntimeError):  # An input need not be a file, as with tfds:NAME.
        return False


def _is_of_kind(path: Path, kind: Kind) -> bool:
    try:
        return kind.matches(path)
    except (OSError, UnicodeDecodeError, csv.Error):
        return False


def _csv_rows(path: Path, encoding: str = "utf-8") -> Iterator[list[str]]:
    with path.open(encoding=encoding, newline="") as file:
        yield from csv.reader(file, strict=True)


def _first_bytes(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(256)


def _is_predictions(header: Sequence[str], path: Path) -> bool:
    """A spreadsheet changes the encoding, the separator or the digits, so its copy fails this."""
    rows = _csv_rows(path)
    names = list(map(from_inert, next(rows, [])))
    if names[:3] != ["path", "label", "confidence"] or len(names) > 5:
        return False
    if header and not set(names) <= set(header):  # A further column may be the user's own.
        return False
    least_accepted = 1.0
    most_rejected = 0.0
    for row in rows:
        if len(row) != len(names) or not _WRITTEN_CONFIDENCE.fullmatch(row[2]):
            return False
        if names[-1] != "accept":
            continue
        if row[-1] == "true":
            least_accepted = min(least_accepted, float(row[2]))
        elif row[-1] == "false":
            most_rejected = max(most_rejected, float(row[2]))
        else:
            return False
    return most_rejected <= least_accepted  # Or else a person has changed some.


def _is_unanswered_questions(path: Path) -> bool:
    rows = _csv_rows(path, "utf-8-sig")  # The page saves a byte-order mark.
    header = tuple(next(rows, []))
    if header not in (entries.COLUMNS, entries.COLUMNS_WITHOUT_FINGERPRINT):
        return False
    for row in rows:
        if len(row) != len(header):
            return False
        cells = dict(zip(header, row, strict=True))
        if cells["label"] or cells["use"] not in entries.USES:
            return False
    return True


def _is_labelling_page(path: Path) -> bool:
    return GENERATOR_TAG.encode() in _first_bytes(path)


def _is_explanation(path: Path) -> bool:
    return explanation.GENERATOR_TAG.encode() in _first_bytes(path)


def _is_monitor_result(path: Path) -> bool:
    marks = batch.GENERATOR_TAG, f'"generator": "{batch.GENERATOR}"'
    return any(mark.encode() in _first_bytes(path) for mark in marks)


def _is_benchmark_result(path: Path) -> bool:
    if not (path.parent / "trials").is_dir():
        return False
    if path.suffix == ".csv":
        return _first_bytes(path).startswith(b"method,value,task,seed,paper_percent,")
    if path.suffix == ".png":
        return b"Matplotlib" in _first_bytes(path)
    lines = path.read_text("utf-8").splitlines()
    return all(line.startswith(("## ", "| ")) for line in lines if line)


QUESTIONS = Kind("an unanswered file of questions", _is_unanswered_questions)
LABELLING_PAGE = Kind("a labelling page", _is_labelling_page)
EXPLANATION = Kind("a page of `explain`", _is_explanation)
MONITOR_RESULT = Kind("a result of `monitor`", _is_monitor_result)
BENCHMARK_RESULT = Kind("a benchmark's own result", _is_benchmark_result)
