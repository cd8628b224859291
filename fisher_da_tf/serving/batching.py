"""From whatever a caller has to batches that a signature takes, in bounded memory."""

import io
import itertools
import os
import warnings
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from fisher_da_tf.data.domain import Domain
from fisher_da_tf.data.images.converting import as_rgb, decodable, open_image
from fisher_da_tf.data.images.image_files import check_content
from fisher_da_tf.data.readers.arrays import array_domain, as_images
from fisher_da_tf.data.readers.options import Reading
from fisher_da_tf.data.readers.reading import read_domain
from fisher_da_tf.errors import UserError

_IMAGES_AT_ONCE, _VECTORS_AT_ONCE = 16, 1024
_PIXELS_AT_ONCE = 50_000_000  # A larger image runs alone.
_NAME = "`examples`"


def as_domain(examples: Any, reading: Reading) -> Domain | None:
    """Returns the examples as `train` would read them, unless they are single images."""
    if isinstance(examples, str | os.PathLike):
        return read_domain(os.fspath(examples), reading)[0]
    if reading.expects_images:
        return _pixels(examples) if _is_array(examples) and np.ndim(examples) > 1 else None
    from fisher_da_tf.data.readers import features, frames

    if isinstance(examples, bytes | Image.Image):
        raise UserError(f"{_NAME} is an image, but the model takes vectors.")
    if isinstance(examples, Iterator):
        examples = list(examples)
    if isinstance(examples, list) and examples and isinstance(examples[0], Mapping):
        examples = {key: [row.get(key) for row in examples] for key in examples[0]}
    if frames.is_frame(examples) or isinstance(examples, Mapping):
        return features.read_features(frames.frame_grid(_NAME, examples), reading)[0]
    try:
        vectors = np.atleast_2d(np.asarray(examples, "float64"))
    except (TypeError, ValueError) as error:
        raise UserError(f"The model takes rows of numbers, or a data frame: {error}") from error
    return array_domain(_NAME, vectors, reading.columns)


def domain_batches(domain: Domain) -> Iterator[tuple[str, np.ndarray]]:
    """Yields the name of a signature, and a batch for it."""
    if domain.paths is not None:
        yield from _file_batches(path.read_bytes() for path in domain.paths)
        return
    assert domain.array is not None
    name, size = "serving_default", _VECTORS_AT_ONCE
    if not domain.is_vectors:
        name = "from_pixels"
        size = min(_IMAGES_AT_ONCE, 3 * _PIXELS_AT_ONCE // domain.array[0].size + 1)
    for start in range(0, len(domain), size):
        yield name, domain.array[start : start + size]


def image_batches(images: Any) -> Iterator[tuple[str, np.ndarray]]:
    """Does the same for one image, or for any iterable of images of any kinds and sizes."""
    if isinstance(images, Mapping) or hasattr(images, "columns"):
        raise UserError(f"{_NAME} is a table, but the model takes images. Give a column of paths.")
    is_one = isinstance(images, bytes | bytearray | memoryview) or hasattr(images, "read")
    each = [images] if is_one or not isinstance(images, Iterable) else images
    return _file_batches(map(_encoded, each, (f"Example {at}" for at in itertools.count())))


def _encoded(image: Any, place: str) -> bytes:
    if isinstance(image, str | os.PathLike):
        place = os.fspath(image)
        if not (path := Path(place).expanduser()).is_file():
            raise UserError(f"{place} is not a file. Give image files, or one folder by itself.")
        image = path.read_bytes()
    elif hasattr(image, "read"):
        image = image.read()
    if isinstance(image, bytes | bytearray | memoryview):
        check_content(content := bytes(image), place)
        return content
    if not isinstance(image, Image.Image):
        if not (_is_array(image) and np.ndim(image) in (2, 3)):
            raise UserError(
                f"{place} is no image. Give paths, bytes, PIL images, or arrays such as [H, W, 3]."
            )
        image = Image.fromarray(as_images(place, np.asarray(image)[None])[0])
    as_rgb(image).save(file := io.BytesIO(), "BMP")
    return file.getvalue()


def _file_batches(contents: Iterable[bytes]) -> Iterator[tuple[str, np.ndarray]]:
    batch: list[bytes] = []
    total = 0
    for content in map(decodable, contents):
        pixels = _pixel_count(content)
        if batch and (len(batch) == _IMAGES_AT_ONCE or total + pixels > _PIXELS_AT_ONCE):
            yield "serving_default", np.array(batch, object)
            batch, total = [], 0
        batch.append(content)
        total += pixels
    if batch:
        yield "serving_default", np.array(batch, object)


def _pixel_count(content: bytes) -> int:
    if not content:  # It could not be converted, and the decoder will say so.
        return 0
    with warnings.catch_warnings(action="ignore"):
        image = open_image(io.BytesIO(content))
    return image.width * image.height


def _pixels(examples: Any) -> Domain:
    """Reads an array as `train` does, or as one image if it is [H, W] or [H, W, C]."""
    array = np.asarray(examples)
    is_one = array.ndim == 2 or (array.ndim == 3 and array.shape[-1] in (1, 3, 4))
    return array_domain(_NAME, array[None] if is_one else array, None)


def _is_array(value: Any) -> bool:
    return hasattr(value, "__array__") and not hasattr(value, "columns")
