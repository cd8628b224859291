"""From whatever a caller has to batches that a signature takes, in bounded memory."""

import contextlib
import io
import logging
import os
import warnings
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from fisher_da_tf.data.domain import Domain
from fisher_da_tf.data.images.converting import decodable, is_deep, open_image, plain_file
from fisher_da_tf.data.images.image_files import check_content
from fisher_da_tf.data.images.windows import Window
from fisher_da_tf.data.readers.arrays import array_domain, as_images
from fisher_da_tf.data.readers.options import Reading
from fisher_da_tf.data.readers.reading import read_domain
from fisher_da_tf.errors import UserError
from fisher_da_tf.serving.about import About
from fisher_da_tf.serving.columns import as_records

_IMAGES_AT_ONCE = 16
_VECTORS_AT_ONCE = 1024
_PIXELS_AT_ONCE = 50_000_000  # A larger image runs alone.
_NAME = "`examples`"
_NO_WINDOW = (
    "Some pictures have more than 8 bits, and the model has no window for those, so they may be "
    "read too dark or too bright. Convert them to 8 bits, or train with them as --target."
)

logger = logging.getLogger(__name__)


def as_domain(examples: Any, reading: Reading) -> Domain | None:
    """Returns the examples as `train` would read them, unless they are single images."""
    if isinstance(examples, str | os.PathLike):
        return read_domain(os.fspath(examples), reading)[0]
    if not reading.expects_images:
        return _vectors(examples, reading)
    is_batch = _is_array(examples) and np.ndim(examples) > 2 and not _is_one_image(examples)
    return array_domain(_NAME, _as_pixels(examples, reading.window), None) if is_batch else None


def _as_pixels(images: Any, window: Window | None) -> np.ndarray:
    """Takes an array that is not uint8 for deep pictures, if the model has a window for those."""
    array = np.asarray(images)
    is_deep_array = array.dtype.kind in "uif" and array.dtype.itemsize > 1
    return window.apply(array) if window and is_deep_array else array


def _vectors(examples: Any, reading: Reading) -> Domain:
    from fisher_da_tf.data.readers import memory  # It needs pandas, which is slow to import.

    if isinstance(examples, bytes | Image.Image):
        raise UserError(f"{_NAME} is an image, but the model takes vectors.")
    examples = list(examples) if isinstance(examples, Iterator) else _by_name(examples, reading)
    if isinstance(examples, list | tuple):
        rows = [_by_name(row, reading) for row in examples]
        if rows and all(isinstance(row, Mapping) for row in rows):
            keys = dict.fromkeys(key for row in rows for key in row)
            examples = {key: [row.get(key) for row in rows] for key in keys}
    has_text = any(name in (reading.columns or ()) for name, _ in reading.column_types)
    if memory.is_table(examples) or isinstance(examples, Mapping):
        return memory.read_in_memory(_NAME, examples, reading)[0]
    if has_text:
        return memory.read_in_memory(_NAME, np.array(examples, object), reading)[0]
    try:
        vectors: np.ndarray = np.atleast_2d(np.ma.asarray(examples, "float64").filled(np.nan))
    except (TypeError, ValueError) as error:
        raise UserError(f"The model takes rows of numbers, or a data frame: {error}") from error
    return array_domain(_NAME, vectors, reading.columns)


def _by_name(row: Any, reading: Reading) -> Any:
    """Turns a named tuple, or a row of a data frame, into a dictionary."""
    if not reading.columns or hasattr(row, "columns"):
        return row
    if hasattr(row, "_asdict"):
        return row._asdict()
    is_named = hasattr(row, "to_dict") and all(isinstance(key, str) for key in row.to_dict())
    return row.to_dict() if is_named else row


