"""Reasons for doubt that show in a run's answers."""

import math
from collections.abc import Sequence

import numpy as np
from scipy import stats

# The thresholds are rules of thumb.
_COLLAPSED_SPREAD = 0.4  # Classes in effective use beyond the first, relative to the source.
_ABSENT_SHARE = 0.1  # A class's share of the answers, relative to its share of the source.
_FEWEST_EXPECTED = 5  # A class expected fewer times than this can be missing by chance.
_FEWEST_ROWS = 50  # A smaller target says little about accuracy or class shares.
_NAMES_LISTED = 5


def warnings_about(
    classes: np.ndarray, source_counts: np.ndarray, class_names: Sequence[str]
) -> list[str]:
    """Returns a short paragraph for each odd thing in answers [N], where -1 is unknown."""
    if len(classes) < _FEWEST_ROWS:
        return [f"The target has fewer than {_FEWEST_ROWS} examples, too few to say much about it."]
    counts = np.bincount(classes[classes >= 0], minlength=len(class_names))
    if not counts.any():
        return ["The model calls every target example unknown."]
    found = _collapse(counts, source_counts, class_names) or _absent(
        counts, source_counts, class_names
    )
    return [found] if found else []


def _collapse(counts: np.ndarray, source_counts: np.ndarray, names: Sequence[str]) -> str | None:
    expected = min(_effective_classes(source_counts), counts.sum())
    if _effective_classes(counts) - 1 >= _COLLAPSED_SPREAD * (expected - 1):
        return None
    shares = counts / counts.sum()
    order = np.argsort(-shares, kind="stable")
    largest = order[: np.searchsorted(shares[order].cumsum(), 0.8) + 1]
    return (
        f"{shares[largest].sum():.0%} of the answers fall in {len(largest):,} of the "
        f"{len(shares):,} classes: {_listed(names, largest)}. Unless the target really is that "
        "uneven, the model has collapsed and the estimate is too high."
    )


def _absent(counts: np.ndarray, source_counts: np.ndarray, names: Sequence[str]) -> str | None:
    expected = counts.sum() * source_counts / source_counts.sum()
    absent = np.flatnonzero((counts < _ABSENT_SHARE * expected) & (expected >= _FEWEST_EXPECTED))
    if not len(absent):
        return None
    subject = "1 class is" if len(absent) == 1 else f"{len(absent):,} classes are"
    return (
        f"{subject} hardly ever the answer: {_listed(names, absent)}. If the target does hold "
        "such examples, the model takes them for others."
    )


def _effective_classes(counts: np.ndarray) -> float:
    """The number of equally common classes that would have the same entropy."""
    return math.exp(stats.entropy(counts))


def _listed(names: Sequence[str], classes: np.ndarray) -> str:
    listed = ", ".join(names[index] for index in classes[:_NAMES_LISTED])
    rest = len(classes) - _NAMES_LISTED
    return f"{listed} and {rest:,} more" if rest > 0 else listed
