"""Finding out with Pillow which files are images, and which of those cannot be read."""

import io
import logging
import os
from collections.abc import Sequence
from pathlib import Path
from typing import BinaryIO, NamedTuple

from PIL import Image, ImageFile, UnidentifiedImageError

from fisher_da_tf.data.domain import Domain
from fisher_da_tf.data.images.converting import (
    CONVERTED_FORMATS,
    MAX_PIXELS,
    NATIVE_FORMATS,
    TOO_LARGE,
    decodable,
    open_image,
    quiet_pillow,
)
from fisher_da_tf.data.images.tiff import ScientificTiff
from fisher_da_tf.errors import UserError

IMAGE_SUFFIXES = (
    ".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".bmp", ".gif", ".webp",
    ".tif", ".tiff", ".heic", ".heif", ".hif", ".avif", ".jp2", ".ppm", ".pgm", ".pbm",
    # These cannot be decoded. They are listed so that their files are reported, not overlooked.
    ".jxl", ".dcm",
)  # fmt: skip

# The last bytes of a complete file. Looking for them spares decoding every photo twice.
_ENDINGS = {"JPEG": b"\xff\xd9", "MPO": b"\xff\xd9", "PNG": b"IEND\xaeB`\x82"}
_GIF_TRAILER = b"\0;"
# Pillow's names for the pixel layouts of a BMP that TensorFlow decodes.
_BMP_LAYOUTS = ("L", "P", "BGR", "BGRX", "BGRA")

_DAMAGED = "cut short or damaged; copy or download it again"
_ADVICE = "Replace or remove them, or pass --skip_unreadable."

logger = logging.getLogger(__name__)


class ImageEntry(NamedTuple):
    """An image file that a folder or a list holds.

    Attributes:
        path: The file.
        label: Its label as written, or "" if it has none.
        place: How a message refers to it, such as "list.txt, line 3: cat/1.jpg".
    """

    path: Path
    label: str
    place: str


def image_domain(name: str, entries: Sequence[ImageEntry]) -> Domain:
    """Returns the domain of these files, whose ids are their paths."""
    paths = tuple(entry.path for entry in entries)
    ids = tuple(str(path) for path in paths)
    return Domain(name, ids, paths=paths)


def has_image_suffix(name: str) -> bool:
    """Whether a file's name says that it is an image."""
    return name.lower().endswith(IMAGE_SUFFIXES)


def is_image(path: Path) -> bool:
    """Whether a file is an image by its name or, failing that, by its content."""
    if has_image_suffix(path.name):
        return True
    formats = list(NATIVE_FORMATS)
    # A raw photo or a GeoTIFF's overview is a TIFF inside. Only its suffix tells it apart.
    if not path.suffix:
        formats += [name for name in CONVERTED_FORMATS if name in ("TIFF", "HEIF")]
    try:
        with quiet_pillow(), _open_file(path) as file:
            Image.open(file, formats=formats)
    except Image.DecompressionBombError:
        return True
    except (OSError, ValueError):
        return False
    return True


def keep_readable(
    name: str, entries: Sequence[ImageEntry], skip_unreadable: bool
) -> list[ImageEntry]:
    """Checks a domain's image files, and reports all the bad ones in one message.

    To be quick, the check does not decode compressed files, so some damage shows only later, in
    `refuse_undecodable`. With `skip_unreadable` it decodes them all.

    Args:
        name: The domain's name, for messages.
        entries: Its files.
        skip_unreadable: Whether to leave out bad files with a warning.

    Returns:
        The entries that can be read.

    Raises:
        UserError: If a file is bad and may not be skipped, or if all are bad.
    """
    readable = []
    problems = []
    with_pages = []
    for entry in entries:
        try:
            with _open_file(entry.path) as file:
                image = _check(file)
            if skip_unreadable and not decodes(entry.path.read_bytes()):
                raise ValueError(_DAMAGED)
        except Exception as error:  # Pillow's parsers raise many kinds of error on damaged files.
            problems.append(f"  {entry.place}: {_reason(error)}")
            continue
        readable.append(entry)
        if image.format in CONVERTED_FORMATS and getattr(image, "is_animated", False):
            with_pages.append(entry.path)

    if problems:
        heading = f"{len(problems)} of the {len(entries)} images in {name} cannot be read:"
        report = "\n".join([heading, *problems])
        if not readable:
            raise UserError(report)
        if not skip_unreadable:
            raise UserError(f"{report}\n{_ADVICE}")
        logger.warning(f"{report}\nThey are skipped.")
    if with_pages:
        logger.warning(
            f"In {len(with_pages)} of the images in {name}, such as {with_pages[0]}, only the "
            "first of several pages is read."
        )
    return readable


