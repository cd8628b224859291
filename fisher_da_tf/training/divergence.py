"""Noticing a loss that runs away, and naming the setting to lower."""

import math
from collections.abc import Mapping
from typing import Any

from fisher_da_tf.core.overflow import OVERFLOWED, keeps_overflowing
from fisher_da_tf.errors import UserError

_RUNAWAY = 1e12
_ADVICE = {
    "task": "--learning_rate",
    "fisher": "--fisher_weight, --between_weight or --learning_rate",
    "entropy": "--entropy_weight",
    "pseudo_label": "--pseudo_label_weight",
}


class DivergedError(UserError):
    """A loss term ran away.

    Attributes:
        results: The content of `results.json`, if the run still ended with a model.
    """

    def __init__(self, message: str, results: dict[str, Any] | None = None) -> None:
        super().__init__(message)
        self.results = results


def check_losses(losses: Mapping[str, float], step: int) -> None:
    """Raises a `DivergedError` if a term is huge or not a number."""
    sizes = {name: math.inf if math.isnan(value) else abs(value) for name, value in losses.items()}
    # One term drags the others along. If all overflow at once, the first, `task`, is named.
    name = max(sizes, key=sizes.__getitem__)
    if sizes[name] >= _RUNAWAY:
        advice = _ADVICE.get(name, "its weight (--transfer_weight) or --learning_rate")
        raise DivergedError(
            f"The {name} loss diverged by step {step} ({losses[name]:.3g}). "
            f"Lower {advice}, and use a new --workdir."
        )


def check_loss_scale(optimizer: Any, step: int) -> None:
    """Refuses to go on after a stretch of steps that were skipped because float16 overflowed."""
    if keeps_overflowing(optimizer):
        raise UserError(
            f"By step {step}, {OVERFLOWED}. Use --precision=float32, or mixed_bfloat16 if the GPU "
            "has it."
        )
