"""The range of a model's accuracy on the target. Every range that we show comes from here.

Without check rows, `estimate_accuracy` gives it. The ensemble has a calibrated probability for each
row and class (`adaptation/confidence.py`). The best guess is the mean probability of the classes
that the model predicts. The range is that plus and minus a margin, which is a weighted sum of
`uncertainty_terms`.

With check rows, `measure_accuracy` gives a confidence interval from them (`checks.py`).
"""

from typing import NamedTuple

import numpy as np

from fisher_da_tf.adaptation.committee.consensus import Consensus
from fisher_da_tf.adaptation.confidence import calibrate, under_shift
from fisher_da_tf.adaptation.ensemble import Ensemble
from fisher_da_tf.adaptation.feature_space import FeatureSpace
from fisher_da_tf.assessment.checks import Checks
from fisher_da_tf.examples import NO_CLASS, UNLABELLED

# The margin per unit of each of `uncertainty_terms`, chosen by the interval score on the tasks of
# `confidence.py`.
_MARGINS = (0.01, 0.42, 0.5, 0.05, 1.0, 0.15, 1.5)
_MOST_SOURCE_ERROR = 0.04  # More comes from rare classes, which weigh little in an accuracy.
# Unknown examples that resemble a class are missed together, and hard known ones are rejected
# together. So the range widens by this much of the variance of the rows in doubt.
_UNKNOWN_MARGIN = 0.5
_LEAST_UNKNOWN_MARGIN = 0.01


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
    """Returns the accuracy on the rows without a label, allowing for those of no class."""
    on_known = _on_known_rows(space, likeliest[space.known_rows])
    rows = _untaught_rows(space.target.labels)

    def overall(accuracy: float, real_part: float) -> float:
        unknown = min(real_part, 1) * space.unknown
        right = np.where(called_unknown, unknown, (1 - unknown) * accuracy)
        return float(right[rows].mean())

    margin = 0.0
    if space.method.expects_unknown:
        variance = float(np.mean(space.unknown * (1 - space.unknown)))
        margin = _LEAST_UNKNOWN_MARGIN + _UNKNOWN_MARGIN * variance
    real_part = space.real_unknown_part
    return Estimate(
        low=max(overall(on_known.low, 2 * real_part) - margin, 0.0),
        expected=overall(on_known.expected, real_part),
        high=min(overall(on_known.high, real_part) + margin, 1.0),
    )


def _on_known_rows(space: FeatureSpace, classes: np.ndarray) -> Estimate:
    guidance = space.guidance
    if guidance is None:
        return _without_labels(space.consensus, classes)
    rows = _untaught_rows(space.known_target.labels)
    expected = float(guidance.probabilities[rows, classes[rows]].mean())
    low = max(expected - guidance.margin, 0.0)
    high = min(expected + guidance.margin, 1.0)
    return Estimate(low, expected, high)


def _untaught_rows(labels: np.ndarray) -> np.ndarray:
    """Returns the rows without a label, or all if there are none."""
    is_untaught = labels == UNLABELLED
    return np.flatnonzero(is_untaught) if is_untaught.any() else np.arange(len(labels))


def _without_labels(consensus: Consensus, classes: np.ndarray) -> Estimate:
    """Returns a range that is meant to hold the accuracy of `classes` nine times in ten."""
    rows = np.arange(len(classes))
    expected = float(calibrate(consensus)[rows, classes].mean())
    if not consensus.learnable:
        return Estimate(0.0, expected, 1.0)
    # Without a shift, the source's errors may be overlap, which the target shares, or wrong
    # labels, which it may not. The range covers both.
    if_shifted = float(under_shift(consensus)[rows, classes].mean())
    unshifted = consensus.label_shift_alone
    margin = float(uncertainty_terms(consensus, classes) @ _MARGINS)
    if consensus.held_out:  # Without a shift, the estimate is no better than the source's figure.
        margin += unshifted * min(1.5 * consensus.held_out.error, _MOST_SOURCE_ERROR)
    low = min(expected, if_shifted) - margin

    on_source = _best_source_accuracy(consensus)
    backed = float(np.mean((consensus.votes[:2] == classes).all(axis=0)))  # By both linear voters.
    high = max(max(expected, if_shifted) + margin, on_source * backed)
    # A target that is like the source cannot be easier than it.
    high -= unshifted * max(high - max(on_source, expected + margin), 0)
    return Estimate(max(low, 0.0), expected, min(high, 1.0))


def _best_source_accuracy(consensus: Consensus) -> float:
    """The most that the accuracy on the source may be against true labels, if its own are not."""
    held_out = consensus.held_out
    if held_out is None:
        return 1.0
    return min((held_out.accuracy + 2 * held_out.error) / max(held_out.surest, 0.5), 1.0)


def uncertainty_terms(consensus: Consensus, classes: np.ndarray) -> np.ndarray:
    """Returns the seven causes of a wide range."""
    right = calibrate(consensus)[np.arange(len(classes)), classes]
    variances = right * (1 - right)
    variance = variances.mean()
    by_class = np.bincount(classes, variances) / len(classes)
    shifted = 1 - consensus.label_shift_alone
    held_out = consensus.held_out
    return np.array(
        [
            1.0,
            shifted * variance,  # Rows in doubt go wrong together under a shift,
            shifted * np.linalg.norm(by_class),  # and by class, which evens out among many.
            shifted * np.mean(classes != consensus.labels.argmax(axis=1)),
            shifted * held_out.error if held_out else 0.0,  # Small source classes are ill known,
            0.0 if held_out else variance,  # and single examples cannot be checked at all.
            np.sqrt(variance / len(classes)),  # The luck of a small target.
        ]
    )
