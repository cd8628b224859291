"""The confidence above which answers need no person: `--accept_precision`.

Check rows certify it by "Learn then Test" (Angelopoulos et al., 2021). Thresholds are tested in a
fixed order, from strict to lenient, each by the binomial tail of its mistakes. The first failure
ends the walk, so the chance of passing a threshold that misses the precision is that of one test.
"""

from typing import NamedTuple

import numpy as np
from scipy import stats

from fisher_da_tf.assessment.checks import LEVEL, Checks

_RISK = 1 - LEVEL
_FIRST_MISTAKES = 2  # The walk starts where so many can pass, or one early mistake would end it.
_POWER = 0.7  # The chance that as many check rows as we ask for do certify a threshold.
_ROUNDING = 1e-5  # Tied confidences must stay below a threshold in every runtime.
_NOTHING = 1.0  # No confidence is above it.
_STEP = 25  # Check rows. Each new test is a further chance to pass by luck, so we ask for no fewer.
_MOST_MORE = 2000  # Check rows. Nobody would label more.


class Acceptance(NamedTuple):
    """A threshold for a precision.

    Attributes:
        precision: The share of accepted answers that should be right.
        threshold: An answer is accepted if its confidence is above it.
        share: The share of the target's answers that are.
        certified: Whether check rows show that precision, by a bound that holds 9 times in 10.
        more_labels: If not, about how many further check rows that would take, if any number would.
    """

    precision: float
    threshold: float
    share: float
    certified: bool
    more_labels: int | None = None

    @property
    def sentence(self) -> str:
        """That in words."""
        precision = f"{100 * self.precision:g}%"
        if not self.share:
            return f"No answer is accepted: none is expected to be right {precision} of the time."
        said = f"Answers above a confidence of {self.threshold:.3f} are accepted: {self.share:.0%}."
        if self.certified:
            return f"{said} Your check rows certify that {precision} of those are right."
        said = f"{said} That {precision} of those are right is an estimate."
        if self.more_labels:
            return f"{said} About {self.more_labels:,} more check rows could certify a threshold."
        return f"{said} The target has too few such answers for check rows to certify it."

    def as_dict(self) -> dict[str, object]:
        """Returns it as `results.json` has it."""
        return self._asdict() | {"sentence": self.sentence}


def find_acceptance(
    precision: float, classes: np.ndarray, confidences: np.ndarray, checks: Checks | None
) -> Acceptance:
    """Returns the threshold that keeps the most of a target's answers [N] at that precision."""
    ordered = np.sort(confidences)[::-1].astype("float64")
    expected_mistakes = np.cumsum(1 - ordered) / np.arange(1, len(ordered) + 1)
    threshold = _threshold_for(ordered, np.sum(expected_mistakes <= 1 - precision))
    checked = 0
    if checks is not None:
        # A skipped row counts as a mistake: people skip the hard ones.
        right = checks.right(classes)
        sampled = confidences[checks.rows]
        certified = certify(precision, sampled, right)
        if certified is not None:
            return Acceptance(precision, certified, float(np.mean(confidences > certified)), True)
        if len(right) == len(confidences):
            threshold = _borne_out(precision, sampled, right)
        elif not checks.skipped.all():
            threshold = max(threshold, _borne_out(precision, sampled, right))
        checked = len(right)
    share = float(np.mean(confidences > threshold))
    more_labels = _more_labels(precision, expected_mistakes, checked) if share else None
    return Acceptance(precision, threshold, share, False, more_labels)


def certify(precision: float, confidences: np.ndarray, right: np.ndarray) -> float | None:
    """Returns the lowest threshold that a random sample of answers [M] certifies, if any does."""
    ordered = np.sort(confidences)[::-1]
    passed = None
    for count in _walk(precision, len(ordered))[0]:
        threshold = _threshold_for(ordered, count)
        kept = right[confidences > threshold]
        if stats.binom.cdf(0, len(kept), 1 - precision) > _RISK:  # Ties have left too few.
            continue
        if stats.binom.cdf(np.sum(~kept), len(kept), 1 - precision) > _RISK:
            break
        passed = threshold
    return passed


def _walk(precision: float, size: int) -> tuple[np.ndarray, np.ndarray]:
    """Returns how many of the surest rows each test takes, and the mistakes that it allows.

    Those are the fewest rows that can pass with 2, 3, 4... mistakes, and then all. A sample too
    small for that starts with fewer. No label has a say.
    """
    counts = np.arange(1, size + 1)
    allowed = stats.binom.ppf(_RISK, counts, 1 - precision) - 1
    is_step = (np.diff(allowed, prepend=-1) > 0) | (counts == size)
    is_step &= allowed >= min(_FIRST_MISTAKES, allowed[-1])
    return counts[is_step], allowed[is_step]


def _threshold_for(ordered: np.ndarray, count: int) -> float:
    """Returns a threshold that keeps the first `count` of falling confidences, less any tied."""
    if not count:
        return _NOTHING
    return min(float(ordered[count]) + _ROUNDING, _NOTHING) if count < len(ordered) else 0.0


def _borne_out(precision: float, confidences: np.ndarray, right: np.ndarray) -> float:
    """Returns the lowest threshold at which a sample reaches the precision, if only by luck."""
    order = np.argsort(-confidences, kind="stable")
    counts = np.arange(1, len(order) + 1)
    reaches = np.cumsum(right[order]) >= precision * counts
    return _threshold_for(confidences[order], counts[reaches].max(initial=0))


def _more_labels(precision: float, expected_mistakes: np.ndarray, checked: int) -> int | None:
    """Returns the further rows with which the first test should pass, if the target has them."""
    size = len(expected_mistakes)
    for total in range(checked + _STEP, min(size, checked + _MOST_MORE) + 1, _STEP):
        (count, *_), (allowed, *_) = _walk(precision, total)
        share = count / total
        share += np.sqrt(share * (1 - share) / total)  # A sample may have fewer sure rows.
        rate = expected_mistakes[min(int(share * size), size) - 1]
        if stats.binom.cdf(allowed, count, rate) >= _POWER:
            return total - checked
    return None
