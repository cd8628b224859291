"""What a stage remembers of its checkpoints."""

import dataclasses
import math
from collections.abc import Mapping

import numpy as np

from fisher_da_tf.assessment.validators import VALIDATORS, replaces_best
from fisher_da_tf.runs.checkpoints import group

Note = np.ndarray | float


@dataclasses.dataclass(frozen=True, eq=False)
class History:
    """Each tuple has one entry per checkpoint.

    Attributes:
        steps: The checkpoint's step.
        predictions: Its classes for the sample of the target that validators see.
        losses: The mean of each loss term since the checkpoint before, or NaN if it is not known.
        notes: What each validator keeps of it.
        best: The index of the selected checkpoint.
    """

    steps: tuple[int, ...] = ()
    predictions: tuple[np.ndarray, ...] = ()
    losses: Mapping[str, tuple[float, ...]] = dataclasses.field(default_factory=dict)
    notes: Mapping[str, tuple[Note, ...]] = dataclasses.field(default_factory=dict)
    best: int = 0

    def extended(
        self,
        step: int,
        predictions: np.ndarray,
        losses: Mapping[str, float],
        notes: Mapping[str, Note],
    ) -> "History":
        """Returns the history with one more checkpoint. The first of `notes` selects."""
        unknown = (math.nan,) * len(self.steps)
        longer = History(
            (*self.steps, step),
            (*self.predictions, predictions.astype("int32")),
            {
                name: (*self.losses.get(name, unknown), losses.get(name, math.nan))
                for name in {**self.losses, **losses}
            },
            {name: (*self.notes.get(name, ()), note) for name, note in notes.items()},
        )
        is_best = replaces_best(longer.scores(next(iter(notes))), self.best)
        return dataclasses.replace(longer, best=len(self.steps) if is_best else self.best)

    @property
    def ends_at_best(self) -> bool:
        """Whether the newest checkpoint is the selected one."""
        return self.best == len(self.steps) - 1

    def scores(self, validator: str) -> np.ndarray:
        """Returns a validator's score for each checkpoint."""
        return VALIDATORS[validator].scores(self.notes.get(validator, ()))

    def to_arrays(self) -> dict[str, np.ndarray]:
        """Returns the history as a checkpoint stores it."""
        return {
            "steps": np.array(self.steps, int),
            "predictions": np.array(self.predictions, "int32"),
            "best": np.array(self.best),
            **{f"losses/{name}": np.array(values) for name, values in self.losses.items()},
            **{f"notes/{name}": np.array(notes) for name, notes in self.notes.items()},
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> "History":
        """Undoes `to_arrays`."""
        return cls(
            steps=tuple(arrays["steps"].tolist()),
            predictions=tuple(arrays["predictions"]),
            losses={name: tuple(x.tolist()) for name, x in group(arrays, "losses").items()},
            notes={name: tuple(notes) for name, notes in group(arrays, "notes").items()},
            best=int(arrays["best"]),
        )
