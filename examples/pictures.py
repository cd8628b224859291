"""Reads a picture as training does, for the clients beside this file. Copy it along with them.

It needs NumPy and Pillow. Colour of more than 8 bits needs imagecodecs too.
"""

import io
import itertools
import json
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageCms, ImageOps, PngImagePlugin

SERVED_FORMATS = ("JPEG", "MPO", "PNG", "BMP", "GIF")
FAINT = 64

PngImagePlugin.MAX_TEXT_CHUNK = PngImagePlugin.MAX_TEXT_MEMORY  # For long XMP.

Window = list[float] | None


def read_setting(folder: Path | None, name: str) -> list | None:
    """Returns how an export reads pictures, if its files say."""
    if folder is None or not (folder / "reading.json").is_file():
        return None
    return json.loads((folder / "reading.json").read_text()).get(name)


def read_window(folder: Path | None) -> Window:
    """Returns the values that are black and white in deep pictures."""
    return read_setting(folder, "window")


def served_bytes(path: Path, window: Window = None) -> bytes:
    """Returns the file itself if a SavedModel reads it rightly, and otherwise a PNG of it."""
    with Image.open(path) as image:
        if image.format in SERVED_FORMATS and not srgb_transform(image):
            return path.read_bytes()
    file = io.BytesIO()
    read_picture(path, window).save(file, "PNG")
    return file.getvalue()


def places(paths: list[Path]) -> str:
    """Says which file each example of a request was, as a server's error counts them."""
    return "\n".join(f"Example {place} was {path}" for place, path in enumerate(paths))


def pixels(path: Path, height: int, width: int, folder: Path) -> np.ndarray:
    """Returns a batch of one, uint8 [1, height, width, 3], for a model file in `folder`."""
    keeps_aspect, interpolation = read_setting(folder, "resizing") or (False, "bilinear")
    method = Image.Resampling[interpolation.removesuffix("3").upper()]
    picture = read_picture(path, read_window(folder))
    resize = ImageOps.fit if keeps_aspect else Image.Image.resize
    resized = resize(picture, (width, height), method)
    return np.asarray(resized)[None]


def read_picture(path: Path, window: Window = None) -> Image.Image:
    """Returns the picture upright, in 8-bit sRGB, and without transparency."""
    with Image.open(path) as opened:
        transform = srgb_transform(opened)
        image = in_8_bits(path, opened, window)
        exif = Image.Exif()
        exif.load(opened.info.get("exif", b""))
    rgba = image.convert("RGBA")
    colours = transform.apply(image.convert(transform.input_mode)) if transform else rgba
    flat = flattened(np.asarray(colours)[..., :3], np.asarray(rgba)[..., 3:])
    flat.getexif()[ExifTags.Base.Orientation] = exif.get(ExifTags.Base.Orientation, 1)
    return ImageOps.exif_transpose(flat)


def in_8_bits(path: Path, image: Image.Image, window: Window) -> Image.Image:
    """Loads an image, and applies the window if it is deep."""
    tags = getattr(image, "tag_v2", {})
    bits = max(tags.get(ExifTags.Base.BitsPerSample, [8]))
    is_grey = image.mode.startswith(("I", "F"))
    is_deep = is_grey or bits > 8 or any(";16" in str(tile.args) for tile in image.tile)
    if not is_deep:
        if tags.get(ExifTags.Base.SampleFormat, [1])[0] == 2:  # Signed.
            return Image.fromarray(np.asarray(image) ^ 0x80)
        if tags and image.mode == "RGBA" and image.getextrema()[3][1] < 255:  # Such as infrared.
            return image.convert("RGB")
        return image.copy()
    if not window and image.format != "PNG":
        raise SystemExit(f"{path} has more than 8 bits, so it needs the model's reading.json.")

    image.load()
    if is_grey:
        values = np.atleast_3d(image)
    else:
        import imagecodecs  # Pillow would keep the high bytes alone.

        values = imagecodecs.imread(path, codec=image.format.lower())
        if tags.get(ExifTags.Base.PlanarConfiguration) == 2:
            values = np.moveaxis(values, 0, -1)
    has_alpha = values.shape[2] in (2, 4) and (not tags or values[..., -1].max() == 65535)
    colours = values[..., : 3 if values.shape[2] > 2 else 1]
    if window:
        low, high = window
        colours = np.nan_to_num((colours.astype("float64") - low) * 255 / ((high - low) or 1))
    else:
        colours = colours >> 8
    channels = np.dstack([colours, values[..., -1] >> 8]) if has_alpha else colours
    channels = channels.clip(0, 255).round().astype("uint8")
    return Image.fromarray(channels[..., 0] if channels.shape[2] == 1 else channels)


def srgb_transform(image: Image.Image) -> ImageCms.ImageCmsTransform | None:
    """Returns what converts an image's colours, if it has a usable profile other than sRGB."""
    mode = "CMYK" if image.mode == "CMYK" else "L" if image.mode[0] in "1LIF" else "RGB"
    try:
        profile = io.BytesIO(image.info["icc_profile"])
        transform = ImageCms.buildTransform(profile, ImageCms.createProfile("sRGB"), mode, "RGB")
    except (KeyError, ImageCms.PyCMSError):
        return None
    colours = list(itertools.product(range(0, 256, 51), repeat=3))
    probe = Image.fromarray(np.array([colours], "uint8")).convert(mode)
    change = np.asarray(transform.apply(probe), int) - np.asarray(probe.convert("RGB"))
    return transform if np.abs(change).max() > 2 else None


def flattened(colours: np.ndarray, alpha: np.ndarray) -> Image.Image:
    """Lays a picture on white, or on black if it would vanish on white."""
    if alpha.min() == 255 or alpha.max() == 0:
        return Image.fromarray(colours)
    opacity = alpha / np.float32(alpha.max() if alpha.max() <= FAINT else 255)
    blended = np.round(colours * opacity + 255 * (1 - opacity))
    if blended.min() >= 255 - FAINT:
        blended = np.round(colours * opacity)
    return Image.fromarray(blended.astype("uint8"))
