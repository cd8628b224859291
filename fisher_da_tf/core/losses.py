"""The method's losses as plain functions of tensors.

Shapes: `B` examples, `P` features, `K` classes. Where a function takes `source_weights` ([B]), it
treats the source batch as a weighted sample; only the weights' ratios matter.
"""

from collections.abc import Sequence
from typing import Any, TypeAlias

from keras import ops

Tensor: TypeAlias = Any

MMD_SCALES = (
    1e-6, 1e-5, 1e-4, 1e-3, 1e-2, 1e-1,
    1.0, 5.0, 10.0, 15.0, 20.0, 25.0, 30.0, 35.0, 100.0,
    1e3, 1e4, 1e5, 1e6,
)  # fmt: skip
_TINY = 1e-12


def within_scatter(features: Tensor, labels: Tensor, centers: Tensor) -> Tensor:
    """tr(S_w): the summed squared distance of features to their centres.

    Args:
        features: [B, P].
        labels: [B], class numbers.
        centers: [K, P], one for each class.

    Example:

    >>> features = np.array([[0.0], [5.0]])
    >>> centers = np.array([[1.0], [3.0]])
    >>> float(fda.within_scatter(features, [0, 1], centers))
    5.0
    """
    return ops.sum(ops.square(features - ops.take(centers, labels, axis=0)))


def between_scatter(centers: Tensor) -> Tensor:
    """tr(S_b): the summed squared distance of the centres to their mean.

    Args:
        centers: [K, P], one for each class.

    Example:

    >>> float(fda.between_scatter(np.array([[1.0], [3.0]])))
    2.0
    """
    return ops.sum(ops.square(centers - ops.mean(centers, axis=0)))


def trace_ratio(features: Tensor, labels: Tensor, centers: Tensor) -> Tensor:
    """The Fisher loss tr(S_w) / tr(S_b).

    Args:
        features: [B, P].
        labels: [B], class numbers.
        centers: [K, P], one for each class.

    Example:

    >>> features = np.array([[0.0], [5.0]])
    >>> centers = np.array([[1.0], [3.0]])
    >>> float(fda.trace_ratio(features, [0, 1], centers))
    2.5
    """
    return within_scatter(features, labels, centers) / ops.maximum(between_scatter(centers), 1e-6)


def trace_difference(
    features: Tensor, labels: Tensor, centers: Tensor, between_weight: float = 1.0
) -> Tensor:
    """The Fisher loss tr(S_w) − λ_b · tr(S_b).

    Args:
        features: [B, P].
        labels: [B], class numbers.
        centers: [K, P], one for each class.
        between_weight: λ_b.

    Example:

    >>> features = np.array([[0.0], [5.0]])
    >>> centers = np.array([[1.0], [3.0]])
    >>> float(fda.trace_difference(features, [0, 1], centers, between_weight=0.5))
    4.0
    """
    return within_scatter(features, labels, centers) - between_weight * between_scatter(centers)


def cross_entropy(logits: Tensor, wanted: Tensor) -> Tensor:
    """Each example's cross-entropy [B] between `logits` and class shares `wanted`, both [B, K]."""
    return -ops.sum(wanted * ops.log_softmax(logits), axis=1)


def hinge(logits: Tensor, wanted: Tensor) -> Tensor:
    """How far [B] each class in one-hot `wanted` [B, K] is from leading the others by 1."""
    margins = 1 + logits - ops.sum(wanted * logits, axis=1, keepdims=True)
    return ops.max((1 - wanted) * ops.relu(margins), axis=1)


def entropy(logits: Tensor) -> Tensor:
    """The mean entropy, in nats, of the predictions that `logits` stand for.

    Args:
        logits: [B, K].

    Example:

    >>> round(float(fda.entropy(np.zeros((1, 2)))), 3)  # ln 2
    0.693
    """
    return ops.mean(cross_entropy(logits, ops.softmax(logits)))


def class_confusion(
    logits: Tensor, temperature: float = 2.5, class_weights: Tensor | None = None
) -> Tensor:
    """Minimum class confusion (Jin et al., 2020) of the target's logits.

    It is the share of each class's co-occurrence that falls on other classes, averaged over the
    classes with `class_weights` [K]. Confident examples count more.

    Args:
        logits: [B, K].
        temperature: Softens the predictions.
        class_weights: [K]. Equal by default.

    Example:

    >>> round(float(fda.class_confusion(np.zeros((4, 2), "float32"))), 3)
    0.5
    """
    log_probabilities = ops.log_softmax(logits / temperature)
    probabilities = ops.exp(log_probabilities)
    certainty = 1 + ops.exp(ops.sum(probabilities * log_probabilities, axis=1, keepdims=True))
    weighted = probabilities * ops.stop_gradient(certainty)
    kept = ops.sum(weighted * probabilities, axis=0) / (ops.sum(weighted, axis=0) + _TINY)
    return ops.sum(_shares(kept, class_weights) * (1 - kept))


