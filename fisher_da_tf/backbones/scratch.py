"""Small backbones that are trained from scratch."""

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


def mlp(source: np.ndarray, screening: tuple[np.ndarray, np.ndarray] | None = None) -> Backbone:
    """Two dense layers for vectors, which it standardises by the `source` [N, D].

    Values far from the source's are then drawn in, so that no column drowns the others.
    A `screening` is the indices of the columns to use, and [D] values for those that are missing.
    """
    mean = source.mean(axis=0, dtype="float64")
    variance = source.var(axis=0, dtype="float64")
    # A column that is constant in the source would blow up any other value in the target.
    is_constant = np.ptp(source, axis=0) == 0
    variance[is_constant] = 1.0
    if screening is None:
        scaling = layers.Normalization(mean=mean.tolist(), variance=variance.tolist())
    else:
        used, fills = screening
        # A column may vary between several sources, and not in the one that is kept.
        if not is_constant[used].all():
            used = used[~is_constant[used]]
        deviation = variance[used] ** 0.5
        scaling = ColumnScaling(
            used.tolist(), fills[used].tolist(), mean[used].tolist(), deviation.tolist()
        )
    stages = [
        scaling,
        Squash(dtype="float32"),
        layers.Dense(256, "relu"),
        layers.Dense(256, "relu"),
    ]
    return Backbone("mlp", stages, source.shape[1:], pretrained=False, fixed_count=2)
