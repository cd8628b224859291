"""Running a model over stored examples, in inference mode and in bounded memory."""

from collections.abc import Iterator

import numpy as np
import tensorflow as tf

from fisher_da_tf.backbones.encoder import Encoder
from fisher_da_tf.core.decision import Decision, decide
from fisher_da_tf.core.model import FisherDA
from fisher_da_tf.data.examples import Examples

_BLOCK = 2048


class Observer:
    """Gives what `model`, with its weights of the moment, makes of what `encoder` stored."""

    def __init__(self, model: FisherDA, encoder: Encoder) -> None:
        views = encoder.backbone.views(encoder.views) if encoder.stores_pixels else tf.identity
        self._model = model
        self._batch_size = encoder.batch_size
        self._is_pooled = encoder.is_frozen and type(model).pool is FisherDA.pool
        self._pool = tf.function(
            lambda stored: model.pool(views(tf.cast(stored, "float32"))),
            autograph=False,
            reduce_retracing=True,
        )

    def pool(self, stored: Examples, rows: np.ndarray) -> Examples:
        """Returns some rows as the encoder's vectors [M, D]."""
        if self._is_pooled:
            vectors = stored.arrays[rows].mean(axis=1)
        else:
            parts = _blocks(rows, self._batch_size)
            vectors = np.concatenate([self._pool(stored.arrays[part]) for part in parts])
        return Examples(stored.domain, vectors, stored.labels[rows], stored.keys[rows])

    def features(self, vectors: np.ndarray, domain: str) -> np.ndarray:
        """Turns the encoder's vectors into features [M, P]."""
        return np.concatenate([self._model.head(x, domain=domain) for x in _blocks(vectors)])

    def probabilities(self, vectors: np.ndarray, domain: str) -> np.ndarray:
        """Turns the encoder's vectors into class probabilities [M, K]."""
        model, blocks = self._model, _blocks(vectors)
        return np.concatenate([model.classify(model.head(x, domain=domain)) for x in blocks])

    def probability_blocks(self, stored: Examples) -> Iterator[np.ndarray]:
        """Yields the class probabilities of a whole domain, a block of rows at a time."""
        for rows in _blocks(np.arange(len(stored))):
            yield self.probabilities(self.pool(stored, rows).arrays, stored.domain)

    def answer(self, stored: Examples) -> tuple[Decision, np.ndarray]:
        """Returns the answers for a whole domain, and its mean class probabilities [K]."""
        decisions, sums = [], []
        for probabilities in self.probability_blocks(stored):
            decisions.append(decide(probabilities).numpy())
            sums.append(probabilities.sum(axis=0))
        answers = Decision._make(map(np.concatenate, zip(*decisions, strict=True)))
        return answers, np.sum(sums, axis=0) / len(stored)


def _blocks(rows: np.ndarray, size: int = _BLOCK) -> list[np.ndarray]:
    return np.split(rows, range(size, len(rows), size))
