"""Signs that a target row belongs to no source class.

A shift moves every target row away from the source, so no sign is a plain distance. Each compares
a row with other target rows, is near 0 for a typical known row, and grows with the doubt. They are
averaged over neighbours, because an unknown class is a cluster and a poor photo is not.
"""

import numpy as np
from scipy import linalg
from sklearn.preprocessing import normalize

from fisher_da_tf.adaptation.geometry import on_one_thread
from fisher_da_tf.adaptation.graph import links
from fisher_da_tf.adaptation.signals import Signals
from fisher_da_tf.adaptation.unknown.space import FAR, Space, embed, smooth

_BEST_ROWS = 10  # This many of a class's closest target rows show how well it can be matched.
_CLEAR = 0.9  # The quantile of matches that is taken to be of a known class.
_CORE_POWER = 6  # A row that matches 10% worse than its class's best counts half in the core.
_PRESENT = 0.5  # A class matched less than half as well as the best one may be absent.
_CLAIMED_PART = 1 / 3  # Of an average class's rows. Less than all, since classes are uneven.
_LEAST_CLAIM = 0.05  # Of the mean claim. Keeps the logarithm of an unclaimed cluster finite.
_LEAST_COSINE = 0.02  # Below this, a cosine is noise.
_RIDGE_PER_ROW = 0.01  # Leaves only the directions in which many rows vary.
_COMPANY = 10
_BLOCK = 512


@on_one_thread
def measure(source: np.ndarray, source_labels: np.ndarray, target: np.ndarray) -> Signals:
    """Returns signals [N] of each row, and some of the whole target.

    It takes time in proportion to N * Ns, and memory in proportion to N.

    Args:
        source: A backbone's vectors, or a table's standardised columns [Ns, D].
        source_labels: [Ns].
        target: [N, D].
    """
    space = embed(source, source_labels, target)
    centred = space.target - space.target.mean(axis=0)
    directions = normalize(centred)
    # Centring undoes a shift, but blurs a class that fills most of the target. Either view will do.
    views = (smooth(space.neighbours, rows) for rows in (directions, normalize(space.target)))
    cosines = np.maximum(*(normalize(rows) @ normalize(space.class_means).T for rows in views))
    count = np.clip(len(cosines) // (2 * cosines.shape[1]), 1, _BEST_ROWS)
    best = np.partition(cosines, -count, axis=0)[-count:].mean(axis=0)
    match = smooth(space.neighbours, smooth(space.neighbours, cosines.max(axis=1)), FAR)
    claims = smooth(space.neighbours, _claims(space, directions), FAR)
    signs = {
        # It is less like any source class than other target rows are.
        "mismatch": _below_clear(match),
        # Other target rows are a better match for its class.
        "shortfall": smooth(space.neighbours, best[cosines.argmax(axis=1)] - cosines.max(axis=1)),
        # It is unlike those rows, too, so it is not their class in another guise.
        "estrangement": _below_clear(
            smooth(space.neighbours, _likeness_to_cores(directions, cosines, best))
        ),
        # Source rows seldom find it among their nearest.
        "neglect": -np.log(claims + _LEAST_CLAIM),
        # It is far from the target's centre.
        "remoteness": smooth(space.neighbours, _remoteness(centred)),
    }
    carried = _carried_over(space, directions, np.stack([*signs.values()], axis=1))
    return {
        **signs,
        **{f"{name} of like rows": column for name, column in zip(signs, carried.T, strict=True)},
        "source nearby": _source_nearby(space),
        "uncovered": float(np.maximum(1 - claims, 0).mean()),
        "clear match": float(np.quantile(match, _CLEAR)),
        "chance": 1 / len(space.class_means),
    }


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


def _carried_over(space: Space, directions: np.ndarray, signs: np.ndarray) -> np.ndarray:
    """Predicts each row's `signs` [N, 5], less their means, by a ridge regression on the others.

    Unknown classes have directions of their own, so their signs carry over. Scattered hard rows
    of known classes have none, and theirs do not.
    """
    signs = signs - signs.mean(axis=0)
    ridge = max(_RIDGE_PER_ROW * len(signs), 1) * np.eye(directions.shape[1])
    solved = linalg.solve(directions.T @ directions + ridge, directions.T, assume_a="pos").T
    leverage = (solved * directions).sum(axis=1, keepdims=True)
    left_out = (solved @ (directions.T @ signs) - leverage * signs) / (1 - leverage)
    return smooth(space.neighbours, left_out)


def _source_nearby(space: Space) -> np.ndarray:
    """Returns 1 for a row where the source is as dense as the target, and 0 where it is absent.

    The signs compare target rows with each other, so without a shift they would doubt the rows
    between two classes, although the source is there too.
    """
    sizes = len(space.source), len(space.target)
    near = links(None, np.concatenate([space.source, space.target]), _COMPANY)
    # Only mutual links count: a tight source lies near everything, without being among it.
    mutual = (near * near.T)[sizes[0] :]
    counts = (mutual[:, : sizes[0]].sum(axis=1), mutual.sum(axis=1))
    with_source, with_any = (smooth(space.neighbours, count) for count in counts)
    sources = with_source / np.maximum(with_any, 1e-6)
    # Against its share of all rows. Of a tiny source, one neighbour is no evidence.
    density = sources / max(sizes[0] / sum(sizes), 0.1)
    return np.minimum(density, 1)
