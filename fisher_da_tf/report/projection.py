"""Features as points on a plane, and a colour for each class."""

import colorsys

import numpy as np
from sklearn.manifold import TSNE
from threadpoolctl import threadpool_limits


def sample_rows(count: int, limit: int) -> np.ndarray:
    """Returns at most `limit` of `count` rows, in order, and the same ones on every call."""
    return np.sort(np.random.default_rng(0).choice(count, min(count, limit), replace=False))


def project(*groups: np.ndarray) -> list[np.ndarray]:
    """Lays out groups of [N, P] features together by t-SNE, as [N, 2] points in the unit square."""
    features = np.concatenate(groups, dtype=np.float64)
    features[~np.isfinite(features)] = 0
    # Equal rows share a point: t-SNE would scatter them, or fail if there were no others.
    distinct, inverse = np.unique(features, axis=0, return_inverse=True)
    points = _unit_square(_without_strays(_tsne(distinct)))[inverse]
    return np.split(points, np.cumsum([len(group) for group in groups[:-1]]))


def class_color(index: int) -> str:
    """Returns a hex colour, far in hue from those of neighbouring classes; grey for -1."""
    if index < 0:
        return "#8a8f98"
    hue = (0.6 + index * 0.381966) % 1  # Steps of the golden angle never repeat a hue.
    channels = colorsys.hls_to_rgb(hue, (0.5, 0.38, 0.64)[index % 3], 0.68)
    return "#" + bytes(round(255 * channel) for channel in channels).hex()


def _tsne(features: np.ndarray) -> np.ndarray:
    count, length = features.shape
    if count < 3 or length < 2:
        return np.pad(features[:, :2], [(0, 0), (0, max(0, 2 - length))])
    # A short, coarse fit is enough for a few hundred points, and every run pays for it.
    tsne = TSNE(perplexity=min(10, count / 3), max_iter=320, angle=0.8, random_state=0)
    with threadpool_limits(1):  # At this size, more threads only wait for each other.
        return tsne.fit_transform(_unit_square(features))


def _without_strays(points: np.ndarray) -> np.ndarray:
    """Moves points that t-SNE flung far out to the edge, where they do not squash the rest."""
    low, high = np.quantile(points, [0.01, 0.99], axis=0)
    margin = (high - low).max() / 5
    return np.clip(points, low - margin, high + margin)


def _unit_square(points: np.ndarray) -> np.ndarray:
    low, high = points.min(axis=0), points.max(axis=0)
    return (points - (low + high) / 2) / ((high - low).max() or 1) + 0.5
