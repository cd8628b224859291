"""Small backbones that are trained from scratch."""

from typing import Any, Protocol

import numpy as np
from keras import layers

from fisher_da_tf.backbones.backbone import Backbone, chain
from fisher_da_tf.core.columns import ColumnScaling
from fisher_da_tf.core.layers import Squash

# Both are in standard deviations of a column.
_LIMIT = 2.0
_NOISE = 0.5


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


class Features(Protocol):
    """How a table's columns were prepared. See `data.tables.preparing.Features`."""

    @property
    def is_robust(self) -> bool: ...

    def scaling(self, source: np.ndarray) -> dict[str, Any]: ...


def mlp(source: np.ndarray, features: Features | None = None) -> Backbone:
    """Two dense layers for vectors, which it first standardises.

    Values far from the source's are then drawn in, so that no column drowns the others. Noise in
    training makes it spread its trust over many columns, as any one of them may shift.

    Args:
        source: [N, D], the vectors to standardise by.
        features: How they were prepared, if they were. The network then also fills in gaps.
    """
    if features:
        standardise = ColumnScaling(**features.scaling(source))
    else:
        mean = source.mean(axis=0, dtype="float64")
        variance = source.var(axis=0, dtype="float64")
        # A column that is constant in the source would blow up any other value in the target.
        variance[np.ptp(source, axis=0) == 0] = 1.0
        standardise = layers.Normalization(mean=mean.tolist(), variance=variance.tolist())
    if features and features.is_robust:
        stages = [standardise, Squash(_LIMIT, dtype="float32"), layers.GaussianNoise(_NOISE)]
    else:  # As the weights in a stored run of format 1 or 2 expect.
        stages = [standardise, Squash(dtype="float32")]
    stages += [layers.Dense(256, "relu"), layers.Dense(256, "relu")]
    return Backbone("mlp", stages, source.shape[1:], pretrained=False, fixed_count=2)
