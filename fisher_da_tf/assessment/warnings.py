"""Reasons for doubt that show in a run's predictions."""

import math
from collections.abc import Sequence

import numpy as np
from scipy import stats

from fisher_da_tf.adaptation.ensemble import Ensemble
from fisher_da_tf.assessment.checks import Checks
from fisher_da_tf.examples import NO_CLASS, UNLABELLED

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
    for look_for in (_collapse, _absent):
        warning = look_for(counts, source_counts, class_names)
        if warning:
            return [warning]
    return []


def warnings_about_unknown(ensemble: Ensemble, labels: np.ndarray) -> list[str]:
    """Returns a paragraph if the target has examples of no class, and the model gives each one.

    Args:
        ensemble: The evidence without labels.
        labels: Those of the teach and check rows. Any answer among them overrules that evidence.
    """
    if ensemble.method.expects_unknown:
        return []
    count = np.sum(labels == NO_CLASS)
    if count:
        return [
            f"You answered “none of these” for {count:,} of the rows. Without --unknown, this "
            "model gives each such example a class."
        ]
    share = ensemble.unknown.mean()
    if (labels >= 0).any() or not (share and ensemble.source_is_learnable):
        return []
    return [
        f"About {share:.0%} of the target seems to belong to none of the source's classes, or "
        "to have changed beyond recognition. This model gives each of those examples a class."
    ]


def suspicion_of_unknown(ensemble: Ensemble, labels: np.ndarray) -> list[str]:
    """Returns a milder paragraph, for evidence that is too weak to act on."""
    if ensemble.method.expects_unknown or (labels != UNLABELLED).any():
        return []
    if not (ensemble.source_is_learnable and ensemble.spaces[0].unknowns.are_suspected):
        return []
    return [
        "Part of the target is unlike any class. A shift can do that. But if it is of other "
        "classes, the range is too high."
    ]


def warnings_about_majority(accuracy: float, majority_accuracy: float) -> list[str]:
    """Returns a paragraph if one answer for all examples would do as well as the model."""
    if accuracy > majority_accuracy:
        return []
    return [
        f"Always answering the commonest class would be right about {majority_accuracy:.0%} of "
        "the time, and this model does not seem to beat that."
    ]


def warnings_about_checks(checks: Checks) -> list[str]:
    """Returns a paragraph if check rows were skipped."""
    skipped = int(checks.skipped.sum())
    if skipped == len(checks.rows):
        return ["No check row is answered, so the range is an estimate."]
    if skipped:
        return [
            f"{skipped:,} of the {len(checks.rows):,} check rows have no answer. They count as "
            "wrong for the low end of the range, and as right for the high end."
        ]
    return []


def _collapse(counts: np.ndarray, source_counts: np.ndarray, names: Sequence[str]) -> str | None:
    expected = min(_effective_classes(source_counts), counts.sum())
    if _effective_classes(counts) - 1 >= _COLLAPSED_SPREAD * (expected - 1):
        return None
    shares = counts / counts.sum()
    order = np.argsort(-shares, kind="stable")
    largest = order[: np.searchsorted(shares[order].cumsum(), 0.8) + 1]
    return (
        f"{shares[largest].sum():.0%} of the predictions fall in {len(largest):,} of the "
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
        f"{subject} hardly ever predicted: {_listed(names, absent)}. If the target does hold "
        "such examples, the model takes them for others."
    )


def _effective_classes(counts: np.ndarray) -> float:
    """The number of equally common classes that would have the same entropy."""
    return math.exp(stats.entropy(counts))


def _listed(names: Sequence[str], classes: np.ndarray) -> str:
    listed = ", ".join(names[index] for index in classes[:_NAMES_LISTED])
    rest = len(classes) - _NAMES_LISTED
    return f"{listed} and {rest:,} more" if rest > 0 else listed
