"""Feeding batches to a model's training step, on any strategy."""

import dataclasses
from collections.abc import Iterator
from typing import Any

import numpy as np
import tensorflow as tf

from fisher_da_tf.core.model import FisherDA
from fisher_da_tf.data.batches import Batches
from fisher_da_tf.data.row_file import RowFile

_QUICK_STEPS_PER_CALL = 50


class Stepper:
    """Takes training steps. Keras's own loop fails on several workers, where it reduces its logs.

    Args:
        model: A compiled model. Its step runs in XLA if it was compiled so.
        batches: What it trains on.
        is_quick: Whether a step is so short that calls from Python would dominate it.
    """

    def __init__(self, model: FisherDA, batches: Batches, is_quick: bool) -> None:
        self.model = model
        self.batches = batches
        self.strategy = model.distribute_strategy
        # Replicas cannot meet inside a loop of a graph.
        self._loops = is_quick and self.strategy is tf.distribute.get_strategy()
        self._step = model.train_step
        if model.jit_compile:
            self._step = tf.function(self._step, jit_compile=True)
        self._call = tf.function(self._steps)

    def take(
        self,
        steps: range,
        pseudo_labels: np.ndarray | RowFile | None = None,
        target_rows: np.ndarray | None = None,
    ) -> Iterator[tuple[int, dict[str, float]]]:
        """Takes `steps`, and yields now and then the step reached and each term's mean so far."""
        batches = dataclasses.replace(self.batches, target_rows=target_rows)
        dataset = self.strategy.distribute_datasets_from_function(
            lambda context: batches.dataset(steps, pseudo_labels, context)
        )
        iterator = iter(dataset)
        self.model.reset_metrics()
        stride = _QUICK_STEPS_PER_CALL if self._loops else 1
        for start in steps[::stride]:
            stop = min(start + stride, steps.stop)
            self._call(iterator, tf.constant(stop - start))
            yield stop, {name: float(x) for name, x in self.model.loss_terms.result().items()}

    def _steps(self, iterator: Iterator[Any], count: tf.Tensor) -> None:
        for _ in tf.range(count) if self._loops else range(1):
            self.strategy.run(self._step, (next(iterator),))
