"""What a run remembers of its checkpoints."""

import dataclasses
from collections.abc import Mapping

import numpy as np

from fisher_da_tf.selection.validators import VALIDATORS


@dataclasses.dataclass
class History:
    """Each list has one entry per checkpoint.

    Attributes:
        steps: The checkpoint's step.
        predictions: Its classes for the sample of the target that validators see.
        losses: The mean of each loss term since the checkpoint before.
        notes: What each validator keeps of it.
        best: The index of the selected checkpoint.
        best_weights: The weights of that one alone.
    """

    steps: list[int] = dataclasses.field(default_factory=list)
    predictions: list[np.ndarray] = dataclasses.field(default_factory=list)
    losses: dict[str, list[float]] = dataclasses.field(default_factory=dict)
    notes: dict[str, list[np.ndarray | float]] = dataclasses.field(default_factory=dict)
    best: int = 0
    best_weights: list[np.ndarray] = dataclasses.field(default_factory=list)

    def add(
        self,
        step: int,
        predictions: np.ndarray,
        losses: Mapping[str, float],
        notes: Mapping[str, np.ndarray | float],
    ) -> None:
        """Records a checkpoint."""
        self.steps.append(step)
        self.predictions.append(predictions.astype("int32"))
        for name, value in losses.items():
            self.losses.setdefault(name, []).append(value)
        for name, note in notes.items():
            self.notes.setdefault(name, []).append(note)

    def scores(self, validator: str) -> np.ndarray:
        """Returns a validator's score for each checkpoint."""
        return VALIDATORS[validator].scores(self.notes.get(validator, []))

    def to_arrays(self) -> dict[str, np.ndarray]:
        """Returns the history as a checkpoint stores it."""
        return {
            "steps": np.array(self.steps, int),
            "predictions": np.array(self.predictions, "int32"),
            "best": np.array(self.best),
            **{f"losses/{name}": np.array(values) for name, values in self.losses.items()},
            **{f"notes/{name}": np.array(notes) for name, notes in self.notes.items()},
            **{f"best_weights/{i}": weight for i, weight in enumerate(self.best_weights)},
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> "History":
        """Undoes `to_arrays`."""
        return cls(
            steps=arrays["steps"].tolist(),
            predictions=list(arrays["predictions"]),
            losses={name: values.tolist() for name, values in group(arrays, "losses").items()},
            notes={name: list(notes) for name, notes in group(arrays, "notes").items()},
            best=int(arrays["best"]),
            best_weights=list(group(arrays, "best_weights").values()),
        )


def group(arrays: Mapping[str, np.ndarray], name: str) -> dict[str, np.ndarray]:
    """Returns the arrays stored as `name/...`, in order."""
    prefix = f"{name}/"
    return {key.removeprefix(prefix): arrays[key] for key in arrays if key.startswith(prefix)}
