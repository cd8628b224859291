"""A range for the target accuracy of any answers, made without target labels."""

from typing import NamedTuple

import numpy as np

from fisher_da_tf.adaptation.committee.consensus import Consensus
from fisher_da_tf.adaptation.confidence import calibrate, under_shift

# The margin per unit of each of `doubts`, chosen by the interval score on the tasks of
# `confidence.py`.
_MARGINS = (0.01, 0.42, 0.5, 0.05, 1.0, 0.15, 1.5)
_MOST_SOURCE_ERROR = 0.04  # More comes from rare classes, which weigh little in an accuracy.


class Estimate(NamedTuple):
    """An accuracy, as a range and a best guess within it."""

    low: float
    expected: float
    high: float

    def with_known(self, right: int, known: int, size: int) -> "Estimate":
        """Adds `known` examples, of which `right` are right, to make `size` with the estimated."""
        return Estimate(*(float(right + (size - known) * share) / size for share in self))


def estimate_accuracy(teaching: Consensus, answers: np.ndarray) -> Estimate:
    """Returns a range that holds the accuracy of `answers` [N] about nine times in ten."""
    rows = np.arange(len(answers))
    expected = float(calibrate(teaching)[rows, answers].mean())
    if not teaching.learnable:
        return Estimate(0.0, expected, 1.0)
    # Without a shift, the source's errors may be overlap, which the target shares, or wrong
    # labels, which it may not. The range covers both.
    centres = expected, float(under_shift(teaching)[rows, answers].mean())
    margin = float(doubts(teaching, answers) @ _MARGINS)
    if teaching.held_out:  # Without a shift, the estimate is no better than the source's figure.
        margin += teaching.sameness * min(1.5 * teaching.held_out.error, _MOST_SOURCE_ERROR)
    at_home = _at_home(teaching)
    backed = float(np.mean((teaching.votes[:2] == answers).all(axis=0)))  # By both linear teachers.
    high = max(max(centres) + margin, at_home * backed)
    # A target that is like the source cannot be easier than it.
    high -= teaching.sameness * max(high - max(at_home, expected + margin), 0)
    return Estimate(max(min(centres) - margin, 0.0), expected, min(high, 1.0))


def _at_home(teaching: Consensus) -> float:
    """The most that the accuracy on the source may be against true labels, if its own are not."""
    if (held_out := teaching.held_out) is None:
        return 1.0
    return min((held_out.accuracy + 2 * held_out.error) / max(held_out.surest, 0.5), 1.0)


def doubts(teaching: Consensus, answers: np.ndarray) -> np.ndarray:
    """Returns the seven causes of a wide range."""
    chances = calibrate(teaching)[np.arange(len(answers)), answers]
    variances, shifted = chances * (1 - chances), 1 - teaching.sameness
    variance, held_out = variances.mean(), teaching.held_out
    by_class = np.bincount(answers, variances) / len(answers)
    return np.array(
        [
            1.0,
            shifted * variance,  # Rows in doubt go wrong together under a shift,
            shifted * np.linalg.norm(by_class),  # and by class, which evens out among many.
            shifted * np.mean(answers != teaching.labels.argmax(axis=1)),
            shifted * held_out.error if held_out else 0.0,  # Small source classes are ill known,
            0.0 if held_out else variance,  # and single examples cannot be checked at all.
            np.sqrt(variance / len(answers)),  # The luck of a small target.
        ]
    )
