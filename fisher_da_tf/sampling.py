"""Choosing which examples to set aside or to look at."""

import math
from collections.abc import Iterator

import numpy as np

# Validators and teachers look at no more examples of a domain at once than this.
SAMPLE_SIZE = 5000
LEAST_PER_CLASS = 20  # Of a sample of the source, so that a rare class can still be learnt.
_HELD_OUT_SHARE = 0.1
_TAUGHT_PART = 0.2  # Teach rows come this often again, against all rows,
_MOST_REPEATS = 20  # unless they are so few that they would only be learnt by heart.
_MOST_SHARED = 1000  # Teach rows that join each part of a target. With more, it has its own.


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


def stratified_rows(labels: np.ndarray, count: int, least: int = 1) -> np.ndarray:
    """Returns about `count` rows in order: the first ones of each class, and at least `least`.

    With many classes that floor is lower, so that there are never more than twice `count`.
    """
    order = np.argsort(labels, kind="stable")
    sizes = np.bincount(labels)
    ranks = np.arange(len(labels)) - (np.cumsum(sizes) - sizes)[labels[order]]
    quotas = np.maximum(sizes * count / len(labels), min(least, count // len(sizes)))
    return np.sort(order[ranks < quotas[labels[order]]])


def target_parts(is_taught: np.ndarray) -> Iterator[tuple[np.ndarray, int]]:
    """Splits a target into parts to label. Yields each part's rows, and how many are its own.

    The teach rows of the other parts follow a part's own rows, so that it learns from them too.
    """
    size = len(is_taught)
    taught = np.flatnonzero(is_taught)
    for own in np.array_split(np.arange(size), math.ceil(size / SAMPLE_SIZE)):
        yield np.append(own, np.setdiff1d(taught, own)[:_MOST_SHARED]), len(own)


def oversample_taught(rows: np.ndarray, is_taught: np.ndarray) -> np.ndarray:
    """Returns `rows`, with the taught ones repeated until they fill a fair part of a batch."""
    taught = rows[is_taught[rows]]
    repeats = min(round(_TAUGHT_PART * len(rows) / max(len(taught), 1)), _MOST_REPEATS)
    return np.concatenate([rows, np.tile(taught, repeats)])


def oversample_rare(labels: np.ndarray, power: float) -> np.ndarray:
    """Returns every row, with those of rare classes repeated.

    At `power` 0 each comes once, and at 1 every class is about as common as the largest.
    """
    sizes = np.bincount(labels)
    repeats = np.rint((sizes.max() / sizes[labels]) ** power).astype(int)
    return np.repeat(np.arange(len(labels)), repeats)
