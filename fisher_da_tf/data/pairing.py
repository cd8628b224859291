"""Feeding `FisherDA.fit` from arrays or datasets."""

import numbers
from collections.abc import Iterator, Mapping, Sized
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from fisher_da_tf.core.checks import check_at_least

_SHUFFLE_BUFFER = 4096
_BATCHED_SHUFFLE_BUFFER = 512  # Keras has shuffled such a set already, and its images are large.
_FILL_IN = "It would turn every weight into NaN, so fill it in."


def pair_domains(
    source: Any,
    target: Any,
    batch_size: int = 36,
    seed: int | None = None,
    *,
    pseudo_labels: np.ndarray | None = None,
) -> tf.data.Dataset:
    """Pairs batches of a labelled source with batches of an unlabelled target, for `FisherDA.fit`.

    Each domain is shuffled and repeated by itself, so they may differ in size, and either may be
    smaller than a batch. The result never ends, so give `fit` a `steps_per_epoch`.

    Args:
        source: Arrays `(x, y)` or `(x, y, sample_weight)`, or a `tf.data.Dataset` of such tuples.
            `y` holds class numbers from 0, or one-hot rows. A dataset is shuffled within 4,096
            examples, or 512 if it is batched, so shuffle a larger one that is sorted by class.
        target: `x` alone, as an array or a dataset.
        batch_size: The number of examples from each domain in a batch, over all replicas.
        seed: Fixes the order of the examples.
        pseudo_labels: Class probabilities [N, K] for the target's examples, in their order. They
            join the inputs as `"pseudo_labels"`.

    Returns:
        An endless dataset of `({"source": x_source, "target": x_target}, y_source)`, with any
        sample weights as a third item.

    Raises:
        ValueError: If a domain is empty, has another form or holds a NaN, or their examples differ
            in shape.

    Example:

    >>> source = np.zeros((100, 8)), np.arange(100) % 3
    >>> inputs, labels = next(iter(fda.pair_domains(source, np.ones((60, 8)), batch_size=16)))
    >>> tuple(inputs["source"].shape), tuple(inputs["target"].shape)
    ((16, 8), (16, 8))
    """
    check_at_least(1, batch_size=batch_size)
    _check_structure(source, target)

    source_buffer = _SHUFFLE_BUFFER
    if isinstance(source, tf.data.Dataset):
        if _is_batched_source(source):
            source = source.unbatch()
            source_buffer = _BATCHED_SHUFFLE_BUFFER
        example_rank = source.element_spec[0].shape.rank
    else:
        x, y, *weights = map(np.asarray, source)
        source = _finite("source", x), y, *(_finite("sample_weight", each) for each in weights)
        _check_arrays(*source)
        example_rank = source[0].ndim - 1

    target_buffer = _SHUFFLE_BUFFER
    if _is_batched_target(target, example_rank):
        target = target.unbatch()
        target_buffer = _BATCHED_SHUFFLE_BUFFER
    target = _with_pseudo_labels(target, pseudo_labels)

    target_seed = None if seed is None else seed + 1
    source_batches = _endless_batches("source", source, batch_size, source_buffer, seed)
    target_batches = _endless_batches("target", target, batch_size, target_buffer, target_seed)
    source_shape = source_batches.element_spec[0].shape[1:]
    target_shape = target_batches.element_spec[0].shape[1:]
    if not source_shape.is_compatible_with(target_shape):
        raise ValueError(
            "The examples of `source` and `target` must have one shape. "
            f"Received: {source_shape} and {target_shape}"
        )
    pairs = tf.data.Dataset.zip(source_batches, target_batches)
    return pairs.map(_as_fit_batch).prefetch(tf.data.AUTOTUNE)


def _as_fit_batch(source: tuple[tf.Tensor, ...], target: tuple[tf.Tensor, ...]) -> tuple[Any, ...]:
    """Turns `(x, y, [sample_weight])` and `(x, [pseudo_labels])` into what `fit` takes."""
    x, y, *weights = source
    inputs = {"source": _checked("source", x), "target": _checked("target", target[0])}
    if len(target) > 1:
        inputs["pseudo_labels"] = tf.cast(target[1], "float32")
    return inputs, y, *(_checked("sample_weight", each) for each in weights)


def _checked(name: str, x: tf.Tensor) -> tf.Tensor:
    message = f"`{name}` holds a NaN or an infinity. {_FILL_IN}"
    return tf.debugging.check_numerics(tf.cast(x, "float32"), message)


