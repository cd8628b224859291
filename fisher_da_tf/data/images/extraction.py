"""Running a function, such as a backbone, once on each of a domain's images."""

import collections
import dataclasses
import functools
import itertools
import os
import tempfile
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import numpy as np
import tensorflow as tf

from fisher_da_tf import files
from fisher_da_tf.core.views import SQUASHING, Resizing, resize
from fisher_da_tf.data.cache import ArrayCache, content_key, content_keys
from fisher_da_tf.data.domain import Domain, SyntheticSource
from fisher_da_tf.data.images.converting import decodable, quiet_pillow
from fisher_da_tf.data.images.decoding import decode_image
from fisher_da_tf.data.images.image_files import refuse_undecodable
from fisher_da_tf.data.images.survey import own_window, pixel_keys
from fisher_da_tf.data.sources import Sources
from fisher_da_tf.errors import UserError
from fisher_da_tf.progress import progress_bar

_MAX_DECODING_THREADS = 16  # Each may hold a whole photograph.
_BATCHES_AT_ONCE = 2  # One batch leaves cores idle between its ops, and a second fills the gaps.

_Item = TypeVar("_Item")


def extract(
    domain: Domain,
    keys: np.ndarray,
    function: Callable[[np.ndarray], np.ndarray],
    cache: ArrayCache,
    size: int,
    batch_size: int,
    reduces_jpegs: bool = False,
    resizing: Resizing = SQUASHING,
) -> np.ndarray:
    """Applies `function` to each image that the cache lacks, and returns the outputs of all.

    Args:
        domain: N images.
        keys: Their `content_keys`.
        function: Takes uint8 pixels [batch_size, size, size, 3]. The last batch is padded, so that
            it is compiled once.
        cache: Holds the earlier outputs of `function`, and gains the new ones.
        size: The side that images are resized to.
        batch_size: How many images `function` takes at a time.
        reduces_jpegs: Whether a JPEG is decoded no larger than `size` needs.
        resizing: How an image is brought to `size`.

    Returns:
        The outputs [N, ...], as a read-only memory map of a temporary file.
    """
    cache.folder.mkdir(parents=True, exist_ok=True)
    cache_keys = pixel_keys(domain, keys)
    rows = _rows_to_compute(cache_keys, cache, batch_size)

    def apply_padded(pixels: np.ndarray) -> np.ndarray:
        padding = [(0, batch_size - len(pixels)), (0, 0), (0, 0), (0, 0)]
        outputs = function(np.pad(pixels, padding))
        return np.asarray(outputs)[: len(pixels)]

    if len(rows):
        batches = _pixel_batches(
            domain.take(rows), keys[rows], size, batch_size, reduces_jpegs, resizing
        )
        pending_keys = iter(cache_keys[rows])
        # The threads share the filters of warnings, so those are set and restored around them all.
        with (
            quiet_pillow(),
            progress_bar(f"Reading {domain.name}", "image", total=len(rows)) as bar,
        ):
            for outputs in _map_in_threads(apply_padded, batches, _BATCHES_AT_ONCE):
                for output in outputs:
                    cache.put(next(pending_keys), output)
                bar.update(len(outputs))
    return _memory_map(cache, cache_keys)


def load_pixels(domain: Domain, row: int) -> np.ndarray:
    """Returns one image as uint8 [H, W, 3]."""
    if domain.paths is None:
        assert domain.array is not None
        return domain.array[row]
    content = decodable(domain.paths[row].read_bytes(), domain.window)
    with tf.device("CPU"):
        return decode_image(tf.constant(content)).numpy()


def refuse_blank(domain: Domain) -> None:
    """Refuses a domain of several pictures that all decode to one and the same flat colour."""
    if domain.is_vectors or isinstance(domain, SyntheticSource) or len(domain) < 2:
        return
    try:
        colour = load_pixels(domain, 0)[0, 0]
        if any((load_pixels(domain, row) != colour).any() for row in range(len(domain))):
            return
    except tf.errors.InvalidArgumentError:
        return  # Decoding them all will list every damaged file.
    advice = "Check how they were saved."
    if domain.window:
        low, high = domain.window
        advice = f"Deep pictures are read from {low:g} to {high:g}. Check that these are in range."
    raise UserError(
        f"All {len(domain):,} images in {domain.name} are blank: they decode to the one colour "
        f"RGB {tuple(colour.tolist())}. {advice}"
    )


