"""The labelled examples that lie nearest to an example, class by class."""

import numpy as np
from sklearn.preprocessing import normalize


def nearest_in_classes(
    features: np.ndarray, classes: np.ndarray, known: np.ndarray, labels: np.ndarray, count: int
) -> list[list[np.ndarray]]:
    """Returns, for each example and each of its classes, up to `count` rows of `known` by angle.

    Args:
        features: [N, P], of the examples.
        classes: [N, C], the classes to look in for each.
        known: [M, P], the features of the labelled examples.
        labels: [M], their classes.
        count: How many to find.
    """
    if not len(known):
        return [[np.empty(0, int) for _ in own] for own in classes]
    orders = np.argsort(-normalize(features) @ normalize(known).T, axis=1, kind="stable")
    return [
        [order[labels[order] == label][:count] for label in own]
        for order, own in zip(orders, classes, strict=True)
    ]
