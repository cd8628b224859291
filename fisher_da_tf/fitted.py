"""What training hands to assessment: plain arrays, and no live model."""

import dataclasses
import math
from collections.abc import Callable, Mapping
from typing import NamedTuple, TypeAlias

import numpy as np

from fisher_da_tf.examples import Examples
from fisher_da_tf.named_arrays import Arrays, group, grouped

# What a validator keeps of a checkpoint: its score, or what the score is later computed from.
Note: TypeAlias = np.ndarray | float


@dataclasses.dataclass(frozen=True, eq=False)
class Snapshot:
    """What validators see of a model at a checkpoint.

    Attributes:
        source: V held-out examples as the backbone's vectors. None, unless a validator asks.
        target: A random sample of M examples likewise, with the labels of its teach rows.
        source_probabilities: [V, K], the model's class probabilities.
        target_probabilities: [M, K].
        cache: See `once`.
    """

    source: Examples
    target: Examples
    source_probabilities: np.ndarray
    target_probabilities: np.ndarray
    cache: dict[object, np.ndarray] = dataclasses.field(default_factory=dict)

    def once(self, compute: Callable[["Snapshot"], np.ndarray]) -> np.ndarray:
        """Returns `compute(self)`, which checkpoints with the same vectors share."""
        if compute not in self.cache:
            self.cache[compute] = compute(self)
        return self.cache[compute]


@dataclasses.dataclass(eq=False)
class History:
    """A stage's checkpoints. Each list has an entry for each of them.

    Attributes:
        steps: The checkpoint's step.
        predictions: Its classes for the sample of the target that validators see.
        losses: The mean of each loss term since the checkpoint before, or NaN if it is not known.
        notes: What each validator keeps of it.
        best: The index of the selected checkpoint.
    """

    steps: list[int] = dataclasses.field(default_factory=list)
    predictions: list[np.ndarray] = dataclasses.field(default_factory=list)
    losses: dict[str, list[float]] = dataclasses.field(default_factory=dict)
    notes: dict[str, list[Note]] = dataclasses.field(default_factory=dict)
    best: int = 0

    def append(
        self,
        step: int,
        predictions: np.ndarray,
        losses: Mapping[str, float],
        notes: Mapping[str, Note],
    ) -> None:
        """Adds a checkpoint."""
        for name in {**self.losses, **losses}:
            values = self.losses.setdefault(name, [math.nan] * len(self.steps))
            values.append(losses.get(name, math.nan))
        self.notes = {name: [*self.notes.get(name, ()), note] for name, note in notes.items()}
        self.steps.append(step)
        self.predictions.append(predictions.astype("int32"))

    @property
    def ends_at_best(self) -> bool:
        """Whether the newest checkpoint is the selected one."""
        return self.best == len(self.steps) - 1

    def to_arrays(self) -> dict[str, np.ndarray]:
        """Returns the history as a checkpoint stores it."""
        return {
            "steps": np.array(self.steps, int),
            "predictions": np.array(self.predictions, "int32"),
            "best": np.array(self.best),
            **grouped("losses", self.losses),
            **grouped("notes", self.notes),
        }

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> "History":
        """Undoes `to_arrays`."""
        return cls(
            steps=arrays["steps"].tolist(),
            predictions=list(arrays["predictions"]),
            losses={name: values.tolist() for name, values in group(arrays, "losses").items()},
            notes={name: list(notes) for name, notes in group(arrays, "notes").items()},
            best=int(arrays["best"]),
        )


def replaces_best(scores: np.ndarray, best: int) -> bool:
    """Whether the newest checkpoint takes over from the best so far. A tie goes to the newest."""
    return bool(scores[-1] >= scores[best])


class Sample(NamedTuple):
    """What a model makes of M examples of one domain.

    Attributes:
        rows: [M], their places in the domain.
        pooled: The examples as the backbone's vectors [M, D].
        features: The bottleneck's output for them: for the target, only for its first rows.
    """

    rows: np.ndarray
    pooled: Examples
    features: np.ndarray


@dataclasses.dataclass(frozen=True, kw_only=True, eq=False)
class Fitted:
    """A trained stage at its selected checkpoint. Nothing in it grows with rows × classes.

    Attributes:
        stage: The stage's name.
        validator: The name of the validator that selected the checkpoint.
        uses_target: Whether it trained on the target at all.
        changed_vectors: Whether training changed the vectors that pseudo-labels are made from.
        weights: Those that the stage could change, by name. See `weights.named_variables`.
        history: Its checkpoints.
        step: The step that training reached.
        resumed_from_step: The step that it was found at, or 0.
        classes: [N], its answer for each target example.
        last_classes: [N], those of the last checkpoint.
        probabilities: Its own class probabilities for the first rows of the target.
        source: A sample of the source, with each class in it.
        target: The whole target.
        predicted_shares: [K], the mean class probabilities over the target.
        label_shares: [K], the class shares in its last pseudo-labels, if it had any.
        snapshot: What validators saw of it, if source examples were held out for them.
        divergence: Why training stopped, if a loss ran away after a good checkpoint.
    """

    stage: str
    validator: str
    uses_target: bool
    changed_vectors: bool
    weights: Arrays
    history: History
    step: int
    resumed_from_step: int
    classes: np.ndarray
    last_classes: np.ndarray
    probabilities: np.ndarray
    source: Sample
    target: Sample
    predicted_shares: np.ndarray
    label_shares: np.ndarray | None
    snapshot: Snapshot | None
    divergence: str | None

    @property
    def selected_step(self) -> int:
        """The step of the selected checkpoint."""
        return self.history.steps[self.history.best]


class Predicted(NamedTuple):
    """A finished model's predictions for the whole target.

    Attributes:
        fitted: The stage that the model comes from.
        classes: [N], the stage's classes, but -1 where the model says "unknown".
        confidences: [N], the probability that each prediction is right.
    """

    fitted: Fitted
    classes: np.ndarray
    confidences: np.ndarray

    def with_classes_of(self, other: Fitted) -> np.ndarray:
        """Returns another stage's classes [N], with "unknown" wherever this model says it."""
        return np.where(self.classes < 0, self.classes, other.classes)