def _check_structure(source: Any, target: Any) -> None:
    """Checks that the source is `(x, y)`, that the target is `x`, and that `x` is one array."""
    for name, domain in (("source", source), ("target", target)):
        if isinstance(domain, Iterator | keras.utils.PyDataset):
            raise ValueError(
                f"`{name}` is read many times over, so it cannot be a generator. Give an array, "
                "or wrap its function in `tf.data.Dataset.from_generator`."
            )
    source_parts = getattr(source, "element_spec", source)
    target_parts = getattr(target, "element_spec", target)
    if not isinstance(source_parts, tuple | list) or len(source_parts) not in (2, 3):
        raise ValueError("`source` must be `(x, y)` arrays or a dataset of `(x, y)` pairs.")
    if _has_several_inputs(*source_parts[:2]) or isinstance(target_parts, Mapping):
        raise ValueError(
            "An example must be one array, not a list or dictionary of inputs. Join them, as with "
            "`np.concatenate(inputs, axis=-1)`, and split them again inside the backbone."
        )
    if isinstance(target_parts, tuple):
        raise ValueError(
            "`target` must be `x` alone: training never sees target labels. Load it with "
            "`labels=None`, or drop them with `.map(lambda x, y: x)`."
        )


def _has_several_inputs(x: Any, y: Any) -> bool:
    """Whether `x` holds the inputs of a model with several, as opposed to a list of examples."""
    if isinstance(x, Mapping):
        return True
    if not isinstance(x, list | tuple):
        return False
    if not isinstance(y, Sized):  # They are a dataset's specs.
        return True
    return len(x) != len(y) and all(np.shape(part)[:1] == (len(y),) for part in x)


def _check_arrays(x: np.ndarray, y: np.ndarray, *weights: np.ndarray) -> None:
    lengths = [len(array) for array in (x, y, *weights)]
    if len(set(lengths)) > 1:
        raise ValueError(f"The arrays of `source` must have one length. Received: {lengths}")
    wrong = y
    if y.dtype.kind in "biuf":
        wrong = y[(y < 0) | (y != np.floor(y))]
    is_one_hot = y.ndim == 2 and y.shape[1] > 1
    if is_one_hot and not wrong.size:
        wrong = y[y.sum(axis=1) != 1]
    if wrong.size:
        raise ValueError(
            "Labels must be class numbers from 0, or one-hot rows. For names, use "
            f"`np.unique(y, return_inverse=True)`. Received: {wrong[0]}"
        )


def _finite(name: str, given: np.ndarray) -> np.ndarray:
    """Returns an array as numbers, and refuses a missing one."""
    x = given
    if x.dtype == object:  # As from a data frame with nullable or mixed columns.
        x = np.vectorize(_as_number, otypes=["float32"])(x)
    if x.dtype.kind != "f" or np.isfinite(x).all():
        return x
    cell = np.unravel_index(np.argmin(np.isfinite(x)), x.shape)
    raise ValueError(f"`{name}` holds {given[cell]} at {list(map(int, cell))}. {_FILL_IN}")


def _as_number(cell: object) -> float:
    return float(cell) if isinstance(cell, numbers.Real | np.bool_) else np.nan


def _is_batched_source(source: tf.data.Dataset) -> bool:
    x, y = source.element_spec[:2]
    if not y.shape.rank:
        return False
    if y.shape[0] is None:
        return True
    # With a fixed batch size, vectors or images share their first axis with the labels.
    shares_first_axis = x.shape.rank in (2, 4) and x.shape[:1] == y.shape[:1]
    is_one_hot_row = y.shape.rank != 2 and not y.dtype.is_integer
    return shares_first_axis and not is_one_hot_row


def _is_batched_target(target: Any, example_rank: int | None) -> bool:
    if not isinstance(target, tf.data.Dataset) or not example_rank:
        return False
    return target.element_spec.shape.rank == example_rank + 1


def _with_pseudo_labels(target: Any, pseudo_labels: np.ndarray | None) -> Any:
    """Returns the target as `(x,)` or `(x, pseudo_labels)`, in arrays or in a dataset."""
    is_dataset = isinstance(target, tf.data.Dataset)
    if not is_dataset:
        target = _finite("target", np.asarray(target))
    if pseudo_labels is None:
        return target.map(lambda x: (x,)) if is_dataset else (target,)
    pseudo_labels = _finite("pseudo_labels", np.asarray(pseudo_labels))
    shape = pseudo_labels.shape
    size = int(target.cardinality()) if is_dataset else len(target)
    if len(shape) != 2 or size not in (shape[0], tf.data.UNKNOWN_CARDINALITY):
        raise ValueError(
            "`pseudo_labels` must have a row of class probabilities for each target example. "
            f"Received: shape {shape}"
        )
    if is_dataset:
        return tf.data.Dataset.zip(target, tf.data.Dataset.from_tensor_slices(pseudo_labels))
    return target, pseudo_labels


def _endless_batches(
    name: str, domain: Any, batch_size: int, buffer_size: int, seed: int | None
) -> tf.data.Dataset:
    """Shuffles, repeats and batches a domain. Arrays are shuffled whole."""
    if not isinstance(domain, tf.data.Dataset):
        domain = tf.data.Dataset.from_tensor_slices(domain)
        buffer_size = len(domain)
    if domain.cardinality() == 0:
        raise ValueError(f"`{name}` has no examples.")
    return domain.shuffle(buffer_size, seed).repeat().batch(batch_size, drop_remainder=True)
