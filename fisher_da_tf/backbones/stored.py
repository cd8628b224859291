"""Recovers the `Backbone` from a run's saved model."""

import keras

from fisher_da_tf.backbones.backbone import Backbone
from fisher_da_tf.core.columns import ColumnScaling
from fisher_da_tf.core.layers import Squash
from fisher_da_tf.core.views import SQUASHING, Views

_SCALING_LAYERS = (keras.layers.Normalization, ColumnScaling, Squash)


def stored_backbone(whole: keras.Model, identity: str = "", prefers_xla: bool = False) -> Backbone:
    """Splits the model that `Encoder.whole` made into its stages again.

    Args:
        whole: The `backbone` of a run's `FisherDA`.
        identity: The original's `Backbone.identity`. With it, the two share cached features for
            as long as their weights are the same.
        prefers_xla: The original's `Backbone.prefers_xla`.
    """
    body = whole
    size = None
    reduces_jpegs = False
    resizing = SQUASHING
    first = whole.layers[1]  # Layer 0 is the input.
    if isinstance(first, Views):
        body = whole.layers[2].body
        size = first.size
        reduces_jpegs = first.reduces_jpegs
        resizing = first.resizing

    stages = body.layers[1:]
    fixed_count = 0
    for stage in stages:
        if not isinstance(stage, _SCALING_LAYERS):
            break
        fixed_count += 1
    return Backbone(
        identity,
        stages,
        input_shape=tuple(body.input_shape[1:]),
        size=size,
        # Only `mlp` starts by scaling, and its scaled columns are better features than its output.
        pretrained=fixed_count == 0,
        prefers_xla=prefers_xla,
        fixed_count=fixed_count,
        reduces_jpegs=reduces_jpegs,
        resizing=resizing,
    )