def refuse_undecodable(paths: Sequence[Path]) -> None:
    """Decodes files, and raises one `UserError` that lists all of them that fail."""
    damaged = [path for path in paths if not decodes(path.read_bytes())]
    if damaged:
        lines = "\n".join(f"  {path} cannot be decoded" for path in damaged)
        raise UserError(f"Some images are cut short or damaged:\n{lines}\n{_ADVICE}")


def check_content(content: bytes, place: str) -> None:
    """Runs the check of `keep_readable` on a file in memory, which messages call `place`."""
    try:
        _check(io.BytesIO(content))
    except Exception as error:  # Pillow's parsers raise many kinds of error on damaged files.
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


def _open_file(path: Path) -> BinaryIO:
    # Opening a named pipe would wait for ever.
    if not path.is_file():
        raise ValueError("not a file" if path.exists() else "no such file")
    return path.open("rb")


@quiet_pillow()
def _check(file: BinaryIO) -> ImageFile.ImageFile | ScientificTiff:
    """Raises if a file cannot be read. Returns its header."""
    image = open_image(file)
    if not isinstance(image, ScientificTiff):
        _check_tensorflow_limits(image)
    try:
        _check_complete(file, image)
    except Exception as error:
        raise ValueError(_DAMAGED) from error
    return image


def _check_tensorflow_limits(image: ImageFile.ImageFile) -> None:
    """Refuses the BMPs that TensorFlow cannot decode, and animations that are too large."""
    if image.format == "BMP":
        tile = image.tile[0]
        layout = tile.args[0] if isinstance(tile.args, tuple) else None
        if tile.codec_name != "raw" or layout not in _BMP_LAYOUTS:
            raise ValueError("only uncompressed BMPs of 8, 24 or 32 bits are read; save it as PNG")
    if image.format in ("GIF", "WEBP"):
        # TensorFlow decodes every frame, though only the first is used.
        frames = getattr(image, "n_frames", 1)
        if frames * image.width * image.height > MAX_PIXELS:
            raise ValueError(f"its {frames} frames hold {TOO_LARGE}")


def _check_complete(file: BinaryIO, image: ImageFile.ImageFile | ScientificTiff) -> None:
    """Has Pillow read a file to its end, where that is quick or the file looks cut short."""
    if isinstance(image, ScientificTiff):
        image.check_complete()
        return
    if image.format in _ENDINGS:
        ending = _ENDINGS[image.format]
        file.seek(-len(ending), os.SEEK_END)
        # Another ending is no proof of damage: some cameras append data of their own.
        should_read = file.read() != ending
    else:
        is_uncompressed = any(tile.codec_name == "raw" for tile in image.tile)
        should_read = is_uncompressed or image.format == "GIF"
    if not should_read:
        return

    copy = Image.open(file)  # Reading changes an image, and the caller still needs its header.
    if copy.format == "PNG":
        copy.verify()
        return
    if copy.format == "GIF":
        copy.seek(getattr(copy, "n_frames", 1) - 1)
        file.seek(copy.tile[0].offset)
        if _GIF_TRAILER not in file.read():  # Pillow does without it, but TensorFlow does not.
            raise ValueError(_DAMAGED)
    copy.draft(None, (1, 1))  # A JPEG decodes fastest at its smallest size.
    copy.load()


def _reason(error: Exception) -> str:
    """Words an error for the list of unreadable files."""
    if isinstance(error, Image.DecompressionBombError):
        return TOO_LARGE
    if isinstance(error, UnidentifiedImageError):
        return "not a JPEG, PNG, TIFF, HEIC or other supported image; save it as grey or RGB PNG"
    if isinstance(error, OSError) and error.strerror:  # From the system, as for a lack of rights.
        return error.strerror
    if isinstance(error, OSError | EOFError | IndexError):  # From Pillow, inside a known format.
        return f"{_DAMAGED} ({error})"
    return str(error)
