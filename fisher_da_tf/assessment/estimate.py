"""The range of a model's accuracy on the target. Every range that we show comes from here.

Without check rows, `estimate_accuracy` gives it. The ensemble has a calibrated probability for each
row and class. The best guess is the mean probability of the classes that the model predicts, and
the meta-model's `Margin` makes a range of that.

With check rows, `measure_accuracy` gives a confidence interval from them (`checks.py`).
"""

from typing import NamedTuple

import numpy as np

from fisher_da_tf.adaptation.consensus import margin_signals
from fisher_da_tf.adaptation.ensemble import Ensemble
from fisher_da_tf.adaptation.feature_space import FeatureSpace
from fisher_da_tf.assessment.checks import Checks
from fisher_da_tf.examples import NO_CLASS, UNLABELLED

NORMAL_QUANTILE = 1.645  # Nine times in ten.
_LEAST_DOUBT = 0.15  # A cluster that is surely strange may still be of a known class.


class Estimate(NamedTuple):
    """An accuracy, as a range and a best guess within it."""

    low: float
    expected: float
    high: float


def estimate_accuracy(
    ensemble: Ensemble, classes: np.ndarray, likeliest: np.ndarray, taught: np.ndarray
) -> Estimate:
    """Returns a model's accuracy on the whole target, over all of the ensemble's feature spaces.

    Args:
        ensemble: The evidence on the target's classes.
        classes: [N], the model's predictions, with -1 for "unknown".
        likeliest: [N], its likeliest classes, even where it says "unknown".
        taught: [N], the labels of the teach rows, and `UNLABELLED` elsewhere.
    """
    called_unknown = classes[: ensemble.size] < 0
    estimates = [_in_space(space, likeliest, called_unknown) for space in ensemble.spaces]
    lows, guesses, highs = np.transpose(estimates)
    untaught = Estimate(float(lows.min()), float(guesses.mean()), float(highs.max()))
    return _with_teach_rows(untaught, classes, taught)


def measure_accuracy(
    checks: Checks, classes: np.ndarray, confidences: np.ndarray, taught: np.ndarray
) -> Estimate:
    """Returns the same by the check rows, with the help of the model's `confidences` [N]."""
    untaught = Estimate(*checks.interval(classes, confidences, among=taught == UNLABELLED))
    return _with_teach_rows(untaught, classes, taught)


def _with_teach_rows(untaught: Estimate, classes: np.ndarray, taught: np.ndarray) -> Estimate:
    """Adds the teach rows, on which the model is known to be right or wrong."""
    others = np.sum(taught == UNLABELLED)
    if others == len(taught):
        return untaught
    right = np.sum(np.where(classes < 0, NO_CLASS, classes) == taught)
    return Estimate(*(float(right + others * share) / len(taught) for share in untaught))


def _in_space(space: FeatureSpace, likeliest: np.ndarray, called_unknown: np.ndarray) -> Estimate:
    """Returns the accuracy on the rows without a label, allowing for those of no class.

    Rows that may be unknown go right or wrong together, which widens the range.
    """
    on_known = _on_known_rows(space, likeliest[space.known_rows])
    rows = _untaught_rows(space.target.labels)
    unknown = space.unknown
    doubt = np.minimum(unknown, np.maximum(1 - unknown, _LEAST_DOUBT))

    def overall(accuracy: float, unknown: np.ndarray) -> float:
        unknown = np.clip(unknown, 0, 1)
        right = np.where(called_unknown, unknown, (1 - unknown) * accuracy)
        return float(right[rows].mean())

    towards_the_answer = np.where(called_unknown, doubt, -doubt)
    return Estimate(
        low=overall(on_known.low, unknown - towards_the_answer / 2),
        expected=overall(on_known.expected, unknown),
        high=overall(on_known.high, unknown + towards_the_answer),
    )


def _on_known_rows(space: FeatureSpace, classes: np.ndarray) -> Estimate:
    rows = _untaught_rows(space.known_target.labels)
    chances = space.known_probabilities[rows, classes[rows]]
    expected = float(chances.mean())
    meta_model = space.method.meta_model
    margin = meta_model.accuracy_if_taught if space.guidance else meta_model.accuracy
    of_task = (space.guidance or space.consensus).task_signals
    low, high = margin.around(expected, margin_signals(chances, of_task))
    # No range is narrower than the luck of so few rows, even where the meta-model saw none as few.
    luck = NORMAL_QUANTILE * np.sqrt(np.mean(chances * (1 - chances)) / len(chances))
    low = min(low, expected - luck)
    high = max(high, expected + luck)
    return Estimate(float(max(low, 0)), expected, float(min(high, 1)))


def _untaught_rows(labels: np.ndarray) -> np.ndarray:
    """Returns the rows without a label, or all if there are none."""
    is_untaught = labels == UNLABELLED
    return np.flatnonzero(is_untaught | ~is_untaught.any())
