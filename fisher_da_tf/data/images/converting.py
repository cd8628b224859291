"""Opening images with Pillow, and converting those that TensorFlow cannot decode."""

import contextlib
import io
import warnings
from collections.abc import Iterator, Mapping
from typing import Any, BinaryIO

import numpy as np
import pillow_heif
from PIL import ExifTags, Image, ImageFile, ImageOps

MAX_PIXELS = 120_000_000
TOO_LARGE = f"more than the limit of {MAX_PIXELS:,} pixels; scale it down"

# Pillow's names for the formats that TensorFlow decodes, and for those that are converted first.
NATIVE_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "WEBP")
CONVERTED_FORMATS = ("TIFF", "AVIF", "HEIF", "PPM", "JPEG2000")

# An 8-bit image that stays below this level is nearly black. 14 bits of 16 reach no higher.
DARK = 64

_GDAL_NODATA_TAG = 42113
_NO_DATA_FLOAT = 1e30  # A float beyond it marks a pixel without data.
_SENSOR_DEPTHS = (8, 10, 12, 14, 16)  # The bits that a sensor fills, of the 16 that it writes.

pillow_heif.register_heif_opener(thumbnails=False, depth_images=False, aux_images=False)


@contextlib.contextmanager
def quiet_pillow() -> Iterator[None]:
    """Hides Pillow's warnings, which name no file, and use another limit on pixels than ours."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module=r"PIL\.")
        yield


def open_image(file: BinaryIO) -> ImageFile.ImageFile:
    """Reads an image's header, without decoding its pixels.

    Raises:
        ValueError: If the image has too many pixels, or is a camera's raw file.
        OSError: If Pillow does not recognise it.
    """
    image = Image.open(file, formats=NATIVE_FORMATS + CONVERTED_FORMATS)
    if image.width * image.height > MAX_PIXELS:
        raise ValueError(TOO_LARGE)
    tags = _tiff_tags(image)
    is_preview = tags.get(ExifTags.Base.NewSubfileType, 0) & 1
    if is_preview or ExifTags.Base.DNGVersion in tags:
        raise ValueError("a raw file, of which only a preview could be read; export it as TIFF")
    return image


def decodable(content: bytes) -> bytes:
    """Returns an image file in a format that `decode_image` takes.

    Args:
        content: The file's bytes.

    Returns:
        The same bytes if TensorFlow decodes their format, and otherwise a BMP of their pixels. A
        damaged file gives no bytes, so that it fails in the decoder as a damaged JPEG does.
    """
    try:
        with quiet_pillow():
            image = open_image(io.BytesIO(content))
            if image.format not in CONVERTED_FORMATS:
                return content
            rgb = as_rgb(image)
    except Exception:  # Pillow's parsers raise many kinds of error on damaged files.
        return b""
    converted = io.BytesIO()
    rgb.save(converted, "BMP")
    return converted.getvalue()


def as_rgb(image: Image.Image) -> Image.Image:
    """Returns an image's first page upright, in 8-bit RGB, with any transparency laid on white."""
    if image.format == "PNG" and image.mode.startswith("I"):
        # `decode_image` keeps the high byte of a 16-bit PNG.
        high_bytes = np.asarray(image) >> 8
        image = Image.fromarray(high_bytes.astype("uint8"))

    tags = dict(_tiff_tags(image))
    image = ImageOps.exif_transpose(image)
    if image.mode.startswith(("I", "F")):  # Grey, in more than 8 bits.
        values = _grey_values(image, tags)
        image = Image.fromarray(_to_8_bits(values))
        zero_is_white = tags.get(ExifTags.Base.PhotometricInterpretation) == 0
        if zero_is_white:
            image = ImageOps.invert(image)

    if image.has_transparency_data:
        rgba = image.convert("RGBA")
        background = Image.new("RGB", image.size, "white")
        background.paste(rgba, mask=rgba)
        return background
    return image if image.mode == "RGB" else image.convert("RGB")


def _tiff_tags(image: Image.Image) -> Mapping[int, Any]:
    return getattr(image, "tag_v2", {})


def _grey_values(image: Image.Image, tags: Mapping[int, Any]) -> np.ndarray:
    """Applies the tags that Pillow ignores: unsigned 32 bits, and a GeoTIFF's no-data value."""
    values = np.asarray(image)
    is_unsigned = tags.get(ExifTags.Base.SampleFormat, (1,))[0] == 1
    if tags and is_unsigned and values.dtype == np.int32:
        values = values.view("uint32")
    with contextlib.suppress(KeyError, ValueError, TypeError):
        has_no_data = values == float(tags[_GDAL_NODATA_TAG])
        if has_no_data.any():
            darkest = values[~has_no_data].min()
            values = np.where(has_no_data, darkest, values)
    return values


def _to_8_bits(values: np.ndarray) -> np.ndarray:
    """Keeps the highest 8 of the bits in use, or else stretches the range to 0 to 255."""
    is_float = values.dtype.kind == "f"
    known = values[np.abs(values) < _NO_DATA_FLOAT] if is_float else values
    if not known.size:
        return np.zeros(values.shape, "uint8")
    low = float(known.min())
    high = float(known.max())

    if is_float and low >= 0 and high < DARK:
        # These are fractions, such as reflectances, which can overshoot 1.
        return _stretch(values, 0, max(high, 1))
    if low >= 0 and high < 2**16:
        depth = next(bits for bits in _SENSOR_DEPTHS if high < 2**bits)
        if is_float:
            values = np.nan_to_num(values.clip(0, high))
        return (values.astype("uint16") >> (depth - 8)).astype("uint8")
    return _stretch(values, low, high)


def _stretch(values: np.ndarray, low: float, high: float) -> np.ndarray:
    """Maps `low` and NaN to 0, and `high` to 255."""
    span = (high - low) or 1
    scaled = (values.astype("float32").clip(low, high) - low) * (255 / span)
    scaled = np.nan_to_num(scaled, copy=False)
    return scaled.clip(0, 255).round().astype("uint8")
