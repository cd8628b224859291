"""Loads the `Backbone` that a name, a handle or a file stands for."""

import contextlib
import functools
import io
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import keras
import numpy as np

from fisher_da_tf.backbones import families, hub, preprocessing, scratch, support, towers
from fisher_da_tf.backbones.backbone import Backbone
from fisher_da_tf.backbones.presets import PRESETS
from fisher_da_tf.backbones.scratch import Features
from fisher_da_tf.core.checks import check_at_least
from fisher_da_tf.errors import UserError

_ADVICE = (
    f"Check the name ({', '.join(PRESETS)}, small_cnn, mlp, or a KerasHub preset) and the "
    "connection. To work offline, download the model's files elsewhere and give their "
    "folder: --backbone=path/to/folder."
)


class WeightsUnavailableError(UserError):
    """A pretrained backbone is not cached, and its hub is out of reach or has no such model."""


def load_backbone(
    name: str,
    pooling: str = "average",
    source_vectors: np.ndarray | None = None,
    last_blocks: int = 1,
    features: Features | None = None,
) -> Backbone:
    """Loads or builds a backbone.

    Args:
        name: `small_cnn`, `mlp`, a key of `PRESETS`, a KerasHub preset, a model's folder, a handle
            `hf://owner/name[@revision]`, or a `.keras` file that takes vectors or pixels from 0
            to 255.
        pooling: How a pretrained feature map becomes a vector: `"average"` or `"cubic"`.
        source_vectors: [N, D], if the data are vectors. `mlp` standardises by them.
        last_blocks: How many of a transformer's blocks its last stage holds, at most all.
        features: How those vectors were prepared, if they were.

    Raises:
        WeightsUnavailableError: If its files cannot be downloaded.
        UserError: If it cannot be loaded for another reason, or does not fit the data.
    """
    check_at_least(1, last_blocks=last_blocks)
    if name.endswith(".keras"):
        path = Path(name).expanduser()
        return families.keras_file(path, _load_file(path), pooling, source_vectors)
    if source_vectors is not None:
        if name != "mlp":
            raise UserError(f"The data are a table, but {name} takes images. Use --backbone=mlp.")
        return scratch.mlp(source_vectors, features)
    if name == "mlp":
        raise UserError("The data are images, but mlp takes vectors. Use --backbone=resnet50.")
    if name == "small_cnn":
        return scratch.small_cnn()
    handle = PRESETS.get(name) or os.path.expanduser(name)  # noqa: PTH111 (`Path` drops a slash.)
    return _load_pretrained(handle, pooling, last_blocks)


def _load_pretrained(handle: str, pooling: str, last_blocks: int) -> Backbone:
    with _loading(handle):
        config = hub.read_config(handle) or {}
        kind = support.unsupported_kind(config)
    if kind:
        raise support.refusal(handle, f"is of the family {kind}")
    if config.get("model_type") in towers.READERS:
        return _load_tower(handle, config, last_blocks)
    pretrained = families.Pretrained(
        name=_stable_name(handle),
        network=_load_network(handle),
        read_scaling=functools.partial(_read_scaling, handle),
        pooling=pooling,
        last_blocks=last_blocks,
    )
    return families.to_backbone(pretrained)


def _stable_name(handle: str) -> str:
    """Returns a model's name in `Backbone.identity`: its handle, less the revision of a preset.

    Stored runs name a preset without one. Fingerprints hash the weights too, so cached features
    of other weights are never used.
    """
    if handle in PRESETS.values():
        return handle.partition("@")[0]
    return handle


def _load_file(path: Path) -> keras.Model:
    try:
        model = keras.saving.load_model(path, compile=False, safe_mode=True)
        if not (model.inputs and model.outputs):
            raise ValueError("It has no inputs or no outputs.")
    except Exception as error:
        raise UserError(
            f"--backbone={path} could not be loaded as a built Keras model: {_one_line(error)}"
        ) from error
    return model


def _load_tower(handle: str, config: Mapping[str, Any], last_blocks: int) -> Backbone:
    with _loading(handle):
        folder = Path(hub.local_preset(handle, with_converter=True))
        tower = towers.READERS[config["model_type"]](folder, config)
    advice = f"Put its {preprocessing.FILE} in one folder with its other files, and give that."
    with _explained(handle, f"--backbone={handle} does not say how to scale pixels", advice):
        pixel_format = preprocessing.read(folder)
    return families.tower(_stable_name(handle), tower, pixel_format, last_blocks)


def _load_network(handle: str) -> keras.Model:
    """Loads a preset at 224 pixels, or at its own size if its weights fit no other."""
    import keras_hub  # It takes seconds to import, and only pretrained backbones need it.

    # KerasHub prints a line for each weight of some families.
    with _loading(handle), contextlib.redirect_stdout(io.StringIO()):
        preset = hub.local_preset(handle)
        image_shape = (families.CROP, families.CROP, 3)
        try:
            return keras_hub.models.Backbone.from_preset(preset, image_shape=image_shape)
        except (TypeError, ValueError):
            return keras_hub.models.Backbone.from_preset(preset)


def _read_scaling(handle: str) -> preprocessing.Scaling:
    import keras_hub

    advice = "Save its image converter to the same preset, or give a .keras file."
    with _explained(handle, f"--backbone={handle} does not say how to scale pixels", advice):
        preset = hub.local_preset(handle, with_converter=True)
        converter = keras_hub.layers.ImageConverter.from_preset(preset)
        if converter is None:
            raise ValueError("KerasHub finds no image converter in it.")
    scale = 1.0 if converter.scale is None else converter.scale
    offset = 0.0 if converter.offset is None else converter.offset
    return preprocessing.Scaling(np.array(scale), np.array(offset))


def _loading(handle: str) -> contextlib.AbstractContextManager[None]:
    return _explained(handle, f"Could not load the backbone {handle}", _ADVICE)


@contextlib.contextmanager
def _explained(handle: str, problem: str, advice: str) -> Iterator[None]:
    """Turns whatever the libraries raise into a message, and tells a failed download apart."""
    try:
        yield
    except Exception as error:
        if _is_failed_download(error):
            raise WeightsUnavailableError(
                f"Could not download the backbone {handle}: {_one_line(error)}\n{_ADVICE}"
            ) from error
        raise UserError(f"{problem}: {_one_line(error)}\n{advice}") from error


def _is_failed_download(error: BaseException | None) -> bool:
    import requests  # KerasHub's own presets come from Kaggle, whose client uses it.

    if isinstance(error, ConnectionError):
        return True
    while error is not None:
        if isinstance(error, requests.RequestException):
            return True
        error = error.__context__
    return False


def _one_line(error: Exception) -> str:
    return " ".join(str(error).split())[:300]
