"""Opening images, and converting those that TensorFlow cannot decode, or not to sRGB."""

import contextlib
import io
import warnings
from collections.abc import Iterator
from typing import BinaryIO

import imagecodecs
import numpy as np
from PIL import ExifTags, Image, ImageFile, PngImagePlugin

from fisher_da_tf.data.images.profiles import changes_colours, to_srgb
from fisher_da_tf.data.images.tiff import ScientificTiff, opaque_value, open_tiff
from fisher_da_tf.data.images.windows import Window, scale_alone

MAX_PIXELS = 120_000_000
TOO_LARGE = f"more than the limit of {MAX_PIXELS:,} pixels; scale it down"

# Pillow's names for the formats that TensorFlow decodes, and for those that are converted first.
NATIVE_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "WEBP")
CONVERTED_FORMATS = ["TIFF", "AVIF", "PPM", "JPEG2000"]

# What turns a picture upright, by its EXIF orientation.
TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}

with contextlib.suppress(ImportError):  # Those who cannot ship its GPL code may remove it.
    import pillow_heif

    pillow_heif.register_heif_opener(thumbnails=False, depth_images=False, aux_images=False)
    CONVERTED_FORMATS.append("HEIF")

# An editor's history in XMP can exceed Pillow's 1 MB for one text. Its limit for all texts stays.
PngImagePlugin.MAX_TEXT_CHUNK = PngImagePlugin.MAX_TEXT_MEMORY


@contextlib.contextmanager
def quiet_pillow() -> Iterator[None]:
    """Hides Pillow's warnings, which name no file, and use another limit on pixels than ours."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module=r"PIL\.")
        yield


def open_image(file: BinaryIO) -> ImageFile.ImageFile | ScientificTiff:
    """Reads an image's header, without decoding its pixels.

    Raises:
        ValueError: If the image has too many pixels or bands, or is a camera's raw file.
        OSError: If it is not recognised.
    """
    image = open_tiff(file) or Image.open(file, formats=[*NATIVE_FORMATS, *CONVERTED_FORMATS])
    if image.width * image.height > MAX_PIXELS:
        raise ValueError(TOO_LARGE)
    return image


def is_deep(image: Image.Image | ScientificTiff) -> bool:
    """Whether an image has more than 8 bits a sample."""
    if isinstance(image, ScientificTiff):
        return image.is_deep
    return image.mode.startswith(("I", "F")) or _is_deep_png(image)


def read_values(image: Image.Image | ScientificTiff) -> tuple[np.ndarray, np.ndarray | None]:
    """Returns a deep or scientific image's colours [H, W, 1 or 3], and any alpha [H, W, 1]."""
    if isinstance(image, ScientificTiff):
        values = image.read()
    elif isinstance(image, ImageFile.ImageFile) and image.fp and _is_deep_png(image):
        image.fp.seek(0)
        values = imagecodecs.png_decode(image.fp.read())  # Pillow has no 16-bit colour.
    else:
        values = np.asarray(image)
    values = np.atleast_3d(values)
    if values.shape[2] in (2, 4):
        return values[..., :-1], values[..., -1:]
    return values, None


def decodable(content: bytes, window: Window | None = None) -> bytes:
    """Returns an image file in a form that `decode_image` turns into upright sRGB pixels.

    Args:
        content: The file's bytes.
        window: That of its domain or of the model, for a deep picture.

    Returns:
        The same bytes if TensorFlow needs no help with them, and otherwise a `plain_file`. A
        damaged file gives no bytes, so that it fails in the decoder as a damaged JPEG does.
    """
    try:
        with quiet_pillow():
            image = open_image(io.BytesIO(content))
            is_converted = (
                image.format in CONVERTED_FORMATS
                or changes_colours(image.info.get("icc_profile"))
                or (window and is_deep(image))
            )
            return plain_file(image, window) if is_converted else content
    except Exception:  # The parsers raise many kinds of error on damaged files.
        return b""


def plain_file(image: Image.Image | ScientificTiff, window: Window | None = None) -> bytes:
    """Returns an image's first page upright and in 8-bit sRGB: a BMP, or a PNG if it has alpha."""
    if isinstance(image, ScientificTiff) or is_deep(image):
        shallow = _in_8_bits(image, window)
    else:
        shallow = image
    if shallow.has_transparency_data:
        shallow = shallow.convert("LA" if shallow.mode in ("L", "LA") else "RGBA")
    plain = to_srgb(shallow, image.info.get("icc_profile"))
    if shallow.has_transparency_data:
        plain.putalpha(shallow.getchannel("A"))
    turn = TURNS.get(orientation(image))
    if turn is not None:
        plain = plain.transpose(turn)

    plain.info = {}
    file = io.BytesIO()
    plain.save(file, "PNG" if plain.mode == "RGBA" else "BMP", compress_level=0)
    return file.getvalue()


def orientation(image: Image.Image | ScientificTiff) -> int:
    """Returns the orientation in EXIF. Pillow's own function also heeds XMP, as browsers do not."""
    if isinstance(image, ScientificTiff):
        return image.orientation
    image.load()  # This turns a TIFF, and finds the EXIF at the end of a PNG.
    exif = Image.Exif()
    with contextlib.suppress(Exception):  # Damaged metadata must not fail the image.
        exif.load(image.info.get("exif", b""))
    return exif.get(ExifTags.Base.Orientation, 1)


def _in_8_bits(image: Image.Image | ScientificTiff, window: Window | None) -> Image.Image:
    colours, alpha = read_values(image)
    if colours.dtype == np.uint8:
        pixels = colours
    elif window:
        pixels = window.apply(colours)
    elif colours.dtype == np.uint16 and (image.format == "PNG" or colours.shape[2] == 3):
        pixels = (colours >> 8).astype("uint8")  # As viewers and `decode_image` take them.
    else:
        pixels = scale_alone(colours)
    if isinstance(image, ScientificTiff) and image.is_inverted:
        pixels = 255 - pixels
    if alpha is not None:
        pixels = np.dstack([pixels, Window(0, opaque_value(alpha.dtype)).apply(alpha)])
    return Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)


def _is_deep_png(image: Image.Image) -> bool:
    tiles = getattr(image, "tile", ())
    return image.format == "PNG" and any(";16" in str(tile.args) for tile in tiles)
