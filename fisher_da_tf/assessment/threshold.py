"""How accuracy is expected to rise as the least confident answers are set aside."""

from typing import NamedTuple

import numpy as np

_GOALS = (0.95, 0.9, 0.8)  # The accuracies to offer, best first.
_LEAST_KEPT = 0.25  # A threshold that keeps fewer of the answers is of little use.


class Threshold(NamedTuple):
    """A confidence, the share of the answers that reach it, and their expected accuracy."""

    confidence: float
    kept: float
    accuracy: float


def thresholds(confidences: np.ndarray) -> list[Threshold]:
    """Returns what each whole percent of confidence keeps, from all answers to the surest few."""
    ordered = np.sort(confidences[np.isfinite(confidences)]).astype("float64")
    cuts = np.unique(np.floor(100 * ordered)) / 100
    found = []
    for cut in cuts:
        kept = ordered[np.searchsorted(ordered, cut - 1e-12) :]
        found.append(Threshold(float(cut), len(kept) / len(ordered), float(kept.mean())))
    return found


def choose_threshold(
    confidences: np.ndarray, accept_above: float | None = None
) -> Threshold | None:
    """Returns the lowest threshold that is expected to reach the best of a few round accuracies.

    Where none can be reached, it is the one that keeps the surer half. If the model has a threshold
    of its own, `accept_above`, it is the nearest to that.
    """
    if accept_above is not None:
        options = thresholds(confidences)
        return min(options, key=lambda option: abs(option.confidence - accept_above), default=None)
    options = [option for option in thresholds(confidences) if option.kept >= _LEAST_KEPT]
    for goal in _GOALS:
        for option in options:
            if option.accuracy >= goal:
                return option
    return min(options, key=lambda option: abs(option.kept - 0.5), default=None)
