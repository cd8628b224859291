"""Feeding `FisherDA.fit` from arrays or datasets."""

from collections.abc import Iterator, Mapping, Sized
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from fisher_da_tf.core.checks import check_at_least

_SHUFFLE_BUFFER = 4096
_BATCHED_BUFFER = 512  # Keras has shuffled such a set already, and its images are large.


def pair_domains(
    source: Any,
    target: Any,
    batch_size: int = 36,
    seed: int | None = None,
    *,
    pseudo_labels: np.ndarray | None = None,
) -> tf.data.Dataset:
    """Returns endless batches `({"source": x_s, "target": x_t}, y_s)` for `FisherDA.fit`.

    Each domain is shuffled and repeated by itself, so they may differ in size, and either may be
    smaller than a batch. Give `fit` a `steps_per_epoch`.

    Args:
        source: Arrays `(x, y)` or `(x, y, sample_weight)`, or a `tf.data.Dataset` of such tuples.
            A dataset is shuffled within 4,096 examples, or 512 if it is batched, so one that is
            larger and sorted by class must be shuffled first.
        target: `x` alone, as an array or a dataset.
        batch_size: The number of examples from each domain, over all replicas.
        seed: Fixes the order.
        pseudo_labels: Soft labels [N, K] of the target's examples in their order, such as a
            teacher's. They join the inputs as `"pseudo_labels"`.

    Example:

    >>> x, y = np.zeros((5, 3)), np.arange(5)
    >>> inputs, labels = next(iter(pair_domains((x, y), x[:2], batch_size=4)))
    >>> tuple(inputs["target"].shape)
    (4, 3)
    """
    check_at_least(1, batch_size=batch_size)
    given = source, target
    source, target = _single_examples(source, target)
    buffers = [
        _SHUFFLE_BUFFER if new is old else _BATCHED_BUFFER
        for new, old in zip((source, target), given, strict=True)
    ]
    target_seed = None if seed is None else seed + 1
    sources = _endless("source", source, buffers[0], seed).batch(batch_size, drop_remainder=True)
    targets = _endless("target", _with_labels(target, pseudo_labels), buffers[1], target_seed)
    targets = targets.batch(batch_size, drop_remainder=True)
    shapes = sources.element_spec[0].shape[1:], targets.element_spec[0].shape[1:]
    if not shapes[0].is_compatible_with(shapes[1]):
        raise ValueError(
            f"The domains' examples must have one shape. Received: {shapes[0]} and {shapes[1]}"
        )

    def pair(labelled: tuple[tf.Tensor, ...], taught: tuple[tf.Tensor, ...]) -> tuple[Any, ...]:
        inputs = zip(("source", "target", "pseudo_labels"), (labelled[0], *taught), strict=False)
        return {name: tf.cast(x, "float32") for name, x in inputs}, *labelled[1:]

    return tf.data.Dataset.zip(sources, targets).map(pair).prefetch(tf.data.AUTOTUNE)


def _single_examples(source: Any, target: Any) -> tuple[Any, Any]:
    """Checks both domains, and undoes any batches."""
    for name, domain in (("source", source), ("target", target)):
        if isinstance(domain, Iterator | keras.utils.PyDataset):
            raise ValueError(
                f"`{name}` is read many times over, so it cannot be a generator. Give an array, "
                "or wrap its function in `tf.data.Dataset.from_generator`."
            )
    source_spec, target_spec = (getattr(d, "element_spec", d) for d in (source, target))
    if not isinstance(source_spec, tuple | list) or len(source_spec) not in (2, 3):
        raise ValueError("`source` must be `(x, y)` arrays or a dataset of `(x, y)` pairs.")
    x, y = source_spec[:2]
    count = len(y) if isinstance(y, Sized) else None
    is_several = isinstance(x, list | tuple) and len(x) != count
    is_several = is_several and all(count is None or np.shape(part)[:1] == (count,) for part in x)
    if is_several or isinstance(x, Mapping) or isinstance(target_spec, Mapping):
        raise ValueError(
            "An example must be one array, not a list or dictionary of inputs. Join them, as with "
            "`np.concatenate(inputs, axis=-1)`, and split them again inside the backbone."
        )
    if isinstance(target_spec, tuple):
        raise ValueError(
            "`target` must be `x` alone: training never sees target labels. Load it with "
            "`labels=None`, or drop them with `.map(lambda x, y: x)`."
        )
    if not isinstance(source, tf.data.Dataset):
        source = tuple(map(np.asarray, source))
        _check_labels(*source)
        rank = source[0].ndim - 1
    else:
        # A batch of a fixed size shows in a first axis that vectors or images share with labels.
        is_full = x.shape.rank in (2, 4) and x.shape[:1] == y.shape[:1]
        is_full = is_full and (y.shape.rank == 2 or y.dtype.is_integer)
        if y.shape.rank and (y.shape[0] is None or is_full):
            source = source.unbatch()
        rank = source.element_spec[0].shape.rank
    if isinstance(target, tf.data.Dataset) and rank and target_spec.shape.rank == rank + 1:
        target = target.unbatch()
    return source, target


def _check_labels(x: np.ndarray, y: np.ndarray, *weights: np.ndarray) -> None:
    lengths = [len(array) for array in (x, y, *weights)]
    if len(set(lengths)) > 1:
        raise ValueError(f"The arrays of `source` must have one length. Received: {lengths}")
    wrong = y[(y < 0) | (y != np.floor(y))] if y.dtype.kind in "biuf" else y
    if not wrong.size and y.ndim == 2 and y.shape[1] > 1:
        wrong = y[y.sum(axis=1) != 1]
    if wrong.size:
        raise ValueError(
            "Labels must be class numbers from 0, or one-hot rows. For names, use "
            f"`np.unique(y, return_inverse=True)`. Received: {wrong[0]}"
        )


def _with_labels(target: Any, pseudo_labels: np.ndarray | None) -> Any:
    """Returns the target as `(x,)` or `(x, pseudo_labels)`, in arrays or in a dataset."""
    is_dataset = isinstance(target, tf.data.Dataset)
    if pseudo_labels is None:
        return target.map(lambda x: (x,)) if is_dataset else (np.asarray(target),)
    shape, size = np.shape(pseudo_labels), int(target.cardinality()) if is_dataset else len(target)
    if len(shape) != 2 or size not in (shape[0], tf.data.UNKNOWN_CARDINALITY):
        raise ValueError(
            "`pseudo_labels` must have a row of class probabilities for each target example. "
            f"Received: shape {shape}"
        )
    if is_dataset:
        return tf.data.Dataset.zip(target, tf.data.Dataset.from_tensor_slices(pseudo_labels))
    return np.asarray(target), np.asarray(pseudo_labels)


def _endless(name: str, domain: Any, buffer: int, seed: int | None) -> tf.data.Dataset:
    if not isinstance(domain, tf.data.Dataset):
        domain = tf.data.Dataset.from_tensor_slices(domain)
        buffer = len(domain)
    if domain.cardinality() == 0:
        raise ValueError(f"`{name}` has no examples.")
    return domain.shuffle(buffer, seed).repeat()
