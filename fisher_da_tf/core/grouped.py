"""Grouped convolutions without XLA, which Keras demands for them and TensorFlow Serving lacks."""

import contextlib
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras import ops

from fisher_da_tf.core import workarounds
from fisher_da_tf.core.losses import Tensor


def in_plain_ops() -> contextlib.AbstractContextManager[None]:
    """Has all grouped convolutions use TensorFlow's own kernels for a while."""
    return workarounds.convolving_with(_convolve)


def _convolve(
    inputs: Tensor, kernel: Tensor, strides: Any, padding: str, data_format: Any, dilation_rate: Any
) -> Tensor:
    data_format = data_format or keras.config.image_data_format()
    strides = strides if isinstance(strides, int) else tuple(strides)
    options = strides, padding, data_format, dilation_rate
    axis = -1 if data_format == "channels_last" else 1
    *size, depth, _ = kernel.shape
    groups = inputs.shape[axis] // depth
    if groups == 1:
        return workarounds.keras_conv(inputs, kernel, *options)
    kernel = ops.convert_to_tensor(kernel)
    # A group for each channel, as in MobileNet and ConvNeXt. Its kernel takes one stride only.
    if depth == 1 and len(size) == 2 and np.ptp(strides) == 0:
        return ops.depthwise_conv(inputs, ops.reshape(kernel, (*size, groups, -1)), *options)
    parts = zip(tf.split(inputs, groups, axis), tf.split(kernel, groups, -1), strict=True)
    return tf.concat([workarounds.keras_conv(*part, *options) for part in parts], axis)
