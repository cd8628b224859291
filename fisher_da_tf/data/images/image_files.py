"""Checking that `decoding.py` can decode image files."""

import collections
import io
import logging
import operator
import os
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from PIL import ExifTags, Image, ImageFile, UnidentifiedImageError

from fisher_da_tf.data.domain import Domain
from fisher_da_tf.data.images.converting import (
    CONVERTED_FORMATS,
    DARK,
    MAX_PIXELS,
    NATIVE_FORMATS,
    TOO_LARGE,
    decodable,
    open_image,
)
from fisher_da_tf.errors import UserError

# Formats that cannot be decoded are here too, so that their files are reported, not overlooked.
IMAGE_SUFFIXES = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".bmp", ".gif", ".webp"),
    *(".tif", ".tiff", ".heic", ".heif", ".hif", ".avif", ".jp2", ".ppm", ".pgm", ".pbm"),
    *(".jxl", ".dcm"),
)

_END_MARKERS = {"JPEG": b"\xff\xd9", "MPO": b"\xff\xd9", "PNG": b"IEND\xaeB`\x82"}
_ADVICE = "Mend or remove them, or pass --skip_unreadable."
_TRUNCATED = "cut short; copy or download it again"

logger = logging.getLogger(__name__)


class ImageEntry(NamedTuple):
    """An image file, its label as written, and where the user will find it mentioned."""

    path: Path
    label: str
    place: str


def image_domain(name: str, entries: Sequence[ImageEntry]) -> Domain:
    """Returns the domain of these files."""
    paths = tuple(entry.path for entry in entries)
    return Domain(name, tuple(map(str, paths)), paths=paths)


def has_image_suffix(name: str) -> bool:
    """Whether a file's name says that it is an image."""
    return name.lower().endswith(IMAGE_SUFFIXES)


def is_image(path: Path) -> bool:
    """Whether a file is an image by its name or, failing that, by its content."""
    if has_image_suffix(path.name):
        return True
    # Raw files and a map's overviews are TIFFs inside, so their suffixes rule those out.
    formats = NATIVE_FORMATS if path.suffix else (*NATIVE_FORMATS, "TIFF", "HEIF")
    try:
        with warnings.catch_warnings(action="ignore"), _open(path) as file:
            Image.open(file, formats=formats)
    except Image.DecompressionBombError:
        return True
    except (OSError, ValueError):
        return False
    return True


def keep_readable(
    name: str, entries: Sequence[ImageEntry], skip_unreadable: bool
) -> list[ImageEntry]:
    """Returns the entries that can be decoded. The rest are all listed in one error or warning.

    To be quick it reads only each file's start and end, unless it is to skip every bad file.
    """
    readable, problems = [], []
    caveats = collections.defaultdict(list)
    with warnings.catch_warnings(action="ignore"):
        for entry in entries:
            try:
                with _open(entry.path) as file:
                    caveat = _check(file)
                if skip_unreadable and not decodes(entry.path.read_bytes()):
                    raise ValueError("damaged inside")
            except Exception as error:  # Pillow's parsers raise many kinds on damaged files.
                problems.append(f"\n  {entry.place}: {_reason(error)}")
                continue
            readable.append(entry)
            if caveat:
                caveats[caveat].append(entry.path)
    if problems:
        report = f"{len(problems)} of the {len(entries)} images in {name} cannot be read:"
        report += "".join(problems)
        if not readable:
            raise UserError(report)
        if not skip_unreadable:
            raise UserError(f"{report}\n{_ADVICE}")
        logger.warning(f"{report}\nThey are skipped.")
    for caveat, paths in caveats.items():
        logger.warning(f"In {len(paths)} of the images in {name}, such as {paths[0]}, {caveat}.")
    return readable


def refuse_undecodable(paths: Sequence[Path]) -> None:
    """Lists, in one error, the files whose damage shows only when they are decoded."""
    if damaged := [path for path in paths if not decodes(path.read_bytes())]:
        lines = "".join(f"\n  {path} cannot be decoded" for path in damaged)
        raise UserError(f"Some images are damaged inside:{lines}\n{_ADVICE}")


def check_content(content: bytes, place: str) -> None:
    """Refuses a file in memory for whatever `keep_readable` would refuse it for."""
    try:
        with warnings.catch_warnings(action="ignore"):
            _check(io.BytesIO(content))
    except Exception as error:
        raise UserError(f"{place} cannot be read: {_reason(error)}.") from error


def decodes(content: bytes) -> bool:
    """Whether a file that has passed the check can be decoded to its end."""
    import tensorflow as tf  # Slow to import, and checking a clean domain does not need it.

    from fisher_da_tf.data.images.decoding import decode_image

    try:
        decode_image(tf.constant(decodable(content)))
    except tf.errors.InvalidArgumentError:
        return False
    return True


def _open(path: Path) -> BinaryIO:
    # Opening a named pipe would wait for ever.
    if not path.is_file():
        raise ValueError("not a file" if path.exists() else "no such file")
    return path.open("rb")


