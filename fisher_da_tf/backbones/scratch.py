"""Small backbones that are trained from scratch."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from keras import layers

from fisher_da_tf.backbones.backbone import Backbone, chain
from fisher_da_tf.core.columns import ColumnScaling
from fisher_da_tf.core.layers import Squash


def small_cnn() -> Backbone:
    """Three convolutions for small images such as digits, which it sees at 24 × 24 pixels."""
    stages = []
    for filters, kernel_size in ((16, 5), (32, 3), (64, 3)):
        stages += [
            layers.Conv2D(filters, kernel_size, padding="same", use_bias=False),
            layers.BatchNormalization(momentum=0.9),
            layers.ReLU(),
            layers.MaxPooling2D(),
        ]
    shape = (24, 24, 3)
    network = chain([*stages, layers.Flatten()], shape)
    rescaling = layers.Rescaling(1 / 127.5, -1.0)
    return Backbone("small_cnn", [rescaling, network], shape, size=24, pretrained=False)


def mlp(source: np.ndarray, scaling: Mapping[str, Any] | None = None) -> Backbone:
    """Two dense layers for vectors, which it first standardises.

    Values far from the source's are then drawn in, so that no column drowns the others.

    Args:
        source: [N, D], the vectors to standardise by.
        scaling: The arguments of a `ColumnScaling` to do so instead, which also fills in gaps.
    """
    if scaling:
        standardise = ColumnScaling(**scaling)
    else:
        mean = source.mean(axis=0, dtype="float64")
        variance = source.var(axis=0, dtype="float64")
        # A column that is constant in the source would blow up any other value in the target.
        variance[np.ptp(source, axis=0) == 0] = 1.0
        standardise = layers.Normalization(mean=mean.tolist(), variance=variance.tolist())
    stages = [
        standardise,
        Squash(dtype="float32"),
        layers.Dense(256, "relu"),
        layers.Dense(256, "relu"),
    ]
    return Backbone("mlp", stages, source.shape[1:], pretrained=False, fixed_count=2)
