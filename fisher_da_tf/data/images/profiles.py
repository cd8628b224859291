"""Converting pixels from an embedded colour profile to sRGB, which backbones were trained on."""

import functools
import io
import itertools

import numpy as np
from PIL import Image, ImageCms

_MODES = {"GRAY": "L", "RGB": "RGB", "CMYK": "CMYK"}
_ROUNDING = 2  # The many editions of the sRGB profile differ by up to this many levels.


def changes_colours(profile: bytes | None) -> bool:
    """Whether a profile can be used, and is another than sRGB."""
    return bool(profile) and _transform(profile) is not None


def to_srgb(image: Image.Image, profile: bytes | None) -> Image.Image:
    """Returns the colours of an 8-bit image as RGB, without any alpha."""
    transform = _transform(profile) if profile else None
    own_mode = "L" if image.mode in ("1", "L", "LA") else "CMYK" if image.mode == "CMYK" else "RGB"
    if transform is None or transform.input_mode != own_mode:
        return image.convert("RGB")
    return transform.apply(image.convert(own_mode))


@functools.lru_cache(maxsize=32)
def _transform(profile: bytes) -> ImageCms.ImageCmsTransform | None:
    """Returns None for sRGB, and for a damaged profile, which viewers ignore too."""
    try:
        embedded = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        mode = _MODES[embedded.profile.xcolor_space.strip()]
        srgb = ImageCms.createProfile("sRGB")
        # Threads may share a transform only if it keeps no cache.
        flags = ImageCms.Flags.NOCACHE
        transform = ImageCms.buildTransform(embedded, srgb, mode, "RGB", flags=flags)
    except (OSError, KeyError, ValueError, ImageCms.PyCMSError):
        return None
    colours = list(itertools.product(range(0, 256, 51), repeat=3))
    probe = Image.fromarray(np.array([colours], "uint8")).convert(mode)
    change = np.asarray(transform.apply(probe), int) - np.asarray(probe.convert("RGB"))
    return transform if np.abs(change).max() > _ROUNDING else None
