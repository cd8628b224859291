"""A round of questions: a random sample to check with, and chosen examples to teach with."""

from collections.abc import Callable, Sequence

import numpy as np

from fisher_da_tf.adaptation.active_learning import choose
from fisher_da_tf.data.readers.answers import Answer
from fisher_da_tf.sampling import SAMPLE_SIZE


def pick_questions(
    offered: np.ndarray,
    vectors_of: Callable[[np.ndarray], np.ndarray],
    decision: tuple[np.ndarray, np.ndarray],
    earlier: Sequence[Answer],
    count: int,
    check: int,
    seed: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Returns the rows to teach with and those to check with.

    A skipped teach row may be drawn for checking: the sample would be too easy without those. No
    other row was asked about before.

    Args:
        offered: The rows to pick from, in an order that owes nothing to their classes.
        vectors_of: Gives the vectors of some rows.
        decision: The run's classes [N] and confidences [N].
        earlier: The rows of earlier rounds.
        count: How many to teach with, at most.
        check: How many to check with, at most. A small target is shared out between the two.
        seed: Fixes the sample.
    """
    rng = np.random.default_rng([seed, len(earlier)])
    settled = [answer.row for answer in earlier if answer.label or answer.use == "check"]
    left = rng.permutation(offered[~np.isin(offered, settled)])
    # The sample is drawn first. What is left after choosing would be easier than the target.
    sampled, left = np.split(left, [min(check, len(left) * check // (count + check))])
    fresh = left[~np.isin(left, [answer.row for answer in earlier])]
    taught = np.array([x.row for x in earlier if x.use == "teach" and x.label], int)[:SAMPLE_SIZE]
    if not (count and len(fresh)):
        return fresh[:0], sampled
    rows = np.append(taught, fresh[:SAMPLE_SIZE])
    classes, confidences = (values[rows] for values in decision)
    before, barred = np.arange(len(taught)), np.empty(0, int)
    return rows[choose(vectors_of(rows), classes, confidences, before, barred, count)], sampled
