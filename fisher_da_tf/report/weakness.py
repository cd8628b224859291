"""The classes and pairs of classes on which a model is weak, with target rows to show for each."""

from typing import NamedTuple

import numpy as np

from fisher_da_tf.report.projection import sample_rows
from fisher_da_tf.report.summary import RunSummary

CASES_SHOWN = 3  # Of each kind, with examples.
PAIRS_LISTED = 10
# With a source picture of each class, either of these fills a line of six.
ROWS_PER_CLASS = 5
ROWS_PER_PAIR = 4

# These are rules of thumb.
CONFIDENCE_GAP = 0.05  # A class is weak if its mean confidence is this far below that of all.
FEWEST_PREDICTIONS = 3  # The mean of fewer confidences says little.
RARE_SHARE = 0.2  # A class is rare if it gets less than this share of its expected predictions.
FEWEST_EXPECTED = 5  # A class expected fewer times than this can be missing by chance.
HIGH_RECALL = 0.95  # A class that reaches this is not weak, even if it is the weakest.
CONFUSED_SHARE = 0.02  # The least mistakes between two classes, relative to their predictions.


class WeakClass(NamedTuple):
    """A class on which the model is probably weak.

    Attributes:
        label: The class.
        predicted: How often it is predicted.
        confidence: The mean confidence of those predictions.
        expected: How often it should be predicted, going by its share of either domain.
        rows: The target rows to show.
    """

    label: int
    predicted: int
    confidence: float
    expected: float
    rows: list[int]


class Pair(NamedTuple):
    """Two classes, how many target examples are confused between them, and the rows to show."""

    first: int
    second: int
    mistakes: float
    rows: list[int]


class Weakness(NamedTuple):
    """Where a model is probably weak, judged without labels.

    Attributes:
        unsure: The classes with the lowest mean confidence, with some of their predictions.
        rare: The classes hardly ever predicted, with the rows likeliest to belong to them.
        pairs: The pairs with the most expected mistakes. Only the first few have rows.
    """

    unsure: list[WeakClass]
    rare: list[WeakClass]
    pairs: list[Pair]


def likely_weakness(summary: RunSummary) -> Weakness:
    """Finds the weakest few classes and confused pairs, without looking at the target's labels."""
    counts = summary.predicted_counts
    confidences = summary.mean_confidences
    expected = np.fmax(summary.source_shares, summary.class_shares) * counts.sum()

    is_rare = (counts < RARE_SHARE * expected) & (expected >= FEWEST_EXPECTED)
    rare = np.flatnonzero(is_rare).tolist()
    rare.sort(key=lambda label: counts[label] - expected[label])

    unsure = np.flatnonzero(_has_low_confidence(summary) & ~is_rare).tolist()
    unsure.sort(key=lambda label: confidences[label])

    def describe(label: int, rows: list[int]) -> WeakClass:
        return WeakClass(label, int(counts[label]), confidences[label], expected[label], rows)

    return Weakness(
        unsure=[describe(label, _predicted_as(summary, label)) for label in unsure[:CASES_SHOWN]],
        rare=[describe(label, _closest_to(summary, label)) for label in rare[:CASES_SHOWN]],
        pairs=_likely_pairs(summary),
    )


def measured_classes(summary: RunSummary) -> dict[int, list[int]]:
    """Returns the few classes with the lowest recall, each with some rows that the model missed."""
    assert summary.measured
    score = summary.measured.selected
    missed = score.counts - score.right
    labels = [label for label in score.worst_first if score.by_class[label] < HIGH_RECALL]
    labels.sort(key=lambda label: (score.by_class[label], -missed[label]))
    found = {}
    for label in labels[:CASES_SHOWN]:
        is_missed = (summary.measured.true_classes == label) & (summary.predictions != label)
        rows = np.flatnonzero(is_missed)
        found[label] = rows[sample_rows(len(rows), ROWS_PER_CLASS)].tolist()
    return found


