"""Reading with tifffile the TIFFs that Pillow misreads: deep, signed, or with further bands."""

import contextlib
import logging
from typing import Any, BinaryIO

import numpy as np
import tifffile
from PIL import ExifTags
from tifffile import EXTRASAMPLE, PHOTOMETRIC

_MAGICS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_GREY_OR_RGB = (PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.RGB)
_ALPHAS = (EXTRASAMPLE.ASSOCALPHA, EXTRASAMPLE.UNASSALPHA)

logging.getLogger("tifffile").addHandler(logging.NullHandler())  # Its warnings name no file.


class ScientificTiff:
    """A TIFF's first page, with those attributes of a Pillow image that tell of its header."""

    format = "TIFF"

    def __init__(self, tiff: tifffile.TiffFile) -> None:
        self._tiff = tiff
        self._page = page = tiff.pages.first
        self.width = page.imagewidth
        self.height = page.imagelength
        self.is_animated = tiff.pages.is_multipage
        self.is_deep = page.bitspersample > 8
        self.is_inverted = page.photometric == PHOTOMETRIC.MINISWHITE
        self.orientation = int(page.tags.valueof(ExifTags.Base.Orientation, 1))
        self.info: dict[str, Any] = {"icc_profile": page.iccprofile}

    def read(self) -> np.ndarray:
        """Returns the values [H, W, C] of grey or RGB, and then those of alpha if there is any."""
        page = self._page
        planes = page.asarray(squeeze=False, maxworkers=1)[:, 0]
        values = np.moveaxis(planes, 0, -1).reshape(self.height, self.width, -1)
        if values.dtype == np.int8:
            values = values.view("uint8") ^ 0x80
        with contextlib.suppress(ValueError):
            has_no_data = values == float(page.tags.valueof("GDAL_NODATA", "none"))
            if self.is_deep and has_no_data.any():
                values = np.where(has_no_data, values[~has_no_data].min(), values)
        if values.shape[2] in (1, 3):
            return values

        # Many programs call any last band alpha. Unlike infrared, alpha is fully opaque somewhere,
        # or else it is all that there is to see.
        colours = values[..., :-1]
        alpha = values[..., -1:]
        is_flat = (colours == colours[0, 0]).all()
        is_alpha = alpha.max() == opaque_value(values.dtype) or is_flat
        if not (is_alpha and _has_alpha_tag(page)):
            return colours
        if page.extrasamples[-1] == EXTRASAMPLE.ASSOCALPHA:  # The colours were multiplied by it.
            opacity = np.where(alpha > 0, alpha / opaque_value(values.dtype), 1)
            colours[:] = np.minimum(colours / opacity, opaque_value(values.dtype))
        return values

    def check_complete(self) -> None:
        """Raises if the file ends before its pixels do."""
        ends = np.add(self._page.dataoffsets, self._page.databytecounts)
        if ends.max() > self._tiff.filehandle.size:
            raise EOFError


def open_tiff(file: BinaryIO) -> ScientificTiff | None:
    """Reads a TIFF's header. Returns None for any file that is left to Pillow.

    Raises:
        ValueError: If it is a camera's raw file, or its bands make no picture.
        OSError: If it is damaged.
    """
    file.seek(0)
    if file.read(4) not in _MAGICS:
        return None
    file.seek(0)
    try:
        tiff = tifffile.TiffFile(file)
        page = tiff.pages.first
    except Exception as error:  # The parser raises many kinds of error on damaged files.
        raise OSError("its header cannot be read") from error
    if page.is_reduced or page.is_dng:
        raise ValueError("a raw file, of which only a preview could be read; export it as TIFF")
    if page.photometric not in _GREY_OR_RGB or page.bitspersample < 8:
        return None

    bands = _band_count(tiff)
    if bands > 4 or (bands == 2 and not _has_alpha_tag(page)):
        raise ValueError(f"a TIFF of {bands} bands; choose one or three, and save those")
    if page.dtype is None or page.dtype.kind not in "uif":
        raise ValueError("a TIFF whose samples are not real numbers; save their magnitudes")
    if page.dtype == np.uint8 and not page.extrasamples and bands in (1, 3):
        return None
    return ScientificTiff(tiff)


def opaque_value(dtype: np.dtype) -> float:
    """Returns the alpha of an opaque pixel."""
    return 1.0 if dtype.kind == "f" else np.iinfo(dtype).max


def _band_count(tiff: tifffile.TiffFile) -> int:
    # Unless told otherwise, tifffile writes an array [H, W, bands] as H pages of W × bands.
    shape = list(tiff.shaped_metadata[0].get("shape", [])) if tiff.shaped_metadata else []
    page = tiff.pages.first
    is_sliced = len(shape) == 3 and page.samplesperpixel == 1
    if is_sliced and 1 < shape[2] < min(shape[:2]) / 2:
        return shape[2]
    return page.samplesperpixel


def _has_alpha_tag(page: tifffile.TiffPage) -> bool:
    return any(kind in _ALPHAS for kind in page.extrasamples[-1:])