def domain_batches(domain: Domain, about: About) -> Iterator[tuple[str, np.ndarray]]:
    """Yields the name of a signature, and a batch for it."""
    if domain.paths is not None:
        yield from _file_batches((path.read_bytes() for path in domain.paths), about.window)
        return
    assert domain.array is not None
    array = as_records(domain, about.used_columns) if about.encoding else domain.array
    name = "serving_default"
    size = _VECTORS_AT_ONCE
    if not domain.is_vectors:
        name = "from_pixels"
        size = min(_IMAGES_AT_ONCE, 3 * _PIXELS_AT_ONCE // domain.array[0].size + 1)
    for start in range(0, len(domain), size):
        yield name, array[start : start + size]


def image_batches(images: Any, window: Window | None = None) -> Iterator[tuple[str, np.ndarray]]:
    """Does the same for one image, or for any iterable of images of any kinds and sizes."""
    if isinstance(images, Mapping) or hasattr(images, "columns"):
        raise UserError(f"{_NAME} is a table, but the model takes images. Give a column of paths.")
    numbered = enumerate(_single_images(images))
    contents = (_encoded(image, f"Example {at}", window) for at, image in numbered)
    return _file_batches(contents, window)


def _single_images(images: Any) -> Iterator[Any]:
    """Undoes any batches, such as a dataset's."""
    if hasattr(images, "numpy"):
        images = images.numpy()  # A tensor, which may hold a file's bytes.
    is_file = isinstance(images, str | bytes | bytearray | memoryview) or hasattr(images, "read")
    is_one = is_file or not isinstance(images, Iterable) or _is_one_image(images)
    if is_one or isinstance(images, Mapping) or (_is_array(images) and not np.ndim(images)):
        yield images
    else:
        for part in images:
            yield from _single_images(part)


def _encoded(image: Any, place: str, window: Window | None) -> bytes:
    if isinstance(image, str | os.PathLike):
        place = os.fspath(image)
        path = Path(place).expanduser()
        if not path.is_file():
            raise UserError(f"{place} is not a file. Give image files, or one folder by itself.")
        image = path.read_bytes()
    elif hasattr(image, "read"):
        image = image.read()
    if isinstance(image, bytes | bytearray | memoryview):
        content = bytes(image)
        check_content(content, place)
        return content
    if not isinstance(image, Image.Image):
        if not _is_one_image(image):
            raise UserError(
                f"{place} is no image. Give paths, bytes, PIL images, or arrays such as [H, W, 3]."
            )
        array = _as_pixels(image, window)
        has_alpha = array.shape[2:] == (4,) and array.dtype == np.uint8
        image = Image.fromarray(array if has_alpha else as_images(place, array[None])[0])
    try:
        return plain_file(image, window)
    except Exception as error:  # Pillow reads a file only now, and raises many kinds.
        raise UserError(f"{place} cannot be read. Is its file damaged, or closed?") from error


def _file_batches(
    contents: Iterable[bytes], window: Window | None
) -> Iterator[tuple[str, np.ndarray]]:
    batch: list[bytes] = []
    total = 0
    has_warned = False
    for original in contents:
        if not (window or has_warned) and _is_deep_file(original):
            logger.warning(_NO_WINDOW)
            has_warned = True
        content = decodable(original, window)
        pixels = _pixel_count(content)
        if batch and (len(batch) == _IMAGES_AT_ONCE or total + pixels > _PIXELS_AT_ONCE):
            yield "serving_default", np.array(batch, object)
            batch = []
            total = 0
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


def _is_deep_file(content: bytes) -> bool:
    with warnings.catch_warnings(action="ignore"), contextlib.suppress(OSError, ValueError):
        return is_deep(open_image(io.BytesIO(content)))
    return False


def _is_one_image(value: Any) -> bool:
    """Whether it is an array [H, W], [H, W, C] or [C, H, W]. Others are batches."""
    shape: tuple[int, ...] = np.shape(value) if _is_array(value) else ()
    return len(shape) == 2 or (len(shape) == 3 and (shape[2] in (1, 3, 4) or shape[0] == 3))


def _is_array(value: Any) -> bool:
    return hasattr(value, "__array__") and not hasattr(value, "columns")
