"""Loads the `Backbone` that a name, a handle or a file stands for."""

import contextlib
import dataclasses
import io
import os
from collections.abc import Iterator, Mapping, Sequence
from http import HTTPStatus
from pathlib import Path
from typing import Any

import keras
import numpy as np
from huggingface_hub.errors import HfHubHTTPError

from fisher_da_tf.backbones import (
    families,
    hub,
    preprocessing,
    scratch,
    support,
    text_tower,
    towers,
)
from fisher_da_tf.backbones.backbone import Backbone
from fisher_da_tf.backbones.preprocessing import CROP, IMAGENET, Preprocessing
from fisher_da_tf.backbones.presets import PRESETS, SIDES
from fisher_da_tf.backbones.scratch import Features
from fisher_da_tf.core.checks import check_at_least
from fisher_da_tf.core.views import SQUASHING
from fisher_da_tf.errors import UserError

_OFFLINE_ADVICE = (
    "To work offline, download the model's files elsewhere and give their folder: "
    "--backbone=path/to/folder."
)
_ADVICE = (
    f"Check the name ({', '.join(PRESETS)}, small_cnn, mlp, or a KerasHub preset) and the "
    f"connection. {_OFFLINE_ADVICE}"
)
_REFUSALS = {
    # The Hub does not tell a stranger whether a model is private or absent.
    HTTPStatus.UNAUTHORIZED: (
        "Check the name. If the model is private or gated, set HF_TOKEN to a valid token from "
        "huggingface.co/settings/tokens."
    ),
    HTTPStatus.FORBIDDEN: (
        "If the model is gated, accept its terms on its page, and set HF_TOKEN to a token that "
        "may read it. A proxy or a mirror can also refuse."
    ),
}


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
        raise UserError("The data are images, but mlp takes vectors. Leave out --backbone.")
    if name == "small_cnn":
        return scratch.small_cnn()
    return _load_pretrained(handle_of(name), pooling, last_blocks, SIDES.get(name))


def handle_of(name: str) -> str:
    """Returns the handle of a key of `PRESETS`, and any other name with its `~` expanded."""
    return PRESETS.get(name) or os.path.expanduser(name)  # noqa: PTH111 (`Path` drops a slash.)


def _load_pretrained(handle: str, pooling: str, last_blocks: int, side: int | None) -> Backbone:
    with explaining_failures(handle):
        config = hub.read_config(handle) or {}
        kind = support.unsupported_kind(config)
    if kind:
        raise support.refusal(handle, f"is of the family {kind}")
    if config.get("model_type") in towers.READERS:
        return _load_tower(handle, config, last_blocks, side)
    pixel_format = _read_preprocessing(handle, config)
    pretrained = families.Pretrained(
        name=_stable_name(handle),
        network=_load_network(handle, pixel_format.crop if pixel_format else CROP),
        preprocessing=pixel_format,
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


def _load_tower(
    handle: str, config: Mapping[str, Any], last_blocks: int, side: int | None
) -> Backbone:
    pixel_format = _read_preprocessing(handle, config)
    if pixel_format is None:
        raise support.lacks_preprocessing(handle)
    with explaining_failures(handle):
        tower = towers.READERS[config["model_type"]](handle, config)
    if side:
        tower = tower.at_side(side)
    backbone = families.tower(_stable_name(handle), tower, pixel_format, last_blocks)
    if not text_tower.is_present(config):
        return backbone

    def text_encoder(texts: Sequence[str], precision: str) -> np.ndarray:
        with explaining_failures(handle):
            return text_tower.embed_texts(handle, config, texts, precision)

    return dataclasses.replace(backbone, text_encoder=text_encoder)


def _load_network(handle: str, crop: int) -> keras.Model:
    """Loads a preset for crops of this side, or at its own size if its weights fit no other."""
    import keras_hub  # It takes seconds to import, and only pretrained backbones need it.

    # KerasHub prints a line for each weight of some families.
    with explaining_failures(handle), contextlib.redirect_stdout(io.StringIO()):
        preset = hub.local_preset(handle)
        image_shape = (crop, crop, 3)
        try:
            return keras_hub.models.Backbone.from_preset(preset, image_shape=image_shape)
        except (TypeError, ValueError):
            return keras_hub.models.Backbone.from_preset(preset)


def _read_preprocessing(handle: str, config: Mapping[str, Any]) -> Preprocessing | None:
    is_preset = handle in PRESETS.values()
    if is_preset and config.get("model_type") == "dinov2":
        return IMAGENET  # Its file says so too, and a cache need not hold that.
    problem = f"--backbone={handle} does not say how to scale pixels"
    with _explained(handle, problem, "Correct that in a copy of its folder, and give the copy."):
        found = preprocessing.read(handle, config)
    if not (found and is_preset):
        return found
    # A short name stands for the same vectors in every release.
    if "architecture" in config:
        found = found._replace(size=IMAGENET.size, crop=IMAGENET.crop)
    return found._replace(resizing=SQUASHING)


def explaining_failures(handle: str) -> contextlib.AbstractContextManager[None]:
    """Turns a failure to read a model's files into a `UserError` that says what to do."""
    return _explained(handle, f"Could not load the backbone {handle}", _ADVICE)


@contextlib.contextmanager
def _explained(handle: str, problem: str, advice: str) -> Iterator[None]:
    """Turns whatever the libraries raise into a message, and tells a failed download apart."""
    try:
        yield
    except Exception as error:
        if _is_failed_download(error):
            _check_not_refused(handle, error)
            raise WeightsUnavailableError(
                f"Could not download the backbone {handle}: {_one_line(error)}\n{_ADVICE}"
            ) from error
        raise UserError(f"{problem}: {_one_line(error)}\n{advice}") from error


def _is_failed_download(error: Exception) -> bool:
    import requests  # KerasHub's own presets come from Kaggle, whose client uses it.

    if isinstance(error, ConnectionError):
        return True
    return any(isinstance(cause, requests.RequestException) for cause in _causes(error))


def _check_not_refused(handle: str, error: Exception) -> None:
    for cause in _causes(error):
        if isinstance(cause, HfHubHTTPError) and cause.response.status_code in _REFUSALS:
            status = HTTPStatus(cause.response.status_code)
            raise WeightsUnavailableError(
                f"Could not download the backbone {handle}: the Hub answered {status.value} "
                f"{status.phrase}.\n{_REFUSALS[status]} {_OFFLINE_ADVICE}"
            ) from error


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__ or error.__context__


def _one_line(error: Exception) -> str:
    return " ".join(str(error).split())[:300]
