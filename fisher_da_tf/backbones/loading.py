"""From a name, a handle or a file to a `Backbone`."""

import os
import re
from pathlib import Path
from typing import Any

import keras
import numpy as np

from fisher_da_tf import files
from fisher_da_tf.backbones import scratch
from fisher_da_tf.backbones.backbone import Backbone
from fisher_da_tf.core.pooling import ClassToken, CubicMeanPooling
from fisher_da_tf.errors import UserError

HANDLES = {
    "resnet18": "hf://timm/resnet18.a1_in1k",
    "resnet50": "hf://timm/resnet50.a1_in1k",
    "dinov2_small": "hf://facebook/dinov2-small",
    "dinov2_base": "hf://facebook/dinov2-base",
}
_CROP = 224
_IMAGENET_MEAN = np.array([0.485, 0.456, 0.406])
_IMAGENET_DEVIATION = np.array([0.229, 0.224, 0.225])


def load_backbone(
    name: str,
    pooling: str = "average",
    source_vectors: np.ndarray | None = None,
    last_blocks: int = 1,
) -> Backbone:
    """Loads or builds a backbone.

    Args:
        name: `small_cnn`, `mlp`, a key of `HANDLES`, a KerasHub preset, handle or folder, or a
            `.keras` file that takes pixels from 0 to 255 or vectors.
        pooling: How a pretrained feature map becomes a vector: `"average"` or `"cubic"`.
        source_vectors: [N, D], if the data are vectors. `mlp` standardises by them.
        last_blocks: How many of a transformer's blocks its last stage holds, at most all.
    """
    if name.endswith(".keras"):
        return _from_file(Path(name).expanduser(), pooling, source_vectors)
    if source_vectors is not None:
        if name != "mlp":
            raise UserError(f"The data are vectors, but {name} takes images. Use --backbone=mlp.")
        return scratch.mlp(source_vectors)
    if name == "mlp":
        raise UserError("The data are images, but mlp takes vectors. Use --backbone=resnet50.")
    if name == "small_cnn":
        return scratch.small_cnn()
    handle = HANDLES.get(name) or os.path.expanduser(name)  # noqa: PTH111
    return _from_hub(handle, pooling, last_blocks)


def _from_file(path: Path, pooling: str, source_vectors: np.ndarray | None) -> Backbone:
    try:
        model = keras.saving.load_model(path, compile=False, safe_mode=True)
        shape, output_shape = tuple(model.inputs[0].shape[1:]), model.outputs[0].shape
    except Exception as error:
        raise UserError(
            f"--backbone={path} could not be loaded as a built Keras model: {_gist(error)}"
        ) from error
    if (len(model.inputs), len(model.outputs)) != (1, 1):
        raise UserError(f"--backbone={path} must have one input and one output.")
    for layer in model._flatten_layers():
        layer.trainable = True  # However it was saved, the caller decides what is frozen.
    identity = files.digest(path)
    stages = [model, *_pooling(len(output_shape), pooling)]
    if source_vectors is not None and shape == source_vectors.shape[1:]:
        return Backbone(identity, stages, shape)
    if source_vectors is None and len(shape) == 3 and shape[0] == shape[1] and shape[2] == 3:
        crop = shape[0] or _CROP
        return Backbone(identity, stages, (crop, crop, 3), crop * 8 // 7)
    wanted = "square RGB images" if source_vectors is None else f"{source_vectors.shape[1]} numbers"
    raise UserError(f"--backbone={path} takes inputs of shape {shape}, but must take {wanted}.")


def _from_hub(handle: str, pooling: str, last_blocks: int) -> Backbone:
    import keras_hub  # It takes seconds to import, and only pretrained backbones need it.

    try:
        network = _load_network(keras_hub.models.Backbone, handle)
    except Exception as error:
        raise UserError(
            f"Could not load the backbone {handle}: {_gist(error)}\n"
            f"Check the name ({', '.join(HANDLES)}, small_cnn, mlp, or a KerasHub preset) and the "
            "connection. To work offline, download the model's files elsewhere and give their "
            "folder: --backbone=path/to/folder."
        ) from error
    shape = tuple(network.inputs[0].shape[1:])
    if len(network.inputs) != 1 or len(shape) != 3:
        raise UserError(f"--backbone={handle} does not take images alone. Choose an image model.")
    crop = shape[0] or _CROP
    scale, offset = 1 / (255 * _IMAGENET_DEVIATION), -_IMAGENET_MEAN / _IMAGENET_DEVIATION
    stages: list[keras.layers.Layer] = [network, *_pooling(len(network.outputs[0].shape), pooling)]
    last_stage = None
    is_dino = isinstance(network, keras_hub.models.DINOV2Backbone)
    if is_dino:  # Its presets have no image converter. It was trained with ImageNet's statistics.
        # Saving rebuilds this weight from a larger one, so training it would not survive.
        network.embeddings.interpolated_position_embeddings.trainable = False
        blocks = network.encoder.layers
        stages = [network.embeddings, *blocks, ClassToken(), network.layernorm]
        last_stage = 2 + max(0, len(blocks) - last_blocks)
    else:
        try:
            converter = keras_hub.layers.ImageConverter.from_preset(handle)
        except Exception as error:
            raise UserError(
                f"--backbone={handle} does not say how to scale pixels: {_gist(error)}\n"
                "Save its image converter to the same preset, or give a .keras file."
            ) from error
        scale = np.array(1.0 if converter.scale is None else converter.scale)
        offset = np.array(0.0 if converter.offset is None else converter.offset)
    if isinstance(network, keras_hub.models.ViTBackbone) and network.use_class_token:
        stages = [network, ClassToken()]
    if isinstance(network, keras_hub.models.ResNetBackbone):
        cut = list(network.pyramid_outputs.values())[-2]
        stages[:1] = keras.Model(network.input, cut), keras.Model(cut, network.output)
        last_stage = 2
    return Backbone(
        identity=repr((handle, scale.tolist(), offset.tolist())),
        stages=[keras.layers.Rescaling(scale.tolist(), offset.tolist()), *stages],
        input_shape=(crop, crop, 3),
        size=crop * 8 // 7,
        last_stage=last_stage,
        prefers_xla=is_dino,
    )


def _load_network(hub_backbone: Any, handle: str) -> keras.Model:
    """Loads a preset at 224 pixels, or at its own size if its weights fit no other."""
    try:
        return hub_backbone.from_preset(handle, image_shape=(_CROP, _CROP, 3))
    except (TypeError, ValueError):
        return hub_backbone.from_preset(handle)


def _pooling(rank: int, pooling: str) -> list[keras.layers.Layer]:
    if rank == 4:
        return [CubicMeanPooling() if pooling == "cubic" else keras.layers.GlobalAveragePooling2D()]
    return [keras.layers.GlobalAveragePooling1D()] if rank == 3 else []


def _gist(error: Exception) -> str:
    return re.sub(r"\s+", " ", str(error))[:300]
