"""Running a model over stored examples, in inference mode and in bounded memory."""

import dataclasses
from collections.abc import Iterable, Iterator

import numpy as np
import tensorflow as tf

from fisher_da_tf.backbones.encoder import Encoder
from fisher_da_tf.core.decision import Decision
from fisher_da_tf.core.model import FisherDA
from fisher_da_tf.core.workarounds import never_alone
from fisher_da_tf.examples import Examples
from fisher_da_tf.progress import progress_bar
from fisher_da_tf.sampling import SAMPLE_SIZE
from fisher_da_tf.training import weights
from fisher_da_tf.training.store import mean_of_views

_BLOCK = 2048
_MOST_KEPT = 3 * SAMPLE_SIZE  # Vectors: a sample of each domain, and some to spare.


class Observer:
    """Gives what `model`, with its weights of the moment, makes of what `encoder` stored."""

    def __init__(self, model: FisherDA, encoder: Encoder) -> None:
        views = encoder.backbone.views(encoder.views) if encoder.stores_pixels else tf.identity
        self._model = model
        self._batch_size = encoder.batch_size
        self._is_pooled = encoder.is_frozen and type(model).pool is FisherDA.pool
        self._known: dict[tuple[str, str], np.ndarray] = {}
        self._pooled_by = ""
        self._pooled: dict[tuple[str, bytes], np.ndarray] = {}
        self._pool = tf.function(
            lambda stored: model.pool(views(tf.cast(stored, "float32"))),
            autograph=False,
            reduce_retracing=True,
        )

    def remember(self, domains: Iterable[Examples]) -> None:
        """Takes each domain's views [N, V, D] as what the weights of the moment make of it."""
        if type(self._model).pool is FisherDA.pool:
            self._known = {(self._digest(), x.domain): x.arrays for x in domains}

    def _digest(self) -> str:
        return weights.digest({str(at): x.numpy() for at, x in enumerate(self._model.weights)})

    def pool(self, stored: Examples, rows: np.ndarray) -> Examples:
        """Returns some rows as the encoder's vectors [M, D]."""
        if self._is_pooled:
            return mean_of_views(stored, rows)
        vectors = np.concatenate(list(self._run(stored, rows)))
        return stored.take_as(vectors, rows)

    def _run(self, stored: Examples, rows: np.ndarray) -> Iterator[np.ndarray]:
        """Runs each batch once for the same weights, though validators and teachers all ask."""
        now = self._digest()
        known = self._known.get((now, stored.domain))
        if known is not None:
            yield known[rows].mean(axis=1)
            return
        if now != self._pooled_by:
            self._pooled_by = now
            self._pooled = {}
        title = f"Running the {stored.domain}"
        with progress_bar(title, "example", total=len(rows), delay=5, leave=False) as progress:
            for part in _blocks(rows, self._batch_size):
                key = (stored.domain, part.tobytes())
                vectors = self._pooled.get(key)
                if vectors is None:
                    vectors = self._pool(never_alone(stored.arrays[part])).numpy()[: len(part)]
                    if len(self._pooled) * self._batch_size < _MOST_KEPT:
                        self._pooled[key] = vectors
                progress.update(len(part))
                yield vectors

    def features(self, vectors: np.ndarray, domain: str) -> np.ndarray:
        """Turns the encoder's vectors into features [M, P]."""
        return np.concatenate([self._model.head(x, domain=domain) for x in _blocks(vectors)])

    def probabilities(self, vectors: np.ndarray, domain: str) -> np.ndarray:
        """Turns the encoder's vectors into class probabilities [M, K]."""
        features = (self._model.head(block, domain=domain) for block in _blocks(vectors))
        return np.concatenate([self._model.classify(block) for block in features])

    def pool_all(self, stored: Examples) -> Examples:
        """Returns a whole domain as the encoder's vectors, without a copy if it is stored so."""
        if self._is_pooled and stored.arrays.shape[1] == 1:
            return dataclasses.replace(stored, arrays=stored.arrays[:, 0])
        blocks = _blocks(np.arange(len(stored)))
        vectors = np.concatenate([self.pool(stored, rows).arrays for rows in blocks])
        return dataclasses.replace(stored, arrays=vectors)

    def classify(self, vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Returns the classes [N] of a whole target's vectors, and their mean probabilities [K]."""
        classes = []
        sums = []
        for block in _blocks(vectors):
            _, probabilities, decision = self._model.infer_pooled(block)
            classes.append(decision.numpy().classes)
            sums.append(np.sum(probabilities, axis=0))
        return np.concatenate(classes), np.sum(sums, axis=0) / len(vectors)


def predict_pooled(model: FisherDA, vectors: np.ndarray) -> Decision:
    """Returns a model's answers for a whole target's vectors [N, D]."""
    decisions = [model.infer_pooled(block)[2].numpy() for block in _blocks(vectors)]
    return Decision(
        np.concatenate([decision.classes for decision in decisions]),
        np.concatenate([decision.confidences for decision in decisions]),
    )


def _blocks(rows: np.ndarray, size: int = _BLOCK) -> list[np.ndarray]:
    return np.split(rows, range(size, len(rows), size))
