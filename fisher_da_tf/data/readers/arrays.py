"""Reading images or vectors from an .npz file, and bringing arrays into a domain's form."""

import itertools
import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from fisher_da_tf.data.domain import Domain, Labels
from fisher_da_tf.data.images.converting import MAX_PIXELS
from fisher_da_tf.errors import UserError

MAX_ARRAY_BYTES = 16 * 2**30

_SAVE = "Save it with np.savez(file, x=examples, y=labels)"


def read_npz(name: str, path: Path, columns: Sequence[str] | None) -> tuple[Domain, Labels | None]:
    """Reads the examples `x` and, if they are there, the labels `y`."""
    arrays = _load(name, path)
    domain = array_domain(name, arrays["x"], columns)
    return domain, array_labels(name, arrays["y"], len(domain)) if "y" in arrays else None


def array_domain(name: str, x: np.ndarray, columns: Sequence[str] | None) -> Domain:
    """Returns the domain of vectors [N, D], or of images in any usual layout."""
    if x.dtype.kind not in "buif" or x.ndim not in (2, 3, 4) or not x.size:
        raise UserError(
            f"{name}: x is {x.dtype} of shape {x.shape}. Give numbers: vectors [N, D], or images "
            "[N, H, W] or [N, H, W, C]."
        )
    if x.ndim > 2:
        return Domain.from_array(name, as_images(name, x))
    if columns is not None and len(columns) != x.shape[1]:
        raise UserError(
            f"{name} has {x.shape[1]} columns, but the source has {len(columns)}. "
            "Give the same features in the same order."
        )
    with np.errstate(over="ignore"):
        vectors = x.astype(np.float32, copy=False)
    infinite = np.isinf(vectors)
    if infinite.any():
        row, column = np.unravel_index(infinite.argmax(), x.shape)
        raise UserError(
            f"{name}: x holds {x[row, column]} in row {row}, column {column} (counted from 0). "
            "Put a finite float32 number there, or NaN if it is missing."
        )
    return Domain.from_array(name, vectors, columns)


def _load(name: str, path: Path) -> dict[str, np.ndarray]:
    try:
        with zipfile.ZipFile(path) as archive:
            members = {m.filename.removesuffix(".npy").lower(): m for m in archive.infolist()}
            if "x" not in members:
                raise UserError(
                    f"{name} has no array named x, only {', '.join(list(members)[:10])}. {_SAVE}."
                )
            members = {key: members[key] for key in ("x", "y") if key in members}
            if sum(member.file_size for member in members.values()) > MAX_ARRAY_BYTES:
                raise UserError(
                    f"{name} unpacks to more than the limit of {MAX_ARRAY_BYTES // 2**30} GiB. "
                    "Give fewer examples, or images as files."
                )
            return {
                key: np.lib.format.read_array(archive.open(member), allow_pickle=False)
                for key, member in members.items()
            }
    except UserError:
        raise
    except (ValueError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error) as error:
        raise UserError(
            f"{name} cannot be read as an .npz file ({error}). {_SAVE}, from arrays of numbers "
            "or strings: Python objects are never loaded."
        ) from None


def as_images(name: str, x: np.ndarray) -> np.ndarray:
    """Returns images in any usual layout and range as uint8 [N, H, W, 3]."""
    if x.ndim == 3:
        x = x[..., None]
    elif x.shape[3] not in (1, 3) and x.shape[1] in (1, 3):
        x = x.transpose(0, 2, 3, 1)
    if x.shape[3] not in (1, 3) or x.shape[1] * x.shape[2] > MAX_PIXELS:
        raise UserError(
            f"{name}: x has shape {x.shape}. Give images with 1 or 3 channels, and at most "
            f"{MAX_PIXELS:,} pixels each."
        )
    if x.dtype != np.uint8:
        low = x.min()
        high = x.max()
        fractions = high <= 1 and x.dtype.kind in "bf"
        # Small values that are not whole are more likely standardised than nearly black.
        if not 0 <= low <= high <= 255 or (not fractions and high < 16 and (x % 1).any()):
            raise UserError(
                f"{name}: x has values from {low} to {high}. Give pixels from 0 to 255, or floats "
                "from 0 to 1, without normalisation: the model does its own."
            )
        x = np.rint(x * np.float32(255 if fractions else 1)).astype(np.uint8)
    return np.ascontiguousarray(np.broadcast_to(x, (*x.shape[:3], 3)))


def array_labels(name: str, y: np.ndarray, count: int) -> Labels | None:
    """Returns the labels of `count` examples, from numbers, strings or one-hot rows."""
    if y.shape in ((count, 1), (1, count)):
        y = y.ravel()
    elif y.ndim == 2 and y.dtype.kind in "buif" and _is_one_hot(y):
        y = y.argmax(axis=1)
    if y.shape != (count,):
        raise UserError(
            f"{name}: y has shape {y.shape}, but x has {count} examples. Give one label for each."
        )
    if y.dtype.kind == "S":
        y = np.char.decode(y, "utf-8", "replace")
    places = (f"{name}, row {row}" for row in itertools.count())
    return Labels.parse(name, list(map(str, y.tolist())), places)


def _is_one_hot(y: np.ndarray) -> bool:
    return bool(np.isin(y, (0, 1)).all() and (y.sum(axis=1) == 1).all())