def _check(file: BinaryIO) -> str | None:
    """Raises if a file cannot be decoded, and says how its pixels differ from a viewer's."""
    image = open_image(file)
    if image.format in _END_MARKERS:
        _check_end(file, _END_MARKERS[image.format])
    elif image.format == "BMP":
        _check_bmp(file, image)
    elif image.format in ("HEIF", "AVIF"):
        _check_boxes(file)
    elif image.format in CONVERTED_FORMATS:
        _check_strips(file, getattr(image, "tag_v2", {}))
    else:
        _check_frames(file, image, image.width * image.height)
    return _caveat(image)


def _check_end(file: BinaryIO, marker: bytes) -> None:
    pixels_start = file.tell()
    file.seek(-len(marker), os.SEEK_END)
    if file.read() == marker:
        return
    # Some cameras append data of their own to a complete image.
    file.seek(pixels_start)
    window = b""
    while marker not in window:
        if not (chunk := file.read(2**20)):
            raise ValueError(_TRUNCATED)
        window = window[-len(marker) :] + chunk


def _check_bmp(file: BinaryIO, image: ImageFile.ImageFile) -> None:
    file.seek(0)
    head = file.read(30)
    header_size, bits = head[14], head[28]
    (tile,) = image.tile
    layout = tile.args[0] if isinstance(tile.args, tuple) else None
    plain = tile.codec_name == "raw" and layout in ("L", "P", "BGR", "BGRX", "BGRA")
    if header_size < 40 or bits not in (8, 24, 32) or not plain:
        raise ValueError("only uncompressed BMPs of 8, 24 or 32 bits are read; save it as PNG")
    row_size = (image.width * bits + 31) // 32 * 4
    if file.seek(0, os.SEEK_END) < tile.offset + row_size * image.height:
        raise ValueError(_TRUNCATED)


def _check_frames(file: BinaryIO, image: ImageFile.ImageFile, pixels: int) -> None:
    """TensorFlow reads every frame of an animation, though only the first is used."""
    frames = getattr(image, "n_frames", 1)
    if frames * pixels > MAX_PIXELS:
        raise ValueError(f"its {frames} frames hold {TOO_LARGE}")
    if image.format == "GIF":
        image.seek(frames - 1)
        last_frame_start = image.tile[0].offset
        image.load()
        file.seek(last_frame_start)
        _check_end(file, b"\0;")
        image.seek(0)


def _check_strips(file: BinaryIO, tags: Mapping[int, Any]) -> None:
    starts = tags.get(ExifTags.Base.StripOffsets) or tags.get(ExifTags.Base.TileOffsets, ())
    sizes = tags.get(ExifTags.Base.StripByteCounts) or tags.get(ExifTags.Base.TileByteCounts, ())
    if max(map(operator.add, starts, sizes), default=0) > file.seek(0, os.SEEK_END):
        raise ValueError(_TRUNCATED)


def _check_boxes(file: BinaryIO) -> None:
    """Goes as far as the box of pixels, as some phones append data of their own."""
    start, end = 0, file.seek(0, os.SEEK_END)
    while start < end:
        file.seek(start)
        head = file.read(16)
        size = int.from_bytes(head[8:] if head[:4] == b"\0\0\0\1" else head[:4])
        if head[4:8] == b"mdat" and start + size > end:
            raise ValueError(_TRUNCATED)
        if head[4:8] == b"mdat" or size < 8:
            return
        start += size


def _is_dark(image: ImageFile.ImageFile) -> bool:
    """Whether only the high byte of 16 bits is read, and is all but unused."""
    is_deep = any(";16" in str(tile.args) for tile in image.tile)
    is_rescaled = image.format != "PNG" and image.mode.startswith("I")
    if not is_deep or is_rescaled:
        return False
    values = np.asarray(image)
    colours = values[..., :3] if values.ndim == 3 else values // 256
    return bool(colours.max() < DARK)


def _caveat(image: ImageFile.ImageFile) -> str | None:
    if _is_dark(image):
        return (
            "few of the 16 bits are in use, so the picture is read as nearly black; scale them "
            "to the full range, or save them as grey TIFF"
        )
    if image.format in CONVERTED_FORMATS and getattr(image, "is_animated", False):
        return "only the first of several pages is read"
    if image.format == "GIF" and image.has_transparency_data:
        return "a GIF's transparent pixels are read as black; save them as PNG to get white"
    if image.format == "BMP" and image.has_transparency_data:
        return "a BMP's transparency is ignored; save them as PNG"
    if image.format in ("PNG", "WEBP") and "exif" in image.info:
        turned = image.getexif().get(ExifTags.Base.Orientation, 1) > 1
        return "EXIF rotation is ignored, as only a JPEG's is applied" if turned else None
    return None


def _reason(error: Exception) -> str:
    if isinstance(error, Image.DecompressionBombError):
        return TOO_LARGE
    if isinstance(error, UnidentifiedImageError):
        return "not a JPEG, PNG, TIFF, HEIC or other image that is read; save it as grey or RGB PNG"
    return getattr(error, "strerror", None) or str(error)
