"""What a pretrained network wants done to an image first."""

import json
from pathlib import Path
from typing import NamedTuple

import numpy as np

FILE = "preprocessor_config.json"


class Scaling(NamedTuple):
    """A network takes `pixels * scale + offset`. Each is one number, or one for each channel."""

    scale: np.ndarray
    offset: np.ndarray


class Preprocessing(NamedTuple):
    """How pixels are scaled, and whether the network sees a centre crop or the whole image."""

    scaling: Scaling
    crops: bool


def read(folder: Path) -> Preprocessing:
    """Reads the file that `transformers` writes. What it omits is as for ViT and SigLIP there."""
    given = json.loads((folder / FILE).read_text("utf-8"))
    keys = {key: value for key, value in given.items() if value is not None}
    factor = keys.get("rescale_factor", 1 / 255) if keys.get("do_rescale", True) else 1.0
    mean, deviation = np.array(keys.get("image_mean", 0.5)), np.array(keys.get("image_std", 0.5))
    if not keys.get("do_normalize", True):
        mean, deviation = np.array(0.0), np.array(1.0)
    if not ({mean.shape, deviation.shape} <= {(), (3,)} and (deviation > 0).all()):
        raise ValueError("It needs a mean and a positive deviation for red, green and blue.")
    scaling = Scaling(np.asarray(factor / deviation), np.asarray(-mean / deviation))
    return Preprocessing(scaling, keys.get("do_center_crop", False))
