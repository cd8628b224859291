"""Features as points on a plane, by t-SNE."""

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
    points = _unit_square(_clip_outliers(_tsne(distinct)))
    group_ends = np.cumsum([len(group) for group in groups])
    return np.split(points[inverse], group_ends[:-1])


def _tsne(features: np.ndarray) -> np.ndarray:
    count, width = features.shape
    if count < 3 or width < 2:  # Too few for t-SNE, and few enough to plot as they are.
        return np.pad(features[:, :2], [(0, 0), (0, max(0, 2 - width))])
    # A short, coarse fit is enough for a few hundred points, and every run pays for it.
    tsne = TSNE(perplexity=min(10, count / 3), max_iter=320, angle=0.8, random_state=0)
    with threadpool_limits(1):  # At this size, more threads only wait for each other.
        return tsne.fit_transform(_unit_square(features))


def _clip_outliers(points: np.ndarray) -> np.ndarray:
    """Pulls in the points that t-SNE put far out, which would squeeze the rest into a corner."""
    low, high = np.quantile(points, [0.01, 0.99], axis=0)
    margin = (high - low).max() / 5
    return np.clip(points, low - margin, high + margin)


def _unit_square(points: np.ndarray) -> np.ndarray:
    """Centres points in the unit square or cube, with the same scale on every axis."""
    low = points.min(axis=0)
    high = points.max(axis=0)
    middle = (low + high) / 2
    extent = (high - low).max() or 1
    return (points - middle) / extent + 0.5
