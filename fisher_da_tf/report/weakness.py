"""The classes and pairs of classes on which a model is weak, with target rows to show for each."""

from typing import NamedTuple

import numpy as np

from fisher_da_tf.report.projection import sample_rows
from fisher_da_tf.report.summary import RunSummary

CASES_SHOWN = 3  # Of each kind, with examples.
CLASSES_LISTED, PAIRS_LISTED = 30, 10  # Of each kind, with or without.
ROWS_PER_CLASS, ROWS_PER_PAIR = 5, 4  # With the source's pictures, either fills a line of six.

# These are rules of thumb.
LOW_CONFIDENCE = 0.8  # A class whose answers are less confident than this on average is weak.
CONFIDENCE_GAP = 0.05  # So is one that lies this far below the mean of all answers.
FEWEST_ANSWERS = 3  # The mean of fewer confidences says little.
RARE_SHARE = 0.2  # A class's answers, relative to those that its share would lead one to expect.
FEWEST_EXPECTED = 5  # A class expected fewer times than this can be missing by chance.
CONFUSED_SHARE = 0.02  # The mistakes between two classes, relative to their answers.


class WeakClass(NamedTuple):
    """A class, its answers' number and mean confidence, the number expected, and rows to show."""

    label: int
    answers: int
    confidence: float
    expected: float
    rows: list[int]


class Pair(NamedTuple):
    """Two classes, how many target examples are mixed up between them, and rows to show."""

    first: int
    second: int
    mistakes: float
    rows: list[int]


class Weakness(NamedTuple):
    """Where a model is probably weak, judged without labels.

    Attributes:
        unsure: The classes answered with least confidence, with some of those answers.
        rare: The classes hardly ever answered, with the rows likeliest to belong to them.
        others: The next of both kinds, without rows.
        pairs: The pairs with most expected mistakes. The first have the rows most in doubt.
        weak_count: How many classes are unsure or rare, shown or not.
    """

    unsure: list[WeakClass]
    rare: list[WeakClass]
    others: list[WeakClass]
    pairs: list[Pair]
    weak_count: int


def likely_weakness(summary: RunSummary) -> Weakness:
    """Finds the weak classes and confused pairs. Never reads `summary.measured`."""
    answers, confidence = answers_by_class(summary)
    expected = np.fmax(summary.source_shares, summary.class_shares) * answers.sum()
    is_rare = (answers < RARE_SHARE * expected) & (expected >= FEWEST_EXPECTED)
    judged = np.isfinite(confidence)
    mean = np.average(confidence[judged], weights=answers[judged]) if judged.any() else 0
    is_unsure = (confidence < max(LOW_CONFIDENCE, mean - CONFIDENCE_GAP)) & ~is_rare
    is_unsure &= answers >= min(FEWEST_ANSWERS, answers.max())
    unsure = sorted(np.flatnonzero(is_unsure).tolist(), key=confidence.item)
    rare = sorted(np.flatnonzero(is_rare).tolist(), key=lambda k: answers[k] - expected[k])

    def case(index: int, rows: list[int]) -> WeakClass:
        return WeakClass(index, answers.item(index), confidence[index], expected[index], rows)

    others = rare[CASES_SHOWN:CLASSES_LISTED] + unsure[CASES_SHOWN:CLASSES_LISTED]
    return Weakness(
        unsure=[case(index, _answered(summary, index)) for index in unsure[:CASES_SHOWN]],
        rare=[case(index, _candidates(summary, index)) for index in rare[:CASES_SHOWN]],
        others=[case(index, []) for index in others],
        pairs=_likely_pairs(summary),
        weak_count=len(unsure) + len(rare),
    )


def measured_pairs(summary: RunSummary) -> list[Pair]:
    """Returns the commonest mistakes by the labels: a true class, and what it was taken for."""
    if summary.measured is None:
        return []
    pairs = []
    for truth, answer, count in summary.measured.confusions[:CASES_SHOWN]:
        is_mistake = (summary.measured.true_classes == truth) & (summary.predictions == answer)
        rows = np.flatnonzero(is_mistake)
        shown = rows[sample_rows(len(rows), ROWS_PER_PAIR)]
        pairs.append(Pair(truth, answer, count, shown.tolist()))
    return pairs


def answers_by_class(summary: RunSummary) -> tuple[np.ndarray, np.ndarray]:
    """Returns [K] numbers of answers and [K] mean confidences, NaN for a class without any."""
    known, size = summary.predictions >= 0, len(summary.class_names)
    answers = np.bincount(summary.predictions[known], minlength=size)
    totals = np.bincount(summary.predictions[known], summary.confidences[known], minlength=size)
    return answers, np.where(answers > 0, totals / np.maximum(answers, 1), np.nan)


def _answered(summary: RunSummary, index: int) -> list[int]:
    """Returns answers of a class, evenly spread from the surest to the least sure."""
    rows = np.flatnonzero(summary.predictions == index)
    rows = rows[np.argsort(-summary.confidences[rows], kind="stable")]
    return rows[np.linspace(0, len(rows) - 1, min(len(rows), ROWS_PER_CLASS), dtype=int)].tolist()


def _candidates(summary: RunSummary, index: int) -> list[int]:
    """Returns a class's few answers, then the rows for which it most nearly was the answer."""
    close = _most_in_doubt(summary, summary.rivals == index)
    return (_answered(summary, index)[:2] + close)[:ROWS_PER_CLASS]


def _likely_pairs(summary: RunSummary) -> list[Pair]:
    answers = summary.predictions[summary.after.target_rows]
    both = np.sort(np.stack([answers, summary.rivals], axis=1), axis=1)
    # Counting the pairs that occur spares a K × K matrix.
    pairs, members = np.unique(both, axis=0, return_inverse=True)
    members = members.ravel()
    chances = np.nan_to_num(summary.rival_probabilities, posinf=0, neginf=0)
    in_sample = np.bincount(members, chances * (answers != summary.rivals))
    mistakes = in_sample * len(summary.predictions) / len(answers)
    # One place along, so that "unknown" has a count too.
    sizes = np.bincount(answers + 1, minlength=len(summary.class_names) + 1)[pairs + 1].sum(axis=1)
    likely = np.flatnonzero((mistakes >= 1) & (in_sample >= CONFUSED_SHARE * sizes))
    found: list[Pair] = []
    for pair in likely[np.argsort(-mistakes[likely], kind="stable")][:PAIRS_LISTED]:
        rows = _most_in_doubt(summary, members == pair) if len(found) < CASES_SHOWN else []
        first, second = sorted(pairs[pair].tolist(), key=lambda index: (index < 0, index))
        found.append(Pair(first, second, float(mistakes[pair]), rows[:ROWS_PER_PAIR]))
    return found


def _most_in_doubt(summary: RunSummary, among: np.ndarray) -> list[int]:
    """Returns the sampled rows marked in `among` [M], by their rival's falling probability."""
    places = np.flatnonzero(among & np.isfinite(summary.rival_probabilities))
    order = np.argsort(-summary.rival_probabilities[places], kind="stable")
    return summary.after.target_rows[places[order]].tolist()
