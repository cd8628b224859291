"""Pictures as data URLs, which keep the page in one file."""

import base64
import functools
import io
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
from PIL import Image

LONGEST_SIDE = 320


class Shown(NamedTuple):
    """An example, with the URL of its picture, or else its cells."""

    name: str
    url: str | None
    cells: Mapping[str, str]


def picture_urls(load: Callable[[int], np.ndarray] | None) -> Callable[[int], str | None]:
    """Returns a function that gives the URL of `load(index)`, if there is a picture to read."""

    @functools.cache
    def url(index: int) -> str | None:
        if load is None or index < 0:
            return None
        try:
            return picture_url(load(index))
        except (OSError, ValueError):  # A file that went missing must not cost a run its report.
            return None

    return url


def picture_url(pixels: np.ndarray, side: int = LONGEST_SIDE) -> str:
    """Returns the URL of a uint8 picture [H, W, 3], shrunk to at most `side` pixels each way."""
    image = Image.fromarray(pixels)
    # Compression would smear a tiny picture, which is shown much enlarged.
    quality = 70 if max(image.size) > min(side, 100) else 95
    image.thumbnail((side, side), reducing_gap=1)
    encoded = io.BytesIO()
    image.save(encoded, "JPEG", quality=quality, optimize=True)
    return "data:image/jpeg;base64," + base64.b64encode(encoded.getvalue()).decode()
