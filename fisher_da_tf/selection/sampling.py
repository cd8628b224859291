"""Choosing which examples to set aside or to look at."""

import numpy as np

# Validators and teachers look at no more examples of a domain at once than this.
SAMPLE_SIZE = 5000
_HELD_OUT_SHARE = 0.1


def hold_out(keys: np.ndarray, labels: np.ndarray, seed: int) -> np.ndarray:
    """Marks a tenth of each class for validation, as a mask [N].

    Examples with equal `keys` stay on one side, and a class keeps one to train on.
    """
    rng = np.random.default_rng(seed)
    held_keys = []
    for label in np.unique(labels):
        distinct = rng.permutation(np.unique(keys[labels == label]))
        held_keys += list(distinct[1:][: max(1, round(_HELD_OUT_SHARE * len(distinct)))])
    return np.isin(keys, np.array(held_keys, keys.dtype))


def stratified_rows(labels: np.ndarray, count: int) -> np.ndarray:
    """Returns about `count` rows in order: the first ones of each class, and at least one."""
    order = np.argsort(labels, kind="stable")
    sizes = np.bincount(labels)
    ranks = np.arange(len(labels)) - (np.cumsum(sizes) - sizes)[labels[order]]
    return np.sort(order[ranks < sizes[labels[order]] * count / len(labels)])
