"""Saying what was read, so that a misread costs seconds and not a run."""

import collections
import contextlib
import logging
from collections.abc import Iterator, Sequence

from fisher_da_tf.commands.steps.sources import Source
from fisher_da_tf.data.domain import Domain, Labels, listed
from fisher_da_tf.data.readers.class_names import are_class_names
from fisher_da_tf.data.task import Task

_NAMES_SHOWN = 5
_COLUMNS_SHOWN = 30


def describe(sources: Sequence[Source], task: Task, target_labels: Labels | None) -> list[str]:
    """Returns a line for each domain, and one for each type of a table's columns."""
    lines = [f"Source {_domain(source.domain, source.labels)}" for source in sources]
    if are_class_names(task.source):
        names = list(dict.fromkeys(sources[0].labels.names))
        lines = [f"Source: {len(names):,} class names alone: {listed(names, _NAMES_SHOWN)}."]
    note = " Its labels only score the run." if target_labels else ""
    lines.append(f"Target {_domain(task.target, target_labels)}{note}")
    features = task.source.features
    by_type = collections.defaultdict(list)
    for name in task.source.columns or ():
        if features is None:
            by_type["number"].append(name)
        elif name not in features.unused:
            by_type[features.types.get(name, "number")].append(name)
    if task.target.id_column:
        by_type["id"].append(task.target.id_column.name)
    for kind, names in by_type.items():
        lines.append(f"Columns taken as {kind} ({len(names):,}): {listed(names, _COLUMNS_SHOWN)}.")
    if features and features.types:
        lines.append("To correct a type, add a flag such as --column_types=zip:category.")
    return lines


@contextlib.contextmanager
def without_warnings() -> Iterator[None]:
    """Hides our warnings, as when a file is read for a second time."""
    logger = logging.getLogger("fisher_da_tf")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        yield
    finally:
        logger.setLevel(level)


@contextlib.contextmanager
def recorded_warnings() -> Iterator[list[str]]:
    """Yields a list that gathers our warnings, which are shown as they always are."""
    found: list[str] = []

    class Recorder(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            found.append(record.getMessage())
            if is_alone and logging.lastResort:  # Any handler, this one too, turns that one off.
                logging.lastResort.handle(record)

    logger = logging.getLogger("fisher_da_tf")
    recorder = Recorder(logging.WARNING)
    is_alone = not logger.hasHandlers()
    logger.addHandler(recorder)
    try:
        yield found
    finally:
        logger.removeHandler(recorder)


def _domain(domain: Domain, labels: Labels | None) -> str:
    kind = "row" if domain.is_vectors else "image"
    read = f"{domain.name}: {len(domain):,} {kind}{'s' * (len(domain) != 1)}"
    if labels is None:
        return f"{read}, without labels."
    counts = collections.Counter(filter(None, labels.names))
    names = sorted(
        counts,
        key=lambda name: (len(name), name) if labels.numbered and name.isdecimal() else (0, name),
    )
    smallest = min(names, key=counts.__getitem__)
    return (
        f"{read} in {len(names):,} class{'es' * (len(names) != 1)}: {listed(names, _NAMES_SHOWN)}. "
        f"The smallest is {smallest!r}, with {counts[smallest]:,}."
    )
