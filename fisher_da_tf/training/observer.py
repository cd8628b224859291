"""Running a model over stored examples, in inference mode and in bounded memory."""

import functools
from collections.abc import Callable

import numpy as np
import tensorflow as tf

from fisher_da_tf.core.model import FisherDA
from fisher_da_tf.workflows.inputs import Inputs

_HEAD_BATCH = 2048


class Observer:
    """Gives what `model`, with its weights of the moment, makes of rows of `inputs`."""

    def __init__(self, model: FisherDA, inputs: Inputs) -> None:
        self.inputs = inputs
        cut = inputs.cut
        views = cut.backbone.views(cut.views) if inputs.cropping else tf.identity

        def head(pooled: tf.Tensor, domain: str) -> tuple[tf.Tensor, tf.Tensor]:
            features = model.head(pooled, domain=domain)
            return features, model.classify(features)

        graph = functools.partial(tf.function, autograph=False, reduce_retracing=True)
        self._pool = graph(lambda stored: model.pool(views(tf.cast(stored, "float32"))))
        self._head = head
        self._is_pooled = cut.is_frozen and type(model).pool is FisherDA.pool

    def pooled(self, domain: str, rows: np.ndarray) -> np.ndarray:
        """Returns the backbone's vectors [N, D] for rows of the `"source"` or the `"target"`."""
        stored = getattr(self.inputs, domain)
        if self._is_pooled:
            return stored[rows].mean(axis=1)
        return _in_batches(lambda part: self._pool(stored[part]), rows, self.inputs.cut.batch_size)

    def features(self, domain: str, pooled: np.ndarray) -> np.ndarray:
        """Turns the backbone's vectors into features [N, P]."""
        return _in_batches(lambda part: self._head(part, domain)[0], pooled, _HEAD_BATCH)

    def probabilities(self, domain: str, pooled: np.ndarray) -> np.ndarray:
        """Turns the backbone's vectors into probabilities [N, K]."""
        return _in_batches(lambda part: self._head(part, domain)[1], pooled, _HEAD_BATCH)

    def target_probabilities(self) -> np.ndarray:
        """Returns probabilities [N, K] for the whole target."""
        rows = np.arange(len(self.inputs.target))
        return _in_batches(
            lambda part: self.probabilities("target", self.pooled("target", part)),
            rows,
            _HEAD_BATCH,
        )


def _in_batches(
    function: Callable[[np.ndarray], object], rows: np.ndarray, size: int
) -> np.ndarray:
    parts = np.split(rows, range(size, len(rows), size))
    return np.concatenate([np.asarray(function(part)) for part in parts])
