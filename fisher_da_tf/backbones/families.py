"""One adapter for each family of networks, which lays a network out as a `Backbone`'s stages.

A new family of KerasHub is one function here, under `@_adapts`, and a row in `presets` if it is to
have a short name. One that KerasHub cannot convert is a reader in `towers`.
"""

import dataclasses
from collections.abc import Callable, Sequence
from pathlib import Path

import keras
import numpy as np

from fisher_da_tf import files
from fisher_da_tf.backbones import support
from fisher_da_tf.backbones.backbone import Backbone
from fisher_da_tf.backbones.preprocessing import Preprocessing, Scaling
from fisher_da_tf.backbones.towers import Tower
from fisher_da_tf.core import workarounds
from fisher_da_tf.core.pooling import ClassToken, CubicMeanPooling
from fisher_da_tf.errors import UserError

CROP = 224  # The side of a view, unless the network has one of its own.

_MEAN, _DEVIATION = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])
_IMAGENET = Scaling(1 / (255 * _DEVIATION), -_MEAN / _DEVIATION)


@dataclasses.dataclass(frozen=True)
class Pretrained:
    """A loaded KerasHub network, and what is asked of it.

    Attributes:
        handle: Where it came from.
        network: KerasHub's backbone.
        read_scaling: Reads the preset's image converter, which not every preset has.
        pooling: How a feature map becomes a vector: `"average"` or `"cubic"`.
        last_blocks: How many of a transformer's blocks its last stage holds.
    """

    handle: str
    network: keras.Model
    read_scaling: Callable[[], Scaling]
    pooling: str
    last_blocks: int


Adapter = Callable[[Pretrained], Backbone]
_ADAPTERS: dict[str, Adapter] = {}


def adapt(pretrained: Pretrained) -> Backbone:
    """Lays out a KerasHub network by its family's adapter, or whole if its family has none."""
    import keras_hub

    for class_name, adapter in _ADAPTERS.items():
        if isinstance(pretrained.network, getattr(keras_hub.models, class_name)):
            return adapter(pretrained)
    return _any_image_model(pretrained)


def _adapts(class_name: str) -> Callable[[Adapter], Adapter]:
    """Makes a function the adapter for a class of `keras_hub.models`."""
    return lambda adapter: _ADAPTERS.setdefault(class_name, adapter)


@_adapts("ResNetBackbone")
def _resnet(pretrained: Pretrained) -> Backbone:
    network = pretrained.network
    pooling, scaling = _pooling(network, pretrained.pooling), pretrained.read_scaling()
    cut = list(network.pyramid_outputs.values())[-2]
    early, last = keras.Model(network.input, cut), keras.Model(cut, network.output)
    return _image_backbone(pretrained, scaling, [early, last, *pooling], last_stage=last)


@_adapts("DINOV2Backbone")
def _dinov2(pretrained: Pretrained) -> Backbone:
    network = pretrained.network
    # Saving rebuilds this weight from a larger one, so training it would not survive.
    network.embeddings.interpolated_position_embeddings.trainable = False
    blocks = network.encoder.layers
    stages = [network.embeddings, *blocks, ClassToken(), network.layernorm]
    last_stage = blocks[max(0, len(blocks) - pretrained.last_blocks)]
    # Its presets have no image converter. It was trained with ImageNet's statistics.
    return _image_backbone(pretrained, _IMAGENET, stages, last_stage, prefers_xla=True)


@_adapts("ViTBackbone")
def _vit(pretrained: Pretrained) -> Backbone:
    if not pretrained.network.use_class_token:
        return _any_image_model(pretrained)
    scaling = pretrained.read_scaling()
    return _image_backbone(pretrained, scaling, [pretrained.network, ClassToken()])


def _any_image_model(pretrained: Pretrained) -> Backbone:
    network = pretrained.network
    if len(network.inputs) != 1 or len(network.inputs[0].shape) != 4:
        raise support.refusal(pretrained.handle, "does not take images alone")
    stages = [network, *_pooling(network, pretrained.pooling)]
    return _image_backbone(pretrained, pretrained.read_scaling(), stages)


def tower(handle: str, network: Tower, preprocessing: Preprocessing, last_blocks: int) -> Backbone:
    """Lays out a transformer that `towers` has read. It sees whole images unless it asks not to."""
    scale, offset = (numbers.tolist() for numbers in preprocessing.scaling)
    first = [keras.layers.Rescaling(scale, offset), network.embedding]
    side = network.architecture.image_size
    return Backbone(
        repr((handle, scale, offset, dataclasses.astuple(network.architecture))),
        [*first, *network.blocks, *network.pooling],
        (side, side, 3),
        size=side * 8 // 7 if preprocessing.crops else side,
        last_stage=len(first) + max(0, len(network.blocks) - last_blocks),
        prefers_xla=True,
    )


def keras_file(
    path: Path, model: keras.Model, pooling: str, source_vectors: np.ndarray | None
) -> Backbone:
    """Lays out the model of a `.keras` file, which takes vectors or scales its own pixels."""
    if (len(model.inputs), len(model.outputs)) != (1, 1):
        raise UserError(f"--backbone={path} must have one input and one output.")
    for layer in workarounds.all_layers(model):
        layer.trainable = True  # However it was saved, the caller decides what is frozen.
    identity, shape = files.digest(path), tuple(model.inputs[0].shape[1:])
    stages = [model, *_pooling(model, pooling)]
    if source_vectors is not None and shape == source_vectors.shape[1:]:
        return Backbone(identity, stages, shape)
    if source_vectors is None and len(shape) == 3 and shape[0] == shape[1] and shape[2] == 3:
        return Backbone(identity, stages, *_view_shape_and_size(model))
    wanted = "square RGB images" if source_vectors is None else f"{source_vectors.shape[1]} numbers"
    raise UserError(f"--backbone={path} takes inputs of shape {shape}, but must take {wanted}.")


def _image_backbone(
    pretrained: Pretrained,
    scaling: Scaling,
    stages: Sequence[keras.layers.Layer],
    last_stage: keras.layers.Layer | None = None,
    prefers_xla: bool = False,
) -> Backbone:
    """Puts the scaling before `stages`. `last_stage` is the one where the last stage starts."""
    scale, offset = scaling.scale.tolist(), scaling.offset.tolist()
    stages = [keras.layers.Rescaling(scale, offset), *stages]
    return Backbone(
        repr((pretrained.handle, scale, offset)),
        stages,
        *_view_shape_and_size(pretrained.network),
        last_stage=None if last_stage is None else stages.index(last_stage),
        prefers_xla=prefers_xla,
    )


def _view_shape_and_size(network: keras.Model) -> tuple[tuple[int, int, int], int]:
    """Returns the shape of a view, and the side of the image that it is cut from."""
    crop = network.inputs[0].shape[1] or CROP
    return (crop, crop, 3), crop * 8 // 7


def _pooling(network: keras.Model, pooling: str) -> list[keras.layers.Layer]:
    """Returns the stages, one or none, that turn the network's output into vectors."""
    rank = len(network.outputs[0].shape)
    if rank == 4:
        return [CubicMeanPooling() if pooling == "cubic" else keras.layers.GlobalAveragePooling2D()]
    return [keras.layers.GlobalAveragePooling1D()] if rank == 3 else []
