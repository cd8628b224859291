"""How a pretrained network's input is resized, cropped and scaled, as its own files say."""

import json
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from fisher_da_tf.backbones import hub
from fisher_da_tf.core.views import SQUASHING, Resizing, size_before_crop

FILE = "preprocessor_config.json"
_PROCESSOR_FILE = "processor_config.json"  # From `transformers` 5 on, it holds the other's keys.
_PILLOW_FILTERS = {1: "lanczos3", 2: "bilinear", 3: "bicubic"}

CROP = 224  # The side of a crop, unless the network has one of its own.


class Preprocessing(NamedTuple):
    """An image is resized and cropped, and a network takes its `pixels * scale + offset`.

    Attributes:
        scale: One number, or one for each channel.
        offset: Likewise.
        size: The side that an image is resized to.
        crop: The side of its centre, which the network sees.
        resizing: How it is resized.
    """

    scale: np.ndarray
    offset: np.ndarray
    size: int = size_before_crop(CROP)
    crop: int = CROP
    resizing: Resizing = SQUASHING

    def with_crop(self, crop: int) -> "Preprocessing":
        """Returns this for a network of another size, which sees the same part of an image."""
        return self._replace(size=max(crop, crop * self.size // self.crop), crop=crop)


_IMAGENET_MEAN = np.array([0.485, 0.456, 0.406])
_IMAGENET_STD = np.array([0.229, 0.224, 0.225])
IMAGENET = Preprocessing(1 / (255 * _IMAGENET_STD), -_IMAGENET_MEAN / _IMAGENET_STD)


def read(handle: str, config: Mapping[str, Any]) -> Preprocessing | None:
    """Returns the preprocessing of the model with this `config.json`, if its files give one."""
    if "model_type" in config:
        return _from_transformers(handle)
    if "architecture" in config:
        return _from_timm(config.get("pretrained_cfg", config))
    return _from_keras_hub(handle)


def _from_transformers(handle: str) -> Preprocessing | None:
    """A missing key has the default of the image processors of ViT and SigLIP."""
    stored = _read_json(handle, FILE) or _read_json(handle, _PROCESSOR_FILE).get("image_processor")
    if not stored:
        return None
    config = {key: value for key, value in stored.items() if value is not None}

    factor = 1.0
    if config.get("do_rescale", True):
        factor = config.get("rescale_factor", 1 / 255)
    mean = 0.0
    deviation = 1.0
    if config.get("do_normalize", True):
        mean = config.get("image_mean", 0.5)
        deviation = config.get("image_std", 0.5)
    size = _side(config.get("size", CROP))
    crop = size
    if config.get("do_center_crop"):
        crop = _side(config.get("crop_size", size))
    sides = config.get("size")
    keeps_aspect = isinstance(sides, Mapping) and bool(sides.get("shortest_edge"))
    resizing = _resizing(keeps_aspect, _PILLOW_FILTERS.get(config.get("resample", 2)))
    return Preprocessing(*_scaling(factor, mean, deviation), size, crop, resizing)


def _from_timm(config: Mapping[str, Any]) -> Preprocessing | None:
    if not config.keys() >= {"mean", "std", "input_size"}:
        return None
    crop = min(config["input_size"][1:])
    size = int(crop / (config.get("crop_pct") or 0.875))
    resizing = _resizing(config.get("crop_mode") != "squash", config.get("interpolation"))
    return Preprocessing(*_scaling(1 / 255, config["mean"], config["std"]), size, crop, resizing)


def _from_keras_hub(handle: str) -> Preprocessing | None:
    import keras_hub  # It takes seconds to import.

    preset = hub.local_preset(handle, with_converter=True)
    try:
        converter = keras_hub.layers.ImageConverter.from_preset(preset)
    except (FileNotFoundError, ValueError):  # It has no converter, or its family has none.
        return None
    if converter is None:
        return None
    scale = np.array(1.0 if converter.scale is None else converter.scale)
    offset = np.array(0.0 if converter.offset is None else converter.offset)
    if converter.image_size is None:
        return Preprocessing(scale, offset)
    side = min(converter.image_size)
    resizing = _resizing(converter.crop_to_aspect_ratio, converter.interpolation)
    return Preprocessing(scale, offset, side, side, resizing)


def _resizing(keeps_aspect: bool, interpolation: str | None) -> Resizing:
    """Takes bilinear interpolation for any that cannot antialias, such as the nearest pixel."""
    is_known = interpolation in _PILLOW_FILTERS.values()
    return Resizing(keeps_aspect, interpolation if interpolation and is_known else "bilinear")


def _read_json(handle: str, name: str) -> dict[str, Any]:
    path = hub.local_file(handle, name)
    return json.loads(path.read_text("utf-8")) if path else {}


def _scaling(factor: float, mean: Any, deviation: Any) -> tuple[np.ndarray, np.ndarray]:
    """Returns the scale and the offset that give `(factor * pixels - mean) / deviation`."""
    mean = np.array(mean)
    deviation = np.array(deviation)
    has_rgb_shapes = mean.shape in ((), (3,)) and deviation.shape in ((), (3,))
    if not (has_rgb_shapes and np.all(deviation > 0)):
        raise ValueError("It needs a mean and a positive deviation for red, green and blue.")
    return np.asarray(factor / deviation), np.asarray(-mean / deviation)


def _side(size: int | Mapping[str, int | None]) -> int:
    """Reads a number, a height and a width, or a `shortest_edge`. Our views are square."""
    if isinstance(size, Mapping):
        return min(side for side in size.values() if side)
    return size
