"""From a task's domains to what the trainable part of a model takes."""

import dataclasses
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import platformdirs
import tensorflow as tf

from fisher_da_tf import files
from fisher_da_tf.backbones.encoder import Encoder
from fisher_da_tf.data.cache import ArrayCache
from fisher_da_tf.data.domain import Domain, SyntheticSource
from fisher_da_tf.data.images.extraction import extract
from fisher_da_tf.data.images.survey import pixel_keys
from fisher_da_tf.data.task import Task
from fisher_da_tf.examples import Examples
from fisher_da_tf.training import devices


class Store:
    """Runs each encoder's frozen prefix over a task, once.

    Args:
        task: The domains.
        strategy: Where training runs. Its workers share out the images.
        cache_dir: Where outputs for images are kept between runs. The user's cache by default.
    """

    def __init__(self, task: Task, strategy: tf.distribute.Strategy, cache_dir: str = "") -> None:
        self.task = task
        self.strategy = strategy
        self.cache_dir = cache_dir
        self._examples: dict[Encoder, tuple[Examples, Examples]] = {}

    def examples(self, encoder: Encoder) -> tuple[Examples, Examples]:
        """Returns the source and the target as views [N, V, ...], or as pixels [N, H, W, 3]."""
        if encoder not in self._examples:
            task = self.task
            source = self._encode_sources(encoder)
            target = encode(task.target, task.target_keys, encoder, self.strategy, self.cache_dir)
            self._examples[encoder] = (
                Examples("source", source, task.source_labels, task.source_keys),
                Examples("target", target, task.taught, task.target_keys, task.kept_out),
            )
        return self._examples[encoder]

    def count_new_images(self, encoder: Encoder) -> int:
        """Returns how many of the task's images the encoder has yet to run on."""
        task = self.task
        domains = [(part, task.source_keys[places]) for places, part in task.source.parts()]
        domains.append((task.target, task.target_keys))
        keys = [pixel_keys(*each) for each in domains if not isinstance(each[0], SyntheticSource)]
        cache = _cache(encoder, self.cache_dir)
        return sum(key not in cache for key in np.unique(np.concatenate(keys)))

    def subset(self, source_rows: np.ndarray, target_rows: np.ndarray) -> "Store":
        """Returns a store of some rows of each domain, for this process alone."""
        task = self.task.subset(source_rows, target_rows)
        return Store(task, tf.distribute.get_strategy(), self.cache_dir)

    def _encode_sources(self, encoder: Encoder) -> np.ndarray:
        sources = self.task.source
        keys = self.task.source_keys
        if sources.vectors is not None:
            return encoder.encode_vectors(sources.vectors)
        parts = [
            (places, encode(part, keys[places], encoder, self.strategy, self.cache_dir))
            for places, part in sources.parts()
        ]
        if len(parts) == 1:
            return parts[0][1]
        return _joined_on_disk(parts, len(sources), encoder, _cache_root(self.cache_dir))


def mean_of_views(stored: Examples, rows: np.ndarray) -> Examples:
    """Returns some rows as vectors, if they are stored as a vector for each view."""
    taken = stored.take(rows)
    return dataclasses.replace(taken, arrays=taken.arrays.mean(axis=1))


def encode(
    domain: Domain,
    keys: np.ndarray,
    encoder: Encoder,
    strategy: tf.distribute.Strategy,
    cache_dir: str,
) -> np.ndarray:
    """Returns what `encoder` stores of a domain, given its `content_keys`. See `Store`."""
    size = encoder.backbone.size
    if size is None:
        assert domain.array is not None
        return encoder.encode_vectors(domain.array)
    if isinstance(domain, SyntheticSource):
        vectors = _text_vectors(domain, encoder) if domain.array is None else domain.array
        return np.broadcast_to(vectors[:, None], (len(domain), *encoder.stored_spec()[0]))
    cache = _cache(encoder, cache_dir)

    def extract_rows(part: Domain, part_keys: np.ndarray) -> np.ndarray:
        decoding = encoder.backbone.reduces_jpegs, encoder.backbone.resizing
        return extract(
            part, part_keys, encoder.encode_images, cache, size, encoder.batch_size, *decoding
        )

    worker, workers = devices.worker_place(strategy)
    if workers > 1:
        # Each worker fills its share of the cache. One whose cache is its own does the rest.
        own_rows = np.arange(worker, len(domain), workers)
        if len(own_rows):
            extract_rows(domain.take(own_rows), keys[own_rows])
        devices.wait_for_workers(strategy)
    return extract_rows(domain, keys)


def _text_vectors(names: Domain, encoder: Encoder) -> np.ndarray:
    assert encoder.backbone.text_encoder
    return encoder.backbone.text_encoder(names.ids, encoder.precision)


def _cache(encoder: Encoder, cache_dir: str) -> ArrayCache:
    return ArrayCache(_cache_root(cache_dir) / encoder.fingerprint, *encoder.stored_spec())


def _joined_on_disk(
    parts: Sequence[tuple[np.ndarray, np.ndarray]], size: int, encoder: Encoder, folder: Path
) -> np.ndarray:
    """Puts each part's rows at their places, and maps the result into memory to be read.

    They are written as to any file, because a write through a map on a full disk kills the process.
    """
    shape, dtype = encoder.stored_spec()
    folder.mkdir(parents=True, exist_ok=True)
    with files.naming_errors(folder), tempfile.TemporaryFile(dir=folder) as file:
        for places, rows in parts:
            for place, row in zip(places, rows, strict=True):
                data = np.asarray(row, dtype).tobytes()
                file.seek(int(place) * len(data))
                file.write(data)
        file.flush()
        return np.memmap(file, dtype, "r", shape=(size, *shape))


def _cache_root(cache_dir: str) -> Path:
    return Path(cache_dir or platformdirs.user_cache_dir("fisher-da-tf")).expanduser()
