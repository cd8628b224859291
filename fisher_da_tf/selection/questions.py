"""A round of questions: a random sample to check with, and chosen examples to teach with."""

from collections.abc import Callable, Sequence

import numpy as np

from fisher_da_tf.data.readers.answers import Answer
from fisher_da_tf.data.sampling import SAMPLE_SIZE
from fisher_da_tf.selection.choosing import choose


def pick_questions(
    keys: np.ndarray,
    vectors_of: Callable[[np.ndarray], np.ndarray],
    decision: tuple[np.ndarray, np.ndarray],
    earlier: Sequence[Answer],
    count: int,
    check: int,
    seed: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Returns the rows to teach with and those to check with. Neither was asked about before.

    Args:
        keys: [N], the target's `content_keys`, whose order owes nothing to its classes.
        vectors_of: Gives the vectors of some rows.
        decision: The run's classes [N] and confidences [N].
        earlier: The rows of earlier rounds.
        count: How many to teach with, at most.
        check: How many to check with, at most. A small target is shared out between the two.
        seed: Fixes the sample.
    """
    rng, order = np.random.default_rng([seed, len(earlier)]), np.argsort(keys, kind="stable")
    fresh = rng.permutation(order[~np.isin(order, [answer.row for answer in earlier])])
    # The sample is drawn first. What is left after choosing would be easier than the target.
    sampled, fresh = np.split(fresh, [min(check, len(fresh) * check // (count + check))])
    taught = np.array([x.row for x in earlier if x.use == "teach" and x.label], int)[:SAMPLE_SIZE]
    if not (count and len(fresh)):
        return fresh[:0], sampled
    rows = np.append(taught, fresh[:SAMPLE_SIZE])
    classes, confidences = (values[rows] for values in decision)
    before, barred = np.arange(len(taught)), np.empty(0, int)
    return rows[choose(vectors_of(rows), classes, confidences, before, barred, count)], sampled
