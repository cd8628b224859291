"""A convolution whose kernel's gradient is one matrix product, where that is faster."""

import keras
import numpy as np
import tensorflow as tf
from numpy.lib.stride_tricks import sliding_window_view

from fisher_da_tf.core.losses import Tensor
from fisher_da_tf.core.workarounds import uses_onednn, with_gradients

# On wide and small feature maps in bfloat16, oneDNN's own kernel takes up to four times as long.
_MIN_CHANNELS = 256
_MAX_SIDE = 14


def prefers_products(conv: keras.layers.Conv2D, input_shape: tuple[int | None, ...]) -> bool:
    """Whether `convolve_by_products` is the faster way to train a plain convolution."""
    _, height, width, channels = input_shape
    if not (height and width and channels and uses_onednn()):
        return False
    has_odd_kernel = all(side % 2 for side in conv.kernel_size)
    is_padded_evenly = conv.padding == "valid" or (conv.strides == (1, 1) and has_odd_kernel)
    return (
        conv.compute_dtype == "bfloat16"
        and conv.dilation_rate == (1, 1)
        and is_padded_evenly
        and min(channels, conv.filters) >= _MIN_CHANNELS
        and max(conv.compute_output_shape(input_shape)[1:3]) <= _MAX_SIDE
    )


def convolve_by_products(
    inputs: Tensor, kernel: Tensor, strides: tuple[int, int], padding: str
) -> Tensor:
    """Does what `tf.nn.conv2d` does, with `"SAME"` padding only for odd kernels at stride 1."""
    rows, columns, _, filters = kernel.shape

    def convolve(inputs: Tensor, kernel: Tensor) -> Tensor:
        return tf.nn.conv2d(inputs, kernel, strides, padding)

    def gradients(upstream: Tensor) -> list[Tensor]:
        patches = _patches(inputs, (rows, columns), strides, padding)
        of_inputs = tf.nn.conv2d_transpose(upstream, kernel, tf.shape(inputs), strides, padding)
        of_kernel = tf.matmul(patches, tf.reshape(upstream, (-1, filters)), transpose_a=True)
        return [of_inputs, tf.reshape(of_kernel, kernel.shape)]

    return with_gradients(convolve, (inputs, kernel), gradients)


def _patches(
    inputs: Tensor, size: tuple[int, int], strides: tuple[int, int], padding: str
) -> Tensor:
    """Returns the inputs under the kernel at each of its positions, as one row each (im2col)."""
    rows, columns = size
    if padding == "SAME" and size != (1, 1):
        margins = [(0, 0), (rows // 2, rows // 2), (columns // 2, columns // 2), (0, 0)]
        inputs = tf.pad(inputs, margins)
    _, height, width, channels = inputs.shape
    if size != (1, 1) or strides != (1, 1):
        # Gathering copies whole pixels, where slicing would move each number by itself.
        indices = sliding_window_view(np.arange(height * width).reshape(height, width), size)
        indices = indices[:: strides[0], :: strides[1]]
        pixels = tf.reshape(inputs, (-1, height * width, channels))
        inputs = tf.gather(pixels, indices.ravel(), axis=1)
    return tf.reshape(inputs, (-1, rows * columns * channels))
