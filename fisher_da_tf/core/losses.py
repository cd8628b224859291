"""The method's losses as plain functions of tensors.

Shapes: `B` examples, `P` features, `K` classes. Where a function takes `source_weights` ([B]), it
treats the source batch as a weighted sample; only the weights' ratios matter.
"""

from collections.abc import Sequence
from typing import Any, TypeAlias

from keras import ops

Tensor: TypeAlias = Any

MMD_SCALES = (
    *(1e-6, 1e-5, 1e-4, 1e-3, 1e-2, 1e-1),
    *(1.0, 5.0, 10.0, 15.0, 20.0, 25.0, 30.0, 35.0, 100.0),
    *(1e3, 1e4, 1e5, 1e6),
)
_TINY = 1e-12


def within_scatter(features: Tensor, labels: Tensor, centers: Tensor) -> Tensor:
    """tr(S_w): the summed squared distance of features [B, P] to their centres [K, P]."""
    return ops.sum(ops.square(features - ops.take(centers, labels, axis=0)))


def between_scatter(centers: Tensor) -> Tensor:
    """tr(S_b): the summed squared distance of the centres [K, P] to their mean."""
    return ops.sum(ops.square(centers - ops.mean(centers, axis=0)))


def trace_ratio(features: Tensor, labels: Tensor, centers: Tensor) -> Tensor:
    """The Fisher loss tr(S_w) / tr(S_b)."""
    return within_scatter(features, labels, centers) / ops.maximum(between_scatter(centers), 1e-6)


def trace_difference(
    features: Tensor, labels: Tensor, centers: Tensor, between_weight: float = 1.0
) -> Tensor:
    """The Fisher loss tr(S_w) − λ_b · tr(S_b), where λ_b is `between_weight`."""
    return within_scatter(features, labels, centers) - between_weight * between_scatter(centers)


def cross_entropy(logits: Tensor, wanted: Tensor) -> Tensor:
    """Each example's cross-entropy [B] between `logits` and class shares `wanted`, both [B, K]."""
    return -ops.sum(wanted * ops.log_softmax(logits), axis=1)


def hinge(logits: Tensor, wanted: Tensor) -> Tensor:
    """How far [B] each class in one-hot `wanted` [B, K] is from leading the others by 1."""
    margins = 1 + logits - ops.sum(wanted * logits, axis=1, keepdims=True)
    return ops.max((1 - wanted) * ops.relu(margins), axis=1)


def entropy(logits: Tensor) -> Tensor:
    """The mean entropy, in nats, of the predictions that `logits` [B, K] stand for."""
    return ops.mean(cross_entropy(logits, ops.softmax(logits)))


def class_confusion(
    logits: Tensor, temperature: float = 2.5, class_weights: Tensor | None = None
) -> Tensor:
    """Minimum class confusion (Jin et al., 2020) of target `logits` [B, K].

    It is the share of each class's co-occurrence that falls on other classes, averaged over the
    classes with `class_weights` [K]. Confident examples count more.
    """
    log_probabilities = ops.log_softmax(logits / temperature)
    probabilities = ops.exp(log_probabilities)
    certainty = 1 + ops.exp(ops.sum(probabilities * log_probabilities, axis=1, keepdims=True))
    weighted = probabilities * ops.stop_gradient(certainty)
    kept = ops.sum(weighted * probabilities, axis=0) / (ops.sum(weighted, axis=0) + _TINY)
    return ops.sum(_shares(kept, class_weights) * (1 - kept))


def coral(source: Tensor, target: Tensor, source_weights: Tensor | None = None) -> Tensor:
    """‖C_s − C_t‖² / 4P² (Sun and Saenko, 2016), with unbiased covariances."""
    difference = _covariance(source, source_weights) - _covariance(target, None)
    return ops.mean(ops.square(difference)) / 4


def mmd(
    source: Tensor,
    target: Tensor,
    source_weights: Tensor | None = None,
    scales: Sequence[float] = MMD_SCALES,
) -> Tensor:
    """The squared maximum mean discrepancy under the kernel Σ_s exp(−d² / 2s)."""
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
