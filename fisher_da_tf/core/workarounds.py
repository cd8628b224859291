"""All that leans on private behaviour of Keras or TensorFlow, for want of a public interface.

Each function has a test in `tests/core/test_workarounds.py` that fails when the library changes.
"""

import contextlib
import functools
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import keras
import tensorflow as tf
from tensorflow.python.eager import record
from tensorflow.python.util import _pywrap_util_port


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


def with_gradients(
    function: Callable[..., tf.Tensor],
    inputs: Sequence[tf.Tensor],
    gradients: Callable[[tf.Tensor], Sequence[tf.Tensor]],
) -> tf.Tensor:
    """Returns `function(*inputs)`, and has a tape take `gradients` in place of its own.

    `tf.custom_gradient` would keep each graph, with its weights, until the process ends.
    """
    with record.stop_recording():
        outputs = function(*inputs)
    record.record_operation("WithGradients", [outputs], list(inputs), gradients)
    return outputs


def uses_onednn() -> bool:
    """Whether oneDNN's kernels, which merge neighbouring ops, run a network on this machine."""
    return _pywrap_util_port.IsMklEnabled() and not tf.config.get_visible_devices("GPU")


def never_alone(batch: Any) -> Any:
    """Adds a second example to an array of one, where that is faster. Keep the first answer.

    For a batch of one, TensorFlow hands oneDNN a convolution's weights in a layout for which it has
    a fast kernel only with AVX-512. Its plain one takes a minute for ResNet-50.
    """
    is_forced = os.environ.get("TF_ENABLE_ONEDNN_OPTS") == "1"
    if len(batch) != 1 or not is_forced or "avx512f" in cpu_flags():
        return batch
    pair = batch[[0, 0]]
    if pair.dtype == object:  # An encoded image, which may be huge.
        pair[1] = tf.io.encode_png(tf.zeros((1, 1, 3), "uint8")).numpy()
    return pair


@functools.cache
def cpu_flags() -> frozenset[str]:
    """Returns the CPU's instruction sets, where Linux lists them."""
    cpuinfo = Path("/proc/cpuinfo")
    return frozenset(cpuinfo.read_text().split() if cpuinfo.exists() else ())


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
