"""The points of the report's t-SNE maps of both domains, before and after adaptation."""

from typing import NamedTuple

import numpy as np

from fisher_da_tf.examples import UNLABELLED
from fisher_da_tf.report.projection import project
from fisher_da_tf.report.summary import Embedding, RunSummary

POINTS_PER_DOMAIN = 250


class Marks(NamedTuple):
    """[N, 2] points in the unit square, and their [N] classes, or -1 for unknown."""

    points: np.ndarray
    labels: np.ndarray


class FeatureMap(NamedTuple):
    """One t-SNE layout, with marks for the `source` and the `target`."""

    title: str
    marks: dict[str, Marks]


def feature_maps(summary: RunSummary) -> list[FeatureMap]:
    """Maps the features of the source-only model, if it is another, and of the run's model."""
    marks = _lay_out(summary, summary.after, summary.predictions)
    if summary.before is None or summary.source_only_selected:
        return [FeatureMap("This run’s model", marks)]

    predictions = summary.source_only_predictions
    if predictions is None:
        predictions = summary.predictions
    marks_before = _lay_out(summary, summary.before, predictions)
    return [FeatureMap("Before adaptation", marks_before), FeatureMap("After adaptation", marks)]


def mapped_classes(summary: RunSummary, maps: list[FeatureMap]) -> list[int]:
    """Returns the classes that have a mark, sorted by name, with unknown (-1) first."""
    labels: set[int] = set()
    for feature_map in maps:
        for marks in feature_map.marks.values():
            labels.update(marks.labels.tolist())

    def sort_key(label: int) -> str:
        return summary.class_names[label].casefold() if label >= 0 else ""

    return sorted(sorted(labels), key=sort_key)


def _lay_out(
    summary: RunSummary, embedding: Embedding, predictions: np.ndarray
) -> dict[str, Marks]:
    source_sample = _sample_of_every_class(summary.source_labels)
    # The run's own predictions choose the sample, so both maps show the same examples.
    sampled_classes = _target_classes(summary, summary.predictions, embedding.target_rows)
    target_sample = _sample_of_every_class(sampled_classes)

    source = embedding.source[source_sample]
    target = embedding.target[target_sample]
    source_points, target_points = project(source, target)
    source_labels = summary.source_labels[source_sample]
    target_labels = _target_classes(summary, predictions, embedding.target_rows[target_sample])
    return {
        "source": Marks(source_points, source_labels),
        "target": Marks(target_points, target_labels),
    }


def _target_classes(summary: RunSummary, predictions: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Returns the true class of each row that has a label, and the prediction for the others."""
    if summary.measured is None:
        return predictions[rows]
    labels = summary.measured.true_classes[rows]
    return np.where(labels == UNLABELLED, predictions[rows], np.maximum(labels, -1))


def _sample_of_every_class(classes: np.ndarray) -> np.ndarray:
    """Returns indices into `classes`: one for each class while there is room, then random ones."""
    shuffled = np.random.default_rng(0).permutation(len(classes))
    _, first_of_class = np.unique(classes[shuffled], return_index=True)
    is_first = np.zeros(len(classes), bool)
    is_first[first_of_class] = True
    ordered = np.concatenate([shuffled[is_first], shuffled[~is_first]])
    return np.sort(ordered[:POINTS_PER_DOMAIN])
