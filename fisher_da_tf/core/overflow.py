"""Noticing that Keras skips step after step, as it does in silence when float16 overflows."""

from typing import Any

import keras

OVERFLOWED = "the gradients had overflowed float16 over twenty times, and those steps were skipped"
_LEAST_LOSS_SCALE = 2.0**-5  # It starts at 2¹⁵, and each skipped step halves it.


def keeps_overflowing(optimizer: keras.optimizers.Optimizer) -> bool:
    """Whether an optimiser that scales the loss has skipped a stretch of steps."""
    scale = getattr(optimizer, "dynamic_scale", None)
    return scale is not None and scale.numpy() < _LEAST_LOSS_SCALE


class StopOnOverflow(keras.callbacks.Callback):
    """Ends `fit` with an error after an epoch in which that happened."""

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        if keeps_overflowing(self.model.optimizer):
            raise FloatingPointError(
                f"By epoch {epoch + 1}, {OVERFLOWED}. Use the policy float32 or mixed_bfloat16."
            )
