"""How a pretrained network's input pixels are scaled and cropped."""

import json
from typing import NamedTuple

import numpy as np

from fisher_da_tf.backbones import hub

FILE = "preprocessor_config.json"


class Scaling(NamedTuple):
    """A network takes `pixels * scale + offset`. Each is one number, or one for each channel."""

    scale: np.ndarray
    offset: np.ndarray


class Preprocessing(NamedTuple):
    """How pixels are scaled, and whether the network sees a centre crop or the whole image."""

    scaling: Scaling
    crops: bool


def read(handle: str) -> Preprocessing:
    """Reads the file that `transformers` writes, with its defaults for ViT and SigLIP."""
    path = hub.local_file(handle, FILE)
    if path is None:
        raise ValueError(f"It has no {FILE}.")
    stored = json.loads(path.read_text("utf-8"))
    config = {key: value for key, value in stored.items() if value is not None}

    factor = 1.0
    if config.get("do_rescale", True):
        factor = config.get("rescale_factor", 1 / 255)
    mean = np.array(0.0)
    deviation = np.array(1.0)
    if config.get("do_normalize", True):
        mean = np.array(config.get("image_mean", 0.5))
        deviation = np.array(config.get("image_std", 0.5))

    has_rgb_shapes = mean.shape in ((), (3,)) and deviation.shape in ((), (3,))
    if not (has_rgb_shapes and np.all(deviation > 0)):
        raise ValueError("It needs a mean and a positive deviation for red, green and blue.")
    scaling = Scaling(np.asarray(factor / deviation), np.asarray(-mean / deviation))
    return Preprocessing(scaling, crops=config.get("do_center_crop", False))
