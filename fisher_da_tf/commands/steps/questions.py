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
    """Returns the teach rows and the check rows.

    No row is asked about twice, except that a skipped teach row may be drawn as a check row.
    People skip the hard examples, and the sample would be too easy without them.

    Args:
        offered: The rows to pick from, in an order that does not depend on their classes.
        vectors_of: Gives the feature vectors of some rows.
        decision: The run's classes [N] and confidences [N].
        earlier: The rows of earlier rounds.
        count: The most teach rows.
        check: The most check rows. A small target is divided in the ratio of `count` to `check`.
        seed: Fixes the sample.
    """
    rng = np.random.default_rng([seed, len(earlier)])
    settled = [answer.row for answer in earlier if answer.label or answer.use == "check"]
    available = rng.permutation(offered[~np.isin(offered, settled)])

    # The sample is drawn first. What is left after choosing would be easier than the target.
    check_count = min(check, len(available) * check // (count + check))
    check_rows = available[:check_count]
    remaining = available[check_count:]

    asked_before = [answer.row for answer in earlier]
    candidates = remaining[~np.isin(remaining, asked_before)]
    if count == 0 or len(candidates) == 0:
        return np.empty(0, int), check_rows

    # Rows that have a label go first, so that `choose` can avoid rows like them.
    labelled = [answer.row for answer in earlier if answer.label and answer.use == "teach"]
    labelled = labelled[:SAMPLE_SIZE]
    rows = np.concatenate([np.array(labelled, int), candidates[:SAMPLE_SIZE]])
    classes, confidences = decision
    chosen = choose(
        vectors_of(rows),
        classes[rows],
        confidences[rows],
        taught=np.arange(len(labelled)),
        barred=np.empty(0, int),
        count=count,
    )
    return rows[chosen], check_rows
