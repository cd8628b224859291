"""The page's t-SNE maps of both domains, before and after adaptation."""

from typing import NamedTuple

import numpy as np

from fisher_da_tf.report.projection import project, sample_rows
from fisher_da_tf.report.summary import Embedding, RunSummary

POINTS_PER_DOMAIN = 250
MOST_CENTERS = 50

Marks = list[tuple[float, float, int]]


class FeatureMap(NamedTuple):
    """One t-SNE layout. A mark is an x and a y between 0 and 1, and a class."""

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


def _map(
    title: str,
    summary: RunSummary,
    embedding: Embedding,
    predictions: np.ndarray,
    centers: np.ndarray | None,
) -> FeatureMap:
    source = sample_rows(len(embedding.source), POINTS_PER_DOMAIN)
    target = sample_rows(len(embedding.target), POINTS_PER_DOMAIN)
    target_classes = summary.measured.true_classes if summary.measured else predictions
    groups = [
        (embedding.source[source], summary.source_labels[source]),
        (embedding.target[target], target_classes[embedding.target_rows[target]]),
    ]
    if centers is not None:
        commonest = np.argsort(-summary.source_shares, kind="stable")[:MOST_CENTERS]
        groups.append((centers[commonest], commonest))
    layouts = project(*(features for features, _ in groups))
    marks = [
        [(float(x), float(y), int(label)) for (x, y), label in zip(points, labels, strict=True)]
        for points, (_, labels) in zip(layouts, groups, strict=True)
    ]
    return FeatureMap(title, marks[0], marks[1], [] if centers is None else marks[2])
