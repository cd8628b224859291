"""Streaming a domain's images through a function, once per image."""

import collections
import functools
import itertools
import os
import tempfile
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import numpy as np
import tensorflow as tf

from fisher_da_tf.core.views import resize
from fisher_da_tf.data.cache import ArrayCache, content_key
from fisher_da_tf.data.domain import Domain, SyntheticSource
from fisher_da_tf.data.images.converting import decodable
from fisher_da_tf.data.images.decoding import decode_image
from fisher_da_tf.data.images.image_files import refuse_undecodable
from fisher_da_tf.data.sources import Sources
from fisher_da_tf.errors import UserError
from fisher_da_tf.progress import progress_bar

_MOST_DECODERS = 16  # Each may hold a whole photograph.
_Item = TypeVar("_Item")


def extract(
    domain: Domain,
    keys: np.ndarray,
    function: Callable[[np.ndarray], np.ndarray],
    cache: ArrayCache,
    size: int,
    batch_size: int,
    reduces_jpegs: bool = False,
) -> np.ndarray:
    """Returns `function` of each image, mapped from a temporary file, and fills the cache.

    Args:
        domain: N images.
        keys: Their `content_keys`.
        function: Takes exactly `batch_size` images [batch_size, size, size, 3], so that it is
            compiled once.
        cache: Holds what `function` gave before.
        size: The side that images are resized to.
        batch_size: See `function`.
        reduces_jpegs: Whether a JPEG is decoded no larger than `size` needs.
    """
    cache.folder.mkdir(parents=True, exist_ok=True)
    distinct = np.unique(keys, return_index=True)[1]
    is_missing = np.array([cache.get(key) is None for key in keys[distinct]])
    # An image's place in its batch can change its last bit, so a batch that a kill cut short is
    # run whole again.
    first = int(is_missing.argmax())
    if is_missing[first:].all():
        is_missing[first - first % batch_size :] = True
    missing = list(distinct[is_missing])

    def encode(pixels: np.ndarray) -> np.ndarray:
        padding = [(0, batch_size - len(pixels)), (0, 0), (0, 0), (0, 0)]
        return np.asarray(function(np.pad(pixels, padding)))[: len(pixels)]

    if missing:
        with progress_bar(f"Reading {domain.name}", "image", total=len(missing)) as progress:
            pending = iter(keys[missing])
            batches = _batches(domain.take(missing), keys[missing], size, batch_size, reduces_jpegs)
            # One batch leaves cores idle between its ops, and a second fills the gaps.
            for outputs in _in_threads(encode, batches, 2):
                for output in outputs:
                    cache.put(next(pending), output)
                progress.update(len(outputs))
    with tempfile.TemporaryFile(dir=cache.folder) as file:
        for key in keys:
            entry = cache.get(key)
            if entry is None:
                raise UserError(f"{cache.folder} was emptied during the run. Run it again.")
            file.write(entry.tobytes())
        file.flush()
        return np.memmap(file, cache.dtype, "r", shape=(len(keys), *cache.shape))


def load_pixels(domain: Domain, row: int) -> np.ndarray:
    """Returns one image as uint8 [H, W, 3]."""
    if domain.paths is None:
        assert domain.array is not None
        return domain.array[row]
    return decode_image(tf.constant(decodable(domain.paths[row].read_bytes()))).numpy()


def class_pictures(sources: Sources, labels: np.ndarray, label: int, most: int) -> list[np.ndarray]:
    """Returns the first images of a class. Stand-ins have none."""
    real = [
        at for at, domain in enumerate(sources.domains) if not isinstance(domain, SyntheticSource)
    ]
    places = np.flatnonzero((labels == label) & np.isin(sources.origins, real))[:most]
    return [load_pixels(sources.domains[sources.origins[at]], sources.rows[at]) for at in places]


def _in_threads(
    function: Callable[[_Item], np.ndarray], items: Iterable[_Item], count: int
) -> Iterator[np.ndarray]:
    """Maps in order, `count` at a time, and takes no more items than keep the threads busy."""
    with ThreadPoolExecutor(count) as pool:
        running: collections.deque[Future[np.ndarray]] = collections.deque()
        for item in items:
            running.append(pool.submit(function, item))
            if len(running) > count:
                yield running.popleft().result()
        yield from (future.result() for future in running)


@functools.cache
def _decoder(size: int, reduces_jpegs: bool) -> Callable[[tf.Tensor], tf.Tensor]:
    def decode(content: tf.Tensor) -> tf.Tensor:
        pixels = decode_image(content, size if reduces_jpegs else None)
        return tf.cast(resize(pixels, size, size), "uint8")

    with tf.device("CPU"):
        return tf.function(decode, autograph=False).get_concrete_function(
            tf.TensorSpec((), "string")
        )


def _batches(
    domain: Domain, keys: np.ndarray, size: int, batch_size: int, reduces_jpegs: bool
) -> Iterator[np.ndarray]:
    """Yields resized images in order, as uint8."""
    if domain.paths is None:
        for start in range(0, len(domain), batch_size):
            assert domain.array is not None
            yield (
                resize(domain.array[start : start + batch_size], size, size).numpy().astype("uint8")
            )
        return
    paths, decode = domain.paths, _decoder(size, reduces_jpegs)

    def load(row: int) -> np.ndarray:
        content = paths[row].read_bytes()
        if content_key(content) != keys[row]:
            raise UserError(f"{paths[row]} changed while it was being read. Run the command again.")
        with tf.device("CPU"):
            return decode(tf.constant(decodable(content))).numpy()

    images = _in_threads(load, range(len(paths)), min(os.cpu_count() or 1, _MOST_DECODERS))
    for start in range(0, len(paths), batch_size):
        try:
            yield np.stack([*itertools.islice(images, batch_size)])
        except tf.errors.InvalidArgumentError:
            refuse_undecodable(paths[start:])
            raise
