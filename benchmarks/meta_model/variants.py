"""Seeded variants of a real task, with the accidents that users' data have."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fisher_da_tf.examples import NO_CLASS

_WRONG_SHARE = 0.15


class Domain(NamedTuple):
    """Vectors [N, D] and their true classes [N], in a random order."""

    x: np.ndarray
    y: np.ndarray

    def take(self, rows: np.ndarray | slice) -> "Domain":
        return Domain(self.x[rows], self.y[rows])


Pair = tuple[Domain, Domain]
Variant = Callable[[Domain, Domain, np.random.Generator], Pair]


def skewed_target(source: Domain, target: Domain, rng: np.random.Generator) -> Pair:
    return source, _thinned(target, _skew(source, rng), rng)


def skewed_source(source: Domain, target: Domain, rng: np.random.Generator) -> Pair:
    return _thinned(source, _skew(source, rng), rng), target


def rare_classes(source: Domain, target: Domain, rng: np.random.Generator) -> Pair:
    kept = _skew(source, rng)
    return _thinned(source, kept, rng), _thinned(target, kept, rng)


def one_class(source: Domain, target: Domain, rng: np.random.Generator) -> Pair:
    return source, target.take(target.y == rng.choice(target.y[target.y >= 0]))


def few_classes(source: Domain, target: Domain, rng: np.random.Generator) -> Pair:
    classes = rng.permutation(np.unique(target.y[target.y >= 0]))
    return source, target.take(np.isin(target.y, classes[: max(1, len(classes) // 3)]))


def small_source(source: Domain, target: Domain, rng: np.random.Generator) -> Pair:
    return source.take(slice(max(60, 5 * source.y.max()))), target


def one_each(source: Domain, target: Domain, rng: np.random.Generator) -> Pair:
    return source.take(np.unique(source.y, return_index=True)[1]), target


def small_target(source: Domain, target: Domain, rng: np.random.Generator) -> Pair:
    return source, target.take(slice(max(50, 3 * source.y.max())))


def few_columns(source: Domain, target: Domain, rng: np.random.Generator) -> Pair:
    """Keeps 2 to 8 columns, in which the classes overlap more."""
    columns = rng.permutation(source.x.shape[1])[: rng.integers(2, 9)]
    return Domain(source.x[:, columns], source.y), Domain(target.x[:, columns], target.y)


def wrong_labels(source: Domain, target: Domain, rng: np.random.Generator) -> Pair:
    is_wrong = rng.random(len(source.y)) < _WRONG_SHARE
    return Domain(source.x, np.where(is_wrong, rng.permutation(source.y), source.y)), target


def no_shift(source: Domain, target: Domain, rng: np.random.Generator) -> Pair:
    whole = source if np.bincount(source.y).max() > 1 else target
    return whole.take(slice(0, None, 2)), whole.take(slice(1, None, 2))


def open_set(source: Domain, target: Domain, rng: np.random.Generator) -> Pair:
    """Takes up to half of the target's classes out of the source, which keeps two."""
    classes = rng.permutation(np.intersect1d(source.y, target.y))
    count = min(round(rng.uniform(0.25, 0.55) * len(classes)), len(classes) - 2)
    return source.take(~np.isin(source.y, classes[: max(count, 0)])), target


def universal(source: Domain, target: Domain, rng: np.random.Generator) -> Pair:
    """Also takes a third of the remaining classes out of the target."""
    source, target = open_set(source, target, rng)
    classes = rng.permutation(np.unique(source.y))
    return source, target.take(~np.isin(target.y, classes[: len(classes) // 3]))


# Each is a chain of steps, with how many times it is drawn for a family.
CLOSED: dict[tuple[Variant, ...], int] = {
    (skewed_target,): 4,
    (skewed_source,): 1,
    (rare_classes,): 2,
    (no_shift, rare_classes): 1,
    (one_class,): 1,
    (few_classes,): 1,
    (small_source,): 1,
    (one_each,): 1,
    (small_target,): 1,
    (wrong_labels,): 1,
    (no_shift,): 2,
    (no_shift, skewed_target): 1,
    (no_shift, one_class): 1,
    (no_shift, few_columns): 1,
    (few_columns,): 1,
}
OF_NAMES: dict[tuple[Variant, ...], int] = {
    (skewed_target,): 6,
    (one_class,): 1,
    (few_classes,): 1,
    (small_target,): 2,
}
OPEN: dict[tuple[Variant, ...], int] = {(open_set,): 4, (universal,): 2}


def vary(
    pair: Pair, steps: tuple[Variant, ...], rng: np.random.Generator, size: int | None
) -> Pair:
    """Applies the steps, and keeps `size` rows. A class that the source lacks is `NO_CLASS`."""
    source, target = (domain.take(rng.permutation(len(domain.y))) for domain in pair)
    for step in steps:
        source, target = step(source, target, rng)
    source, target = source.take(slice(size)), target.take(slice(size))
    return source, Domain(target.x, np.where(np.isin(target.y, source.y), target.y, NO_CLASS))


def _skew(source: Domain, rng: np.random.Generator) -> np.ndarray:
    """Returns the share to keep of each class. One becomes 4 to 20 times rarer than another."""
    return rng.uniform(4, 20) ** -rng.permutation(np.linspace(0, 1, source.y.max() + 1))


def _thinned(domain: Domain, kept: np.ndarray, rng: np.random.Generator) -> Domain:
    is_first = np.isin(np.arange(len(domain.y)), np.unique(domain.y, return_index=True)[1])
    return domain.take(is_first | (rng.random(len(domain.y)) < kept.take(domain.y, mode="wrap")))