def measured_pairs(summary: RunSummary) -> list[Pair]:
    """Returns the commonest mistakes by the labels: a true class, and the class predicted."""
    if summary.measured is None:
        return []
    pairs = []
    for label, prediction, count in summary.measured.confusions[:CASES_SHOWN]:
        is_mistake = (summary.measured.true_classes == label) & (summary.predictions == prediction)
        rows = np.flatnonzero(is_mistake)
        shown = rows[sample_rows(len(rows), ROWS_PER_PAIR)]
        pairs.append(Pair(label, prediction, count, shown.tolist()))
    return pairs


def _has_low_confidence(summary: RunSummary) -> np.ndarray:
    """Returns [K] whether a class's mean confidence is well below that of all predictions."""
    counts = summary.predicted_counts
    confidences = summary.mean_confidences
    is_finite = np.isfinite(confidences)
    if not is_finite.any():
        return is_finite
    limit = np.average(confidences[is_finite], weights=counts[is_finite]) - CONFIDENCE_GAP
    has_enough = counts >= min(FEWEST_PREDICTIONS, counts.max())
    return has_enough & (confidences < limit)


def _predicted_as(summary: RunSummary, label: int) -> list[int]:
    """Returns rows predicted as a class, evenly spread from the most to the least confident."""
    rows = np.flatnonzero(summary.predictions == label)
    rows = rows[np.argsort(-summary.confidences[rows], kind="stable")]
    spread = np.linspace(0, len(rows) - 1, min(len(rows), ROWS_PER_CLASS), dtype=int)
    return rows[spread].tolist()


def _closest_to(summary: RunSummary, label: int) -> list[int]:
    """Returns a rare class's few predictions, then the rows that have it as their runner-up."""
    predicted = _predicted_as(summary, label)[:2]
    nearly_predicted = _closest_calls(summary, summary.rivals == label)
    return (predicted + nearly_predicted)[:ROWS_PER_CLASS]


def _likely_pairs(summary: RunSummary) -> list[Pair]:
    """Returns the pairs of a prediction and its runner-up with the most expected mistakes."""
    predictions = summary.predictions[summary.after.target_rows]
    unordered = np.sort(np.stack([predictions, summary.rivals], axis=1), axis=1)
    # Counting only the pairs that occur avoids a K × K matrix.
    pairs, pair_of_row = np.unique(unordered, axis=0, return_inverse=True)
    pair_of_row = pair_of_row.ravel()

    probabilities = np.nan_to_num(summary.rival_probabilities, posinf=0, neginf=0)
    probabilities[predictions == summary.rivals] = 0
    sample_mistakes = np.bincount(pair_of_row, probabilities)
    mistakes = sample_mistakes * len(summary.predictions) / len(predictions)

    # The classes are shifted by one, so that unknown (-1) is counted too.
    class_sizes = np.bincount(predictions + 1, minlength=len(summary.class_names) + 1)
    pair_sizes = class_sizes[pairs + 1].sum(axis=1)
    likely = np.flatnonzero((mistakes >= 1) & (sample_mistakes >= CONFUSED_SHARE * pair_sizes))
    worst_first = likely[np.argsort(-mistakes[likely], kind="stable")]

    found = []
    for rank, index in enumerate(worst_first[:PAIRS_LISTED]):
        rows = []
        if rank < CASES_SHOWN:
            rows = _closest_calls(summary, pair_of_row == index)[:ROWS_PER_PAIR]
        # Unknown is named second.
        first, second = sorted(pairs[index].tolist(), key=lambda label: label < 0)
        found.append(Pair(first, second, float(mistakes[index]), rows))
    return found


def _closest_calls(summary: RunSummary, is_candidate: np.ndarray) -> list[int]:
    """Returns the sampled rows marked in [M] `is_candidate`, the likeliest runner-up first."""
    candidates = np.flatnonzero(is_candidate & np.isfinite(summary.rival_probabilities))
    order = np.argsort(-summary.rival_probabilities[candidates], kind="stable")
    return summary.after.target_rows[candidates[order]].tolist()
