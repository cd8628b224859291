"""The formats that TensorFlow cannot decode, which Pillow turns into one that it can."""

import contextlib
import io
import warnings
from collections.abc import Mapping
from typing import Any, BinaryIO

import numpy as np
import pi_heif
from PIL import ExifTags, Image, ImageFile, ImageOps

MAX_PIXELS = 120_000_000
TOO_LARGE = f"more than the limit of {MAX_PIXELS:,} pixels; scale it down"
NATIVE_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "WEBP")
CONVERTED_FORMATS = ("TIFF", "AVIF", "HEIF", "PPM", "JPEG2000")
DARK = 64  # Of 255: the most that 14 bits of 16 can reach.

_GDAL_NODATA = 42113
_HUGE = 1e30  # A float beyond it marks a pixel without data.
_NATIVE_STARTS = (b"\xff\xd8", b"\x89P", b"BM", b"GIF8", b"RIFF")
_DEPTHS = (8, 10, 12, 14, 16)  # The bits that a sensor fills of the 16 that it writes.

pi_heif.register_heif_opener(thumbnails=False, depth_images=False, aux_images=False)


def open_image(file: BinaryIO) -> ImageFile.ImageFile:
    """Reads an image's header, and refuses what is not worth decoding."""
    image = Image.open(file, formats=(*NATIVE_FORMATS, *CONVERTED_FORMATS))
    if image.width * image.height > MAX_PIXELS:
        raise ValueError(TOO_LARGE)
    tags = getattr(image, "tag_v2", {})
    if ExifTags.Base.DNGVersion in tags or tags.get(ExifTags.Base.NewSubfileType, 0) & 1:
        raise ValueError("a raw file, of which only a preview could be read; develop it to TIFF")
    return image


def is_native(content: bytes) -> bool:
    """Whether `decode_image` takes a file as it is."""
    return content.startswith(_NATIVE_STARTS)


def decodable(content: bytes) -> bytes:
    """Returns a file that `decode_image` takes. It refuses one that Pillow could not convert."""
    if is_native(content):
        return content
    try:
        with warnings.catch_warnings(action="ignore"):
            image = as_rgb(open_image(io.BytesIO(content)))
    except Exception:  # Pillow's parsers raise many kinds on damaged files.
        return b""
    image.save(converted := io.BytesIO(), "BMP")
    return converted.getvalue()


def as_rgb(image: Image.Image) -> Image.Image:
    """Returns an image's first page upright, in 8 bits, with its transparency laid on white."""
    if image.format == "PNG" and image.mode.startswith("I"):  # As `decode_image` reads it.
        image = Image.fromarray((np.asarray(image) >> 8).astype("uint8"))
    tags = dict(getattr(image, "tag_v2", {}))
    image = ImageOps.exif_transpose(image)
    if image.mode.startswith(("I", "F")):
        image = Image.fromarray(_in_8_bits(_measured(np.asarray(image), tags)))
        if tags.get(ExifTags.Base.PhotometricInterpretation) == 0:  # Zero is white.
            image = ImageOps.invert(image)
    if not image.has_transparency_data:
        return image if image.mode == "RGB" else image.convert("RGB")
    image, white = image.convert("RGBA"), Image.new("RGB", image.size, "white")
    white.paste(image, mask=image)
    return white


def _measured(values: np.ndarray, tags: Mapping[int, Any]) -> np.ndarray:
    """Mends what Pillow leaves to its caller: unsigned 32 bits, and a map's mark for no data."""
    is_unsigned = tags.get(ExifTags.Base.SampleFormat, (1,))[0] == 1
    if tags and is_unsigned and values.dtype == np.int32:
        values = values.view("uint32")
    with contextlib.suppress(KeyError, ValueError, TypeError):
        if (absent := values == float(tags[_GDAL_NODATA])).any():
            values = np.where(absent, values[~absent].min(), values)
    return values


def _in_8_bits(values: np.ndarray) -> np.ndarray:
    """Keeps the highest eight of the bits in use. Other ranges are stretched from end to end."""
    is_float = values.dtype.kind == "f"
    known = values[np.abs(values) < _HUGE] if is_float else values
    low, high = (float(known.min()), float(known.max())) if known.size else (0.0, 0.0)
    if low >= 0 and high < DARK and is_float:  # Reflectances overshoot 1.
        low, high = 0, max(high, 1)
    elif low >= 0 and high < 2**16:
        depth = next(bits for bits in _DEPTHS if high < 2**bits)
        whole = np.nan_to_num(values.clip(0, high)) if is_float else values
        return (whole.astype("uint16") >> (depth - 8)).astype("uint8")
    scaled = (values.astype("float32").clip(low, high) - low) * (255 / (high - low or 1))
    return np.nan_to_num(scaled, copy=False).clip(0, 255).round().astype("uint8")
