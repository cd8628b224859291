"""Splits a loaded network into the stages of a `Backbone`, in the way that suits its family.

To add a family that KerasHub converts, allow its name in `support.py`. It then loads as one stage.
For `--finetune=last_stage` or another pooling, also add a function like `_resnet` to `to_backbone`.
A family that KerasHub cannot convert needs a reader in `towers.py`.
"""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

import keras
import numpy as np

from fisher_da_tf import files
from fisher_da_tf.backbones import support
from fisher_da_tf.backbones.backbone import Backbone
from fisher_da_tf.backbones.preprocessing import CROP, IMAGENET, Preprocessing
from fisher_da_tf.backbones.towers import Tower
from fisher_da_tf.core import workarounds
from fisher_da_tf.core.pooling import ClassToken, CubicMeanPooling
from fisher_da_tf.core.views import size_before_crop
from fisher_da_tf.errors import UserError


@dataclasses.dataclass(frozen=True)
class Pretrained:
    """A loaded KerasHub network, and the options that it is used with.

    Attributes:
        name: Where it came from.
        network: KerasHub's backbone.
        preprocessing: What its files say about its input, if anything.
        pooling: How a feature map becomes a vector: `"average"` or `"cubic"`.
        last_blocks: How many of a transformer's blocks its last stage holds.
    """

    name: str
    network: keras.Model
    preprocessing: Preprocessing | None
    pooling: str
    last_blocks: int


def to_backbone(pretrained: Pretrained) -> Backbone:
    """Splits a KerasHub network into stages. One of an unknown family stays in one piece."""
    from keras_hub import models

    network = pretrained.network
    if isinstance(network, models.ResNetBackbone):
        return _resnet(pretrained)
    if isinstance(network, models.DINOV2Backbone):
        return _dinov2(pretrained)
    if isinstance(network, models.ViTBackbone) and network.use_class_token:
        return _image_backbone(pretrained, [network, ClassToken()])
    if len(network.inputs) != 1 or len(network.inputs[0].shape) != 4:
        raise support.refusal(pretrained.name, "does not take images alone")
    if not isinstance(network.output, keras.KerasTensor):  # HGNetV2 names its stages' outputs.
        widest = max(network.outputs, key=lambda output: output.shape[-1])
        network = keras.Model(network.input, widest)
    return _image_backbone(pretrained, [network, *_pooling_stages(network, pretrained.pooling)])


def tower(name: str, network: Tower, preprocessing: Preprocessing, last_blocks: int) -> Backbone:
    """Splits a vision transformer that `towers` has read into stages."""
    scale = preprocessing.scale.tolist()
    offset = preprocessing.offset.tolist()
    stem = [keras.layers.Rescaling(scale, offset), network.embedding]
    crop = network.architecture.image_size
    return Backbone(
        identity=repr((name, scale, offset, dataclasses.astuple(network.architecture))),
        stages=[*stem, *network.blocks, *network.pooling],
        input_shape=(crop, crop, 3),
        size=preprocessing.with_crop(crop).size,
        resizing=preprocessing.resizing,
        last_stage=len(stem) + max(0, len(network.blocks) - last_blocks),
        prefers_xla=True,
    )


def keras_file(
    path: Path, model: keras.Model, pooling: str, source_vectors: np.ndarray | None
) -> Backbone:
    """Wraps the model of a `.keras` file, which takes vectors or scales its own pixels."""
    if len(model.inputs) != 1 or len(model.outputs) != 1:
        raise UserError(f"--backbone={path} must have one input and one output.")
    for layer in workarounds.all_layers(model):
        layer.trainable = True  # However it was saved, the caller decides what is frozen.
    shape = tuple(model.inputs[0].shape[1:])
    stages = [model, *_pooling_stages(model, pooling)]

    if source_vectors is None:
        if len(shape) == 3 and shape[0] == shape[1] and shape[2] == 3:
            crop = shape[0] or CROP
            return Backbone(files.digest(path), stages, (crop, crop, 3), size_before_crop(crop))
        wanted = "square RGB images"
    else:
        if shape == source_vectors.shape[1:]:
            return Backbone(files.digest(path), stages, shape)
        wanted = f"{source_vectors.shape[1]} numbers"
    raise UserError(f"--backbone={path} takes inputs of shape {shape}, but must take {wanted}.")


def _resnet(pretrained: Pretrained) -> Backbone:
    network = pretrained.network
    pooling = _pooling_stages(network, pretrained.pooling)
    cut = list(network.pyramid_outputs.values())[-2]
    early_stacks = keras.Model(network.input, cut)
    last_stack = keras.Model(cut, network.output)
    return _image_backbone(pretrained, [early_stacks, last_stack, *pooling], last_stack)


def _dinov2(pretrained: Pretrained) -> Backbone:
    network = pretrained.network
    # Saving rebuilds this weight from a larger one, so what it learnt would be lost.
    network.embeddings.interpolated_position_embeddings.trainable = False
    blocks = network.encoder.layers
    stages = [network.embeddings, *blocks, ClassToken(), network.layernorm]
    last_stage = blocks[max(0, len(blocks) - pretrained.last_blocks)]
    own = pretrained.preprocessing or IMAGENET  # Some presets do not say what it was trained on.
    if np.allclose(own.scale, IMAGENET.scale, rtol=1e-12, atol=0):
        own = own._replace(scale=IMAGENET.scale)  # Stored identities hold its last digit.
    pretrained = dataclasses.replace(pretrained, preprocessing=own)
    return _image_backbone(pretrained, stages, last_stage, prefers_xla=True)


def _image_backbone(
    pretrained: Pretrained,
    stages: Sequence[keras.layers.Layer],
    last_stage: keras.layers.Layer | None = None,
    prefers_xla: bool = False,
) -> Backbone:
    """Puts the scaling before `stages`. `finetune="last_stage"` trains from `last_stage` on."""
    preprocessing = pretrained.preprocessing
    if preprocessing is None:
        raise support.lacks_preprocessing(pretrained.name)
    scale = preprocessing.scale.tolist()
    offset = preprocessing.offset.tolist()
    stages = [keras.layers.Rescaling(scale, offset), *stages]
    crop = pretrained.network.inputs[0].shape[1] or preprocessing.crop
    return Backbone(
        identity=repr((pretrained.name, scale, offset)),
        stages=stages,
        input_shape=(crop, crop, 3),
        size=preprocessing.with_crop(crop).size,
        resizing=preprocessing.resizing,
        last_stage=None if last_stage is None else stages.index(last_stage),
        prefers_xla=prefers_xla,
    )


def _pooling_stages(network: keras.Model, pooling: str) -> list[keras.layers.Layer]:
    """Returns the stage that turns the network's output into vectors, if it needs one."""
    rank = len(network.outputs[0].shape)
    if rank == 4 and pooling == "cubic":
        return [CubicMeanPooling()]
    if rank == 4:
        return [keras.layers.GlobalAveragePooling2D()]
    if rank == 3:
        return [keras.layers.GlobalAveragePooling1D()]
    return []
