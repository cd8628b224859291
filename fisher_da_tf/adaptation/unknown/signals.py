"""Signs that a target row belongs to no source class.

A shift moves every target row away from the source, so no sign is a plain distance. Each compares
a row with other target rows, is near 0 for a typical known row, and grows with the doubt. They are
averaged over neighbours, because an unknown class is a cluster and a poor photo is not.
"""

import dataclasses

import numpy as np
from sklearn.preprocessing import normalize

from fisher_da_tf.adaptation.unknown.space import FAR, Space, smooth

_BEST_ROWS = 10  # This many of a class's closest target rows show how well it can be matched.
_CLEAR = 0.9  # The quantile of matches that is taken to be of a known class.
_CORE_POWER = 6  # A row that matches 10% worse than its class's best counts half in the core.
_PRESENT = 0.5  # A class matched less than half as well as the best one may be absent.
_CLAIMED_PART = 1 / 3  # Of an average class's rows. Less than all, since classes are uneven.
_LEAST_CLAIM = 0.05  # Of the mean claim. Keeps the logarithm of an unclaimed cluster finite.
_LEAST_COSINE = 0.02  # Below this, a cosine is noise.
_BLOCK = 512


@dataclasses.dataclass(frozen=True, eq=False)
class Signals:
    """What speaks for unknown classes, row by row and in the target as a whole."""

    rows: np.ndarray  # [N, 5]: mismatch, shortfall, estrangement, neglect and remoteness
    uncovered: float  # The share of the target that the source's claims leave out.
    clear_match: float  # The cosine between a clearly known row and its source class.


def measure(space: Space) -> Signals:
    """Takes time in proportion to N * Ns, and memory in proportion to N."""
    centred = space.target - space.target.mean(axis=0)
    directions = normalize(centred)
    # Centring undoes a shift, but blurs a class that fills most of the target. Either view will do.
    views = (smooth(space.neighbours, rows) for rows in (directions, normalize(space.target)))
    cosines = np.maximum(*(normalize(rows) @ normalize(space.class_means).T for rows in views))
    count = np.clip(len(cosines) // (2 * cosines.shape[1]), 1, _BEST_ROWS)
    best = np.partition(cosines, -count, axis=0)[-count:].mean(axis=0)
    match = smooth(space.neighbours, smooth(space.neighbours, cosines.max(axis=1)), FAR)
    claims = smooth(space.neighbours, _claims(space, directions), FAR)
    columns = (
        # Mismatch: it is less like any source class than other target rows are.
        _below_clear(match),
        # Shortfall: other target rows are a better match for its class.
        smooth(space.neighbours, best[cosines.argmax(axis=1)] - cosines.max(axis=1)),
        # Estrangement: it is unlike those rows, too, so it is not their class in another guise.
        _below_clear(smooth(space.neighbours, _likeness_to_cores(directions, cosines, best))),
        # Neglect: source rows seldom find it among their nearest.
        -np.log(claims + _LEAST_CLAIM),
        # Remoteness: it is far from the target's centre.
        smooth(space.neighbours, _remoteness(centred)),
    )
    uncovered = np.maximum(1 - claims, 0).mean()
    return Signals(np.stack(columns, axis=1), float(uncovered), float(np.quantile(match, _CLEAR)))


def _below_clear(cosines: np.ndarray) -> np.ndarray:
    clear = np.quantile(cosines, _CLEAR)
    return np.minimum((clear - cosines) / max(clear, _LEAST_COSINE), 1)


def _likeness_to_cores(directions: np.ndarray, cosines: np.ndarray, best: np.ndarray) -> np.ndarray:
    """Returns each row's cosine to the nearest core: the other rows that best match a class."""
    best = np.maximum(best, _LEAST_COSINE)
    is_nearest = cosines == cosines.max(axis=1, keepdims=True)
    weights = is_nearest * np.clip(cosines / best, 0, 1) ** _CORE_POWER
    weights = weights[:, best >= _PRESENT * best.max()]
    cores = weights.T @ directions
    products = directions @ cores.T
    squares = (cores**2).sum(axis=1) - 2 * weights * products + weights**2
    return ((products - weights) / np.sqrt(np.maximum(squares, 1e-4))).max(axis=1)


def _claims(space: Space, directions: np.ndarray) -> np.ndarray:
    """Returns how often source rows find each row among their nearest, with a mean of 1."""
    size = len(directions)
    labels = space.source_labels
    count = min(max(int(_CLAIMED_PART * size / len(space.class_means)), 3), size)
    source = normalize(space.source)
    votes = 1 / np.bincount(labels)[labels]
    claims = np.zeros(size)
    for start in range(0, len(source), _BLOCK):
        block = slice(start, start + _BLOCK)
        cosines = np.maximum(source[block] @ directions.T, _LEAST_COSINE / 2)
        nearest = cosines >= np.partition(cosines, -count, axis=1)[:, [-count]]
        # A class that the target lacks has only far rows to claim, so its claims are weak.
        claims += votes[block] / nearest.sum(axis=1) @ (nearest * cosines**2)
    return claims / claims.mean()


def _remoteness(centred: np.ndarray) -> np.ndarray:
    lengths = np.log(np.linalg.norm(centred, axis=1) + 1e-2)
    # With few columns lengths vary widely, and must not outvote the other signs.
    return np.clip(lengths - np.median(lengths), -0.5, 0.5)
