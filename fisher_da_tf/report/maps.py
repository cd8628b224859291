"""The page's t-SNE maps of both domains, before and after adaptation."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import distance

from fisher_da_tf.examples import UNLABELLED
from fisher_da_tf.report.projection import project
from fisher_da_tf.report.summary import Embedding, RunSummary

POINTS_PER_DOMAIN = 250
MOST_CENTERS = 50

Marks = list[tuple[float, float, int]]


class FeatureMap(NamedTuple):
    """One t-SNE layout. A mark is an x and a y between 0 and 1, and a class, or -1 for none."""

    title: str
    source: Marks
    target: Marks
    centers: Marks


def feature_maps(summary: RunSummary) -> list[FeatureMap]:
    """Maps the features before adaptation, where known, and those of the selected model."""
    selected = summary.after, summary.predictions, summary.centers
    if summary.before is None or summary.source_only_selected:
        return [_map("This run’s model", summary, *selected)]
    earlier = summary.source_only_predictions
    predictions = summary.predictions if earlier is None else earlier
    return [
        _map("Before adaptation", summary, summary.before, predictions, centers=None),
        _map("After adaptation", summary, *selected),
    ]


def mapped_classes(summary: RunSummary, maps: list[FeatureMap]) -> list[int]:
    """Returns the classes that have a mark, in the order of their names, after -1 if it has one."""
    found = {mark[2] for one in maps for mark in one.source + one.target + one.centers}
    return sorted(found, key=lambda k: (summary.class_names[k].casefold() if k >= 0 else "", k))


def _map(
    title: str,
    summary: RunSummary,
    embedding: Embedding,
    predictions: np.ndarray,
    centers: np.ndarray | None,
) -> FeatureMap:
    source = _sample_of_every_class(summary.source_labels)
    # Both maps show the same examples, whatever each model calls them.
    target = _sample_of_every_class(_classes(summary, summary.predictions, embedding.target_rows))
    features = np.concatenate([embedding.source[source], embedding.target[target]])
    (points,) = project(features)
    source_labels = summary.source_labels[source]
    target_labels = _classes(summary, predictions, embedding.target_rows[target])
    center_marks = []
    if centers is not None:
        # t-SNE misplaces a point that is near so many others, so a centre sits on the nearest.
        shown = np.unique(source_labels)
        shown = shown[np.argsort(-summary.source_counts[shown], kind="stable")][:MOST_CENTERS]
        nearest = distance.cdist(centers[shown], features).argmin(axis=1)
        center_marks = _marks(points[nearest], shown)
    return FeatureMap(
        title,
        source=_marks(points[: len(source)], source_labels),
        target=_marks(points[len(source) :], target_labels),
        centers=center_marks,
    )


def _marks(points: np.ndarray, labels: np.ndarray) -> Marks:
    return [(x, y, label) for (x, y), label in zip(points.tolist(), labels.tolist(), strict=True)]


def _classes(summary: RunSummary, predictions: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Returns the true class of each row that has a label, and the answer for the others."""
    if summary.measured is None:
        return predictions[rows]
    truth = summary.measured.true_classes[rows]
    return np.where(truth == UNLABELLED, predictions[rows], np.maximum(truth, -1))


def _sample_of_every_class(classes: np.ndarray) -> np.ndarray:
    """Returns places in `classes`: one of each class as far as there is room, then any."""
    shuffled = np.random.default_rng(0).permutation(len(classes))
    is_repeat = np.ones(len(classes), bool)
    is_repeat[np.unique(classes[shuffled], return_index=True)[1]] = False
    return np.sort(shuffled[np.argsort(is_repeat, kind="stable")][:POINTS_PER_DOMAIN])
