"""From a task's domains to what the trainable part of a model takes."""

from pathlib import Path

import numpy as np
import platformdirs
import tensorflow as tf

from fisher_da_tf.backbones.encoder import Encoder
from fisher_da_tf.data.cache import ArrayCache
from fisher_da_tf.data.domain import Domain
from fisher_da_tf.data.examples import UNLABELLED, Examples
from fisher_da_tf.data.images.extraction import extract
from fisher_da_tf.data.task import Task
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
        self._root = Path(cache_dir or platformdirs.user_cache_dir("fisher-da-tf")).expanduser()
        self._examples: dict[Encoder, tuple[Examples, Examples]] = {}

    def examples(self, encoder: Encoder) -> tuple[Examples, Examples]:
        """Returns the source and the target as views [N, V, ...], or as pixels [N, H, W, 3]."""
        if encoder not in self._examples:
            task = self.task
            source = self._encode(task.source, task.source_keys, encoder)
            target = self._encode(task.target, task.target_keys, encoder)
            self._examples[encoder] = (
                Examples("source", source, task.source_labels, task.source_keys),
                Examples("target", target, np.full(len(target), UNLABELLED), task.target_keys),
            )
        return self._examples[encoder]

    def subset(self, source_rows: np.ndarray, target_rows: np.ndarray) -> "Store":
        """Returns a store of some rows of each domain, for this process alone."""
        task = self.task.subset(source_rows, target_rows)
        return Store(task, tf.distribute.get_strategy(), str(self._root))

    def _encode(self, domain: Domain, keys: np.ndarray, encoder: Encoder) -> np.ndarray:
        size = encoder.backbone.size
        if size is None:
            assert domain.array is not None
            return encoder.encode_vectors(domain.array)
        cache = ArrayCache(self._root / encoder.fingerprint, *encoder.stored_spec())
        how = encoder.encode_images, cache, size, encoder.batch_size
        index, count = devices.worker_place(self.strategy)
        if count > 1:
            # Each worker fills its share of the cache. One whose cache is its own does the rest.
            if len(mine := np.arange(index, len(domain), count)):
                extract(domain.take(mine), keys[mine], *how)
            devices.wait_for_workers(self.strategy)
        return extract(domain, keys, *how)
