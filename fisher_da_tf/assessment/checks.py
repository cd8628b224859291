"""What a random sample of labelled target examples says of a finished model."""

import functools
from typing import NamedTuple

import numpy as np
from scipy import stats

from fisher_da_tf.examples import NO_CLASS, UNLABELLED

LEVEL = 0.9
_FEWEST_TO_SHARPEN = 20  # Fewer rows cannot show how far the confidences can be trusted.
_LEAST_VARIANCE_LEFT = 0.8  # A sample that seems explained further than this was more often lucky.
_FEW = 5  # With no more hits or misses than this, only an exact interval holds.
_MOST_CANDIDATES = 2001  # Totals that an exact interval tries.


class Interval(NamedTuple):
    """A share, with a range that holds it at `LEVEL`."""

    low: float
    expected: float
    high: float


class PairedCounts(NamedTuple):
    """Two models on the same rows.

    Attributes:
        wins: The rows on which the first alone is right.
        losses: Those on which the second alone is.
        undecided: The unanswered rows on which they differ.
    """

    wins: int
    losses: int
    undecided: int


class Checks(NamedTuple):
    """The `check` rows, which only measure finished models.

    Attributes:
        rows: [M], drawn at random from the target.
        labels: [M], class numbers, `NO_CLASS`, or `UNLABELLED` for a row that was skipped.
    """

    rows: np.ndarray
    labels: np.ndarray

    @property
    def skipped(self) -> np.ndarray:
        """[M], true for a row without an answer."""
        return self.labels == UNLABELLED

    def right(self, classes: np.ndarray) -> np.ndarray:
        """Returns [M], where the whole target's answers [N] are known to be right."""
        own = classes[self.rows]
        return np.where(own < 0, NO_CLASS, own) == self.labels

    def interval(self, classes: np.ndarray, confidences: np.ndarray, among: np.ndarray) -> Interval:
        """Returns the accuracy of answers [N] over `among`, a mask [N] that holds all `rows`.

        People skip the hard examples, so a skipped row counts as wrong for the low end and as
        right for the high end.
        """
        right = self.right(classes)
        sampled = confidences[self.rows]
        worst = sampled_share(right, sampled, confidences[among])
        best = sampled_share(right | self.skipped, sampled, confidences[among])
        return Interval(worst.low, (worst.expected + best.expected) / 2, best.high)

    def compare(self, first: np.ndarray, second: np.ndarray) -> PairedCounts:
        """Compares two models' classes [N]."""
        first_right = self.right(first)
        second_right = self.right(second)
        return PairedCounts(
            wins=int(np.sum(first_right & ~second_right)),
            losses=int(np.sum(second_right & ~first_right)),
            undecided=int(np.sum(self.skipped & (first != second)[self.rows])),
        )


def sampled_share(hits: np.ndarray, sampled: np.ndarray, everywhere: np.ndarray) -> Interval:
    """Returns the share of hits among N rows, from M that were drawn at random.

    The confidences are a control variate. Where the sample was more or less confident than the
    whole, the share is corrected, and the sample counts as larger by as much as they explain of
    its hits. So poor confidences make the range no narrower, and never move it on their own say.

    Args:
        hits: [M], whether each sampled row is right.
        sampled: [M], their confidences.
        everywhere: [N], the confidences of all rows, those included.
    """
    count = len(hits)
    size = len(everywhere)
    share = float(hits.mean())
    if count == size:
        return Interval(share, share, share)
    if min(hits.sum(), count - hits.sum()) <= _FEW:
        return _exact_share(int(hits.sum()), count, size)
    worth = count * (size - 1) / (size - count)  # A sample of much of the target tells more.
    if count >= _FEWEST_TO_SHARPEN and sampled.std() > 1e-6:
        fit = stats.linregress(sampled, hits)
        slope = float(np.clip(fit.slope, 0, 1.5))
        left = np.var(hits - slope * sampled, ddof=2) / np.var(hits, ddof=1)
        share = float(np.clip(share + slope * (everywhere.mean() - sampled.mean()), 0, 1))
        worth /= np.clip(left, _LEAST_VARIANCE_LEFT, 1)
    # Jeffreys's interval, within what the sample shows for certain.
    low, high = stats.beta.interval(LEVEL, worth * share + 0.5, worth * (1 - share) + 0.5)
    limits = hits.sum() / size, 1 - (count - hits.sum()) / size
    return Interval(*np.clip([min(low, share), share, max(high, share)], *limits).tolist())


@functools.cache
def _exact_share(hits: int, count: int, size: int) -> Interval:
    """Returns the shares under which `hits` is not among the least likely counts (Sterne, 1954)."""
    # All but one in a million of the likely totals lie between these.
    ends = size * np.array(stats.beta.interval(1 - 1e-6, hits + 0.5, count - hits + 0.5))
    tried = np.linspace(np.floor(ends[0]), np.ceil(ends[1]), _MOST_CANDIDATES)
    totals = np.unique(tried.round().clip(hits, size - count + hits)).astype(int)
    counts = np.arange(max(0, hits - 10 * _FEW), min(count, hits + 10 * _FEW) + 1)
    likelihoods = np.exp(stats.hypergeom.logpmf(counts, size, totals[:, None], count))
    likelier = likelihoods > likelihoods[:, counts == hits] * (1 + 1e-9)
    kept = totals[np.sum(likelihoods, axis=1, where=likelier) < LEVEL] / size
    share = hits / count
    return Interval(float(min(kept[0], share)), share, float(max(kept[-1], share)))
