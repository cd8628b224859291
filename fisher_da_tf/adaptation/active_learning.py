"""Choosing the target rows whose labels would teach most.

A label speaks for the rows that are like it. So each next row is the one that adds most to how well
the doubtful rows are spoken for (greedy facility location). The least confident rows themselves
are mostly oddities, which speak for nothing.
"""

import heapq
import itertools
from collections.abc import Iterator

import numpy as np

from fisher_da_tf.adaptation.geometry import on_one_thread
from fisher_da_tf.adaptation.guided.kernel import Kernel

_LEAST_DOUBT = 0.05  # Under a shift, a whole cluster can be confidently wrong.
_OTHER_ANSWER = 0.7  # A row speaks less for those with another answer, so rare classes get asked.
_BASE_KINSHIP = 0.1  # Any label says a little of every row, by way of the class shares.
_BLOCK = 512


@on_one_thread
def choose(
    vectors: np.ndarray,
    classes: np.ndarray,
    confidences: np.ndarray,
    taught: np.ndarray,
    barred: np.ndarray,
    count: int,
) -> np.ndarray:
    """Returns `count` distinct rows, or all that are free, with the most useful first.

    Args:
        vectors: The target's [N, D]. Memory grows with the square of N.
        classes: [N], a run's answers, with -1 for "unknown".
        confidences: [N], the chance that each answer is right.
        taught: Rows that have a label already. Rows like them have less to teach.
        barred: Further rows that may not be chosen.
        count: How many rows to choose.
    """
    taught = np.asarray(taught, int)
    free = np.setdiff1d(np.arange(len(vectors)), np.append(taught, barred))
    if count <= 0 or not len(free):
        return free[:0]
    # Each vector is asked about once, before any is asked about twice.
    seen = np.append(taught, free)
    firsts = np.unique(vectors[seen], axis=0, return_index=True)[1]
    fresh = np.sort(seen[firsts[firsts >= len(taught)]])
    doubts = (1 + _LEAST_DOUBT - np.asarray(confidences)).astype("float32")
    by_use = _by_use(_reach(vectors, np.asarray(classes)), doubts, taught, fresh)
    return np.fromiter(
        itertools.islice(itertools.chain(by_use, np.setdiff1d(free, fresh)), count), int
    )


def _reach(vectors: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Returns [N, N]: how well each row's label would speak for each other row."""
    kernel = Kernel.of(vectors)
    reach = np.empty((len(vectors),) * 2, "float32")
    for start in range(0, len(vectors), _BLOCK):
        block = slice(start, start + _BLOCK)
        reach[block] = kernel.between(block, slice(None)) + _BASE_KINSHIP
        reach[block] *= np.where(classes[block, None] == classes, 1, _OTHER_ANSWER)
    return reach


def _by_use(
    reach: np.ndarray, doubts: np.ndarray, taught: np.ndarray, candidates: np.ndarray
) -> Iterator[int]:
    """Yields every candidate. A gain can only fall, so few need to be worked out again."""
    covered = reach[taught].max(axis=0, initial=0)
    queue = [(-np.inf, int(row)) for row in candidates]
    while queue:
        row = heapq.heappop(queue)[1]
        entry = -float(np.maximum(reach[row] - covered, 0) @ doubts), row
        if queue and queue[0] < entry:
            heapq.heappush(queue, entry)
        else:
            covered = np.maximum(covered, reach[row])
            yield row