def coral(source: Tensor, target: Tensor, source_weights: Tensor | None = None) -> Tensor:
    """‖C_s − C_t‖² / 4P² (Sun and Saenko, 2016), with unbiased covariances.

    Args:
        source: [B, P].
        target: [B, P].
        source_weights: [B], how much each source example counts. Equally by default.

    Example:

    >>> source = np.array([[0.0], [2.0]], "float32")
    >>> float(fda.coral(source, source + 9)), float(fda.coral(source, 2 * source))
    (0.0, 9.0)
    """
    difference = _covariance(source, source_weights) - _covariance(target, None)
    return ops.mean(ops.square(difference)) / 4


def mmd(
    source: Tensor,
    target: Tensor,
    source_weights: Tensor | None = None,
    scales: Sequence[float] = MMD_SCALES,
) -> Tensor:
    """The squared maximum mean discrepancy under the kernel Σ_s exp(−d² / 2s).

    Args:
        source: [B, P].
        target: [B, P].
        source_weights: [B], how much each source example counts. Equally by default.
        scales: Each s. The paper's by default.

    Example:

    >>> source = np.array([[0.0], [2.0]], "float32")
    >>> round(float(fda.mmd(source[:1], source[1:], scales=[2.0])), 3)  # 2 − 2 / e
    1.264
    """
    distances = _squared_distances(source, target)
    kernel = sum(ops.exp(-distances / (2 * scale)) for scale in scales)
    return _discrepancy(kernel, source, target, source_weights)


def joint_mmd(
    source: Sequence[Tensor], target: Sequence[Tensor], source_weights: Tensor | None = None
) -> Tensor:
    """The squared MMD between the joint distributions of several layers (Long et al., 2017).

    Each layer's kernel is the mean of five Gaussians whose widths are ¼ to 4 times the batch's
    mean squared distance, and the layers' kernels are multiplied. With one layer, this is the
    multi-kernel MMD of Long et al. (2015).

    Args:
        source: Each layer's output [B, ·].
        target: The same.
        source_weights: [B], how much each source example counts. Equally by default.

    Example:

    >>> source = np.array([[0.0], [2.0]], "float32")
    >>> bool(fda.joint_mmd([source], [source + 1]) < fda.joint_mmd([source], [source + 5]))
    True
    """
    kernel = 1.0
    for source_layer, target_layer in zip(source, target, strict=True):
        distances = _squared_distances(source_layer, target_layer)
        relative = distances / (ops.stop_gradient(ops.mean(distances)) + _TINY)
        kernel *= sum(ops.exp(-relative / width) for width in (0.25, 0.5, 1, 2, 4)) / 5
    return _discrepancy(kernel, source[0], target[0], source_weights)


def _shares(rows: Tensor, weights: Tensor | None) -> Tensor:
    """Returns one weight per row, summing to 1."""
    if weights is None:
        weights = ops.ones(ops.shape(rows)[:1], rows.dtype)
    return weights / ops.maximum(ops.sum(weights), _TINY)


def _covariance(features: Tensor, weights: Tensor | None) -> Tensor:
    shares = _shares(features, weights)[:, None]
    centered = features - ops.sum(shares * features, axis=0)
    # 1 − Σw² is (n − 1)/n for equal weights, and 0 for a batch of one.
    unbiasing = ops.maximum(1 - ops.sum(ops.square(shares)), 1e-6)
    return ops.matmul(ops.transpose(shares * centered), centered) / unbiasing


def _squared_distances(source: Tensor, target: Tensor) -> Tensor:
    rows = ops.concatenate([source, target])
    rows -= ops.mean(rows, axis=0)  # Less cancellation below; distances do not change.
    products = ops.matmul(rows, ops.transpose(rows))
    lengths = ops.sum(ops.square(rows), axis=1)
    distances = ops.relu(lengths[:, None] + lengths[None, :] - 2 * products)
    # Under the narrowest kernels, rounding error in a self-distance would decide the value.
    index = ops.arange(ops.shape(rows)[0])
    return distances * ops.cast(ops.not_equal(index[:, None], index[None, :]), rows.dtype)


def _discrepancy(kernel: Tensor, source: Tensor, target: Tensor, weights: Tensor | None) -> Tensor:
    signed = ops.concatenate([_shares(source, weights), -_shares(target, None)])
    return ops.sum(signed[:, None] * kernel * signed[None, :])
