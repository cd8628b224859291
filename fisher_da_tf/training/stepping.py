"""Feeding batches to a model's training step, on any strategy."""

import dataclasses
import functools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import tensorflow as tf

from fisher_da_tf.core.model import FisherDA
from fisher_da_tf.data.batches import Batches
from fisher_da_tf.row_file import RowFile

_QUICK_STEPS = 50  # Between two looks at the losses.


class Stepper:
    """Takes training steps. Keras's own loop fails on several workers, where it reduces its logs.

    Args:
        model: A compiled model. Its step runs in XLA if it was compiled so.
        batches: What it trains on.
        is_quick: Whether a step is so short that calls from Python would dominate it.
        autograph: Whether the step may hold a user's code, whose `if` and `for` need converting.
    """

    def __init__(
        self, model: FisherDA, batches: Batches, is_quick: bool, autograph: bool = True
    ) -> None:
        self.model = model
        self.batches = batches
        self.strategy = model.distribute_strategy
        # Replicas cannot meet inside a loop of a graph.
        self._loops = is_quick and self.strategy is tf.distribute.get_strategy()
        self._compile = functools.partial(tf.function, autograph=autograph)
        self._step = model.train_step
        if model.jit_compile:
            self._step = self._compile(self._step, jit_compile=True)
        self._take_next = self._compile(lambda x: self._run(next(x)))
        self._take_chunk: dict[str, Callable[..., None]] = {}

    def take(
        self,
        steps: range,
        pseudo_labels: np.ndarray | RowFile | None = None,
        target_rows: np.ndarray | None = None,
    ) -> Iterator[tuple[int, dict[str, float]]]:
        """Takes `steps`, and yields now and then the step reached and each term's mean so far."""
        batches = dataclasses.replace(self.batches, target_rows=target_rows)
        self.model.reset_metrics()
        take = self._in_loops if self._loops else self._one_by_one
        for stop in take(batches, steps, pseudo_labels):
            yield stop, {name: float(x) for name, x in self.model.loss_terms.result().items()}

    def _one_by_one(
        self, batches: Batches, steps: range, pseudo_labels: np.ndarray | RowFile | None
    ) -> Iterator[int]:
        dataset = self.strategy.distribute_datasets_from_function(
            lambda context: batches.dataset(steps, pseudo_labels, context)
        )
        iterator = iter(dataset)
        for step in steps:
            self._take_next(iterator)
            yield step + 1

    def _in_loops(
        self, batches: Batches, steps: range, pseudo_labels: np.ndarray | RowFile | None
    ) -> Iterator[int]:
        """Does without `tf.data`, which takes as long to set up as fifty such steps."""
        for start in steps[::_QUICK_STEPS]:
            stop = min(start + _QUICK_STEPS, steps.stop)
            for chunk in batches.chunks(range(start, stop), pseudo_labels):
                specs = {k: tf.TensorSpec((None, *x.shape[1:]), x.dtype) for k, x in chunk.items()}
                key = repr(specs)
                if key not in self._take_chunk:
                    self._take_chunk[key] = self._compile(self._loop, input_signature=[specs])
                self._take_chunk[key](chunk)
            yield stop

    def _loop(self, chunk: dict[str, tf.Tensor]) -> None:
        def step(at: tf.Tensor) -> list[tf.Tensor]:
            self._run(self.batches.finish({name: x[at] for name, x in chunk.items()}))
            return [at + 1]

        tf.while_loop(lambda at: at < tf.shape(chunk["labels"])[0], step, [0])

    def _run(self, batch: Any) -> None:
        self.strategy.run(self._step, (batch,))
