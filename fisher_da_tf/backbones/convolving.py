"""A convolution whose kernel's gradient is one matrix product, where that is faster."""

import keras
import numpy as np
import tensorflow as tf
from numpy.lib.stride_tricks import sliding_window_view

from fisher_da_tf.core.losses import Tensor
from fisher_da_tf.core.workarounds import uses_onednn, with_gradients

# On wide and small feature maps in bfloat16, oneDNN's own kernel takes up to four times as long.
_LEAST_CHANNELS, _LARGEST_SIDE = 256, 14


def prefers_products(conv: keras.layers.Conv2D, input_shape: tuple[int | None, ...]) -> bool:
    """Whether `convolve_by_products` is the faster way to train a plain convolution."""
    _, height, width, channels = input_shape
    if not (height and width and channels and uses_onednn()):
        return False
    is_padded_evenly = conv.padding == "valid" or (
        conv.strides == (1, 1) and all(side % 2 for side in conv.kernel_size)
    )
    return (
        conv.compute_dtype == "bfloat16"
        and conv.dilation_rate == (1, 1)
        and is_padded_evenly
        and min(channels, conv.filters) >= _LEAST_CHANNELS
        and max(conv.compute_output_shape(input_shape)[1:3]) <= _LARGEST_SIDE
    )


def convolve_by_products(
    inputs: Tensor, kernel: Tensor, strides: tuple[int, int], padding: str
) -> Tensor:
    """Does what `tf.nn.conv2d` does, with `"SAME"` padding only for odd kernels at stride 1."""
    rows, columns, _, filters = kernel.shape

    def gradients(upstream: Tensor) -> list[Tensor]:
        windows = _windows(inputs, (rows, columns), strides, padding)
        flat = tf.reshape(upstream, (-1, filters))
        return [
            tf.nn.conv2d_transpose(upstream, kernel, tf.shape(inputs), strides, padding),
            tf.reshape(tf.matmul(windows, flat, transpose_a=True), kernel.shape),
        ]

    return with_gradients(
        lambda *x: tf.nn.conv2d(*x, strides, padding), (inputs, kernel), gradients
    )


def _windows(
    inputs: Tensor, size: tuple[int, int], strides: tuple[int, int], padding: str
) -> Tensor:
    """Returns, as one row each, what a kernel sees at each of its positions."""
    if padding == "SAME" and size != (1, 1):
        inputs = tf.pad(inputs, [(0, 0), *((side // 2, side // 2) for side in size), (0, 0)])
    _, height, width, channels = inputs.shape
    if size != (1, 1) or strides != (1, 1):
        # Gathering copies whole pixels, where slicing would move each number by itself.
        places = sliding_window_view(np.arange(height * width).reshape(height, width), size)
        pixels = tf.reshape(inputs, (-1, height * width, channels))
        inputs = tf.gather(pixels, places[:: strides[0], :: strides[1]].ravel(), axis=1)
    return tf.reshape(inputs, (-1, size[0] * size[1] * channels))
