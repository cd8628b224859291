"""All that leans on private behaviour of Keras or TensorFlow, for want of a public interface.

Each function has a test in `tests/core/test_workarounds.py` that fails when the library changes.
"""

import contextlib
import threading
from collections.abc import Iterator
from typing import Any

import keras
import tensorflow as tf


def all_layers(layer: keras.layers.Layer) -> list[keras.layers.Layer]:
    """Returns `layer` and every layer inside it. Only a model lists its layers in public."""
    return layer._flatten_layers()


def variable_index(optimizer: keras.optimizers.Optimizer, variable: Any) -> int:
    """Returns the place of a weight, or of one replica's copy, among those of `optimizer.build`."""
    return optimizer._get_variable_index(variable)


@contextlib.contextmanager
def swapped(owner: object, name: str, value: object) -> Iterator[None]:
    """Swaps an attribute for a while, unseen by Keras, which lets a built layer take no other."""
    original = vars(owner)[name]
    vars(owner)[name] = value
    try:
        yield
    finally:
        vars(owner)[name] = original


@contextlib.contextmanager
def input_dtype(tensor: keras.KerasTensor, dtype: str) -> Iterator[None]:
    """Changes for a while the type that a model casts one of its `inputs` to, which is fixed."""
    input_layer = tensor._keras_history.operation
    with swapped(tensor, "_dtype", dtype), swapped(input_layer, "_dtype", dtype):
        yield


_get_strategy = tf.distribute.get_strategy
_undivided_threads: list[int] = []
_lock = threading.Lock()


@contextlib.contextmanager
def undivided_losses() -> Iterator[None]:
    """Stops `keras.losses.Loss` objects in this thread from dividing by the number of replicas.

    They ask `tf.distribute.get_strategy()` for that number and offer no switch, and entering
    another strategy would forbid updates of mirrored weights. So that function is replaced for as
    long as any thread is in this block. It answers other threads as before.
    """
    if _get_strategy().num_replicas_in_sync == 1:
        yield
        return
    with _lock:
        _undivided_threads.append(threading.get_ident())
        tf.distribute.get_strategy = _strategy_for_thread
    try:
        yield
    finally:
        with _lock:
            _undivided_threads.remove(threading.get_ident())
            if not _undivided_threads:
                tf.distribute.get_strategy = _get_strategy


def _strategy_for_thread() -> Any:
    return _SingleReplicaView() if threading.get_ident() in _undivided_threads else _get_strategy()


class _SingleReplicaView:
    """The current strategy, but counting itself as one replica."""

    num_replicas_in_sync = 1

    def __getattr__(self, name: str) -> Any:
        return getattr(_get_strategy(), name)
