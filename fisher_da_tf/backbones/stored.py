"""The backbone inside a run's saved model."""

import itertools

import keras

from fisher_da_tf.backbones.backbone import Backbone
from fisher_da_tf.core.columns import ColumnScaling
from fisher_da_tf.core.layers import Squash
from fisher_da_tf.core.views import Views


def stored_backbone(whole: keras.Model, identity: str = "", prefers_xla: bool = False) -> Backbone:
    """Undoes `Encoder.whole`. With the same `identity`, unchanged weights share their cache."""
    first = whole.layers[1]
    body, size = (whole.layers[2].body, first.size) if isinstance(first, Views) else (whole, None)
    stages, scalings = body.layers[1:], (keras.layers.Normalization, ColumnScaling, Squash)
    fixed_count = len([*itertools.takewhile(lambda stage: isinstance(stage, scalings), stages)])
    return Backbone(
        *(identity, stages, tuple(body.input_shape[1:]), size),
        pretrained=not fixed_count,  # What `mlp` has learnt says less than its columns do.
        prefers_xla=prefers_xla,
        fixed_count=fixed_count,
        reduces_jpegs=isinstance(first, Views) and first.reduces_jpegs,
    )
