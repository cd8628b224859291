"""Which of a table's columns hold other values than they did."""

import collections
import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

FEWEST = 5  # Examples in any average or category, so that none gives an example away.
_EDGES = np.array([-3, -1.5, -0.75, -0.25, 0.25, 0.75, 1.5, 3])  # In standard deviations.
_TAIL = 0.01  # Values beyond this share at each end have no say in the mean and the deviation.
_MOST_CATEGORIES = 10
_FEWEST_NUMBERS = 20  # The moments of fewer could give one away.
_LUCK = 2.5  # Times the distance that two samples of one column have on average.
_LEAST_DISTANCE = 0.1


class Histogram(NamedTuple):
    """How a column's cells fall into bins. The last bin is that of the missing ones.

    Attributes:
        counts: The cells in each bin.
        moments: The mean and the standard deviation of numbers, which place their bins.
        categories: The commonest texts. Each has a bin, and all others share the next.
    """

    counts: list[int]
    moments: list[float] | None = None
    categories: list[str] | None = None

    @classmethod
    def of(cls, cells: np.ndarray, is_category: bool = True) -> "Histogram":
        """Describes numbers or texts [N]. Of dates or free text, it counts only the gaps."""
        if cells.dtype.kind == "f":
            is_too_few = np.sum(~np.isnan(cells)) < _FEWEST_NUMBERS
            empty = cls([], moments=[0.0, 0.0] if is_too_few else _moments(cells))
        else:
            found = collections.Counter(cells if is_category else ())
            del found[""]
            common = found.most_common(_MOST_CATEGORIES)
            empty = cls([], categories=[x for x, count in common if count >= FEWEST])
        return empty._replace(counts=empty.tally(cells).tolist())

    def tally(self, cells: np.ndarray) -> np.ndarray:
        """Returns what `counts` is for other cells [N]."""
        if self.moments:
            mean, deviation = self.moments
            edges = mean + _EDGES * max(deviation, 1e-6 * abs(mean), 1e-30)
            bins = np.where(np.isnan(cells), len(edges) + 1, np.searchsorted(edges, cells))
        else:
            named = self.categories or []
            bin_of = {name: at for at, name in enumerate(named)} | {"": len(named) + 1}
            bins = np.array([bin_of.get(cell, len(named)) for cell in cells])
        return np.bincount(bins, minlength=len(_EDGES if self.moments else named) + 2)


class MovedColumn(NamedTuple):
    """A column, with its values before and now in a few words.

    Attributes:
        distance: The share of its cells that would have to change to make it as it was.
    """

    name: str
    distance: float
    before: str
    now: str


def moved_columns(
    before: Mapping[str, Histogram], table: Mapping[str, np.ndarray]
) -> list[MovedColumn]:
    """Returns the columns that differ by more than luck, the furthest first."""
    moved = []
    for name, histogram in before.items():
        cells = table[name]
        old = np.array(histogram.counts)
        new = histogram.tally(cells)
        distance, luck = share_distance(old, new)
        if distance > max(_LUCK * luck, _LEAST_DISTANCE):
            now = histogram._replace(counts=new.tolist())
            if histogram.moments:
                now = now._replace(moments=_moments(cells))
            furthest = int(np.argmax(np.abs(new / new.sum() - old / old.sum())))
            words = (_in_words(each, furthest) for each in (histogram, now))
            moved.append(MovedColumn(name, distance, *words))
    return sorted(moved, key=lambda column: -column.distance)


def share_distance(old: np.ndarray, new: np.ndarray) -> tuple[float, float]:
    """Returns the total variation between two rows of counts, and its mean by luck alone."""
    distance = np.abs(old / old.sum() - new / new.sum()).sum() / 2
    pooled = (old + new) / (old + new).sum()
    variances = pooled * (1 - pooled) * (1 / old.sum() + 1 / new.sum())
    return float(distance), float(np.sqrt(variances / (2 * np.pi)).sum())


def _moments(cells: np.ndarray) -> list[float]:
    """Returns a mean and a deviation, too coarse to give a cell away, and without the extremes."""
    known = np.sort(cells[~np.isnan(cells)].astype("float64"))
    if not len(known):
        return [0.0, 0.0]
    tail = min(max(round(_TAIL * len(known)), FEWEST - 1), len(known) // 5)
    known = known.clip(known[tail], known[-1 - tail])
    if not np.ptp(known):
        return [float(known[0]), 0.0]
    decimals = 1 - math.floor(math.log10(known.std()))
    return [round(float(known.mean()), decimals), round(float(known.std()), decimals)]


def _in_words(histogram: Histogram, furthest: int) -> str:
    """Tells of the bin that moved furthest, or for numbers of their mean and deviation."""
    shares = np.array(histogram.counts) / sum(histogram.counts)
    if furthest == len(shares) - 1 or shares[-1] == 1:
        return f"{shares[-1]:.0%} missing"
    if histogram.moments:
        mean, deviation = histogram.moments
        return f"{mean:.4g} ± {deviation:.3g}" if deviation else f"nearly always {mean:.4g}"
    names = [f"“{name}”" for name in histogram.categories or ()]
    names.append("rarer or new values" if names else "filled in")
    return f"{shares[furthest]:.0%} {names[furthest]}"