def class_pictures(sources: Sources, labels: np.ndarray, label: int, most: int) -> list[np.ndarray]:
    """Returns up to `most` source images of the class `label`. A synthetic source has none."""
    pictures: list[np.ndarray] = []
    for index in np.flatnonzero(labels == label):
        if len(pictures) == most:
            break
        domain = sources.domains[sources.origins[index]]
        if not isinstance(domain, SyntheticSource):
            picture = domain.take([sources.rows[index]])
            # A source that was read only to be shown has no window yet.
            window = own_window(picture, content_keys(picture))
            pictures.append(load_pixels(dataclasses.replace(picture, window=window), 0))
    return pictures


def _rows_to_compute(keys: np.ndarray, cache: ArrayCache, batch_size: int) -> np.ndarray:
    """Returns one row for each distinct image that the cache lacks."""
    distinct_keys, rows = np.unique(keys, return_index=True)
    is_missing = np.array([cache.get(key) is None for key in distinct_keys])
    # An image's place in its batch can change its output's last bit. A batch that was interrupted
    # is run whole again, so that a resumed run gives the same model as an unbroken one.
    first_missing = int(is_missing.argmax())
    if is_missing[first_missing:].all():
        batch_start = first_missing - first_missing % batch_size
        is_missing[batch_start:] = True
    return rows[is_missing]


def _memory_map(cache: ArrayCache, keys: np.ndarray) -> np.ndarray:
    """Copies cache entries into one temporary file, so that they need not fit in memory."""
    with files.naming_errors(cache.folder), tempfile.TemporaryFile(dir=cache.folder) as file:
        for key in keys:
            entry = cache.get(key)
            if entry is None:
                raise UserError(f"{cache.folder} was emptied during the run. Run it again.")
            file.write(entry.tobytes())
        file.flush()
        return np.memmap(file, cache.dtype, "r", shape=(len(keys), *cache.shape))


def _pixel_batches(
    domain: Domain,
    keys: np.ndarray,
    size: int,
    batch_size: int,
    reduces_jpegs: bool,
    resizing: Resizing,
) -> Iterator[np.ndarray]:
    """Yields the images in order, as uint8 [batch_size or fewer, size, size, 3]."""
    if domain.paths is None:
        assert domain.array is not None
        for start in range(0, len(domain), batch_size):
            resized = resize(domain.array[start : start + batch_size], size, size, resizing)
            yield resized.numpy().astype("uint8")
        return

    paths = domain.paths
    decode = _decoder(size, reduces_jpegs, resizing)

    def load(row: int) -> np.ndarray:
        content = paths[row].read_bytes()
        if content_key(content) != keys[row]:
            raise UserError(f"{paths[row]} changed while it was being read. Run the command again.")
        with tf.device("CPU"):
            return decode(tf.constant(decodable(content, domain.window))).numpy()

    threads = min(os.cpu_count() or 1, _MAX_DECODING_THREADS)
    images = _map_in_threads(load, range(len(paths)), threads)
    for start in range(0, len(paths), batch_size):
        try:
            yield np.stack(list(itertools.islice(images, batch_size)))
        except tf.errors.InvalidArgumentError:
            refuse_undecodable(paths[start:])
            raise


@functools.cache
def _decoder(
    size: int, reduces_jpegs: bool, resizing: Resizing
) -> Callable[[tf.Tensor], tf.Tensor]:
    """Returns a compiled function from a file's bytes to uint8 [size, size, 3]."""
    least_side = size if reduces_jpegs else None

    def decode(content: tf.Tensor) -> tf.Tensor:
        pixels = decode_image(content, least_side)
        return tf.cast(resize(pixels, size, size, resizing), "uint8")

    with tf.device("CPU"):
        function = tf.function(decode, autograph=False)
        return function.get_concrete_function(tf.TensorSpec((), "string"))


def _map_in_threads(
    function: Callable[[_Item], np.ndarray], items: Iterable[_Item], threads: int
) -> Iterator[np.ndarray]:
    """Works like `ThreadPoolExecutor.map`, but takes no more items than keep the threads busy."""
    with ThreadPoolExecutor(threads) as pool:
        running: collections.deque[Future[np.ndarray]] = collections.deque()
        for item in items:
            running.append(pool.submit(function, item))
            if len(running) > threads:
                yield running.popleft().result()
        for future in running:
            yield future.result()
