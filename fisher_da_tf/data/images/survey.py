"""What must be known of a whole domain before its pictures are decoded: its window, for one."""

import dataclasses
import enum
import functools
import io
import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from fisher_da_tf.data.cache import content_key
from fisher_da_tf.data.domain import Domain
from fisher_da_tf.data.images.converting import (
    TURNS,
    is_deep,
    open_image,
    orientation,
    quiet_pillow,
    read_values,
)
from fisher_da_tf.data.images.image_files import refuse_undecodable
from fisher_da_tf.data.images.profiles import changes_colours
from fisher_da_tf.data.images.windows import Window, fit_window, shared_window

_SAMPLE_SIZE = 256
# Raise it when the pixels of files that are not `_Kind.PLAIN` change.
_DECODING_VERSION = 1


class _Kind(enum.Enum):
    """What a file's pixels depend on, besides its bytes."""

    PLAIN = enum.auto()  # Nothing.
    INTERPRETED = enum.auto()  # Our reading of its bands, alpha, rotation or colour profile.
    DEEP = enum.auto()  # That, and the window.


def with_windows(
    sources: Sequence[Domain], target: Domain, keys: Sequence[np.ndarray]
) -> tuple[list[Domain], Domain]:
    """Gives each domain that has deep pictures its window. A source's is shared where it suits.

    Args:
        sources: The source domains. One that has a window, as an earlier run's does, keeps it.
        target: The target domain.
        keys: The `content_keys` of each source, and then those of the target.
    """
    domains = [*sources, target]
    own_windows = [
        own_window(domain, its_keys) for domain, its_keys in zip(domains, keys, strict=True)
    ]
    source_windows = [window for window in own_windows[:-1] if window]
    for index, own in enumerate(own_windows):
        if own and not domains[index].window:
            window = shared_window(own, source_windows)
            domains[index] = dataclasses.replace(domains[index], window=window)
    return domains[:-1], domains[-1]


def own_window(domain: Domain, keys: np.ndarray) -> Window | None:
    """Returns the window that a domain has, or else fits one, given its `content_keys`."""
    return domain.window or fit_window(_deep_sample(domain, keys))


def pixel_keys(domain: Domain, keys: np.ndarray) -> np.ndarray:
    """Turns `content_keys` into keys [N] that are equal only if the decoded pixels are."""
    if domain.paths is None:
        return keys
    decodings = {
        _Kind.INTERPRETED: f"{_DECODING_VERSION}".encode(),
        _Kind.DEEP: f"{_DECODING_VERSION} {domain.window}".encode(),
    }
    found = keys.copy()
    for row, (path, key) in enumerate(zip(domain.paths, keys, strict=True)):
        kind = _kind(path, key)
        if kind is not _Kind.PLAIN:
            found[row] = content_key(key + decodings[kind])
    return found


def _deep_sample(domain: Domain, keys: np.ndarray) -> Iterator[np.ndarray]:
    """Yields the colours of some deep pictures, chosen by content and so regardless of class."""
    if domain.paths is None:
        return
    _, rows = np.unique(keys, return_index=True)
    paths = (domain.paths[row] for row in rows if _kind(domain.paths[row], keys[row]) is _Kind.DEEP)
    for path in itertools.islice(paths, _SAMPLE_SIZE):
        try:
            with quiet_pillow(), path.open("rb") as file:
                colours, _ = read_values(open_image(file))
        except Exception:  # The parsers raise many kinds of error on damaged files.
            refuse_undecodable(domain.paths)
            raise
        yield colours


@functools.cache  # By `key` too, so that a file that has changed is read again.
def _kind(path: Path, key: bytes) -> _Kind:
    try:
        with quiet_pillow(), path.open("rb") as file:
            image = open_image(file)
            if is_deep(image):
                return _Kind.DEEP
            is_plain = isinstance(image, Image.Image) and _is_plain(image, file)
    except Exception:  # Decoding will report it.
        return _Kind.INTERPRETED
    return _Kind.PLAIN if is_plain else _Kind.INTERPRETED


def _is_plain(image: Image.Image, file: io.BufferedReader) -> bool:
    if image.has_transparency_data or changes_colours(image.info.get("icc_profile")):
        return False
    if image.format not in ("PNG", "WEBP"):
        return True
    # A PNG's EXIF may follow its pixels, where Pillow has not looked yet.
    file.seek(0)
    has_exif = "exif" in image.info or b"eXIf" in file.read()
    return not has_exif or orientation(image) not in TURNS
