"""How far a stage has got, and how a checkpoint holds that."""

import dataclasses
from collections.abc import Mapping

import numpy as np

from fisher_da_tf.errors import UserError
from fisher_da_tf.runs import migrate as format_1
from fisher_da_tf.runs.checkpoints import group, grouped
from fisher_da_tf.training import weights
from fisher_da_tf.training.history import History
from fisher_da_tf.training.learner import Learner

_CHECKPOINT_FORMAT = 2


@dataclasses.dataclass
class Progress:
    """All that a stage needs to go on, beside its model and optimiser.

    A lesson has a number for each example and class, so it is drawn again, not stored.

    Attributes:
        lesson_weights: The model's weights when the present lesson was drawn.
        lesson_labels: In their place, that lesson itself, if it came from a format-1 checkpoint.
        losses: Each term's mean since the last scored checkpoint.
        best_weights: Those of the best checkpoint.
        taught_shares: [K], the class shares of the last lesson.
    """

    lesson_weights: weights.Weights
    lesson_labels: np.ndarray | None = None
    step: int = 0
    history: History = dataclasses.field(default_factory=History)
    losses: Mapping[str, float] = dataclasses.field(default_factory=dict)
    best_weights: weights.Weights = dataclasses.field(default_factory=dict)
    taught_shares: np.ndarray | None = None

    def to_arrays(self, learner: Learner) -> dict[str, np.ndarray]:
        """Returns the content of a checkpoint."""
        stage = learner.stage
        arrays = {
            "format_version": np.array(_CHECKPOINT_FORMAT),
            "step": np.array(self.step),
            **grouped("weights", weights.read(learner.variables)),
            **grouped("optimizer", weights.read(learner.optimizer_variables)),
            **grouped("best_weights", self.best_weights),
            **grouped("recent_losses", self.losses),
            **self.history.to_arrays(),
        }
        if self.taught_shares is not None:
            arrays["taught_shares"] = self.taught_shares
        # A new round has a new lesson, and one that is drawn once comes from the initial weights.
        if stage.redraws_lessons and self.step % stage.schedule.round_steps:
            if self.lesson_labels is None:
                return arrays | grouped("lesson_weights", self.lesson_weights)
            arrays["lesson_labels"] = self.lesson_labels
        return arrays

    def restored(self, arrays: Mapping[str, np.ndarray], learner: Learner) -> "Progress":
        """Puts a checkpoint of any format into `learner`, and returns the rest of it."""
        if "format_version" not in arrays:
            arrays = format_1.migrate(arrays, learner.model, learner.variables)
        stored = group(arrays, "weights")
        shapes = {name: tuple(variable.shape) for name, variable in learner.variables.items()}
        if {name: value.shape for name, value in stored.items()} != shapes:
            raise UserError(
                "The checkpoint holds other weights than the model, whose code or backbone must "
                "have changed. Use another --workdir."
            )
        weights.assign(learner.variables, stored)
        # Only float16 has a loss scale. After a change of precision it starts anew, or is dropped.
        weights.assign(learner.optimizer_variables, group(arrays, "optimizer"))
        return Progress(
            lesson_weights=group(arrays, "lesson_weights") or self.lesson_weights,
            lesson_labels=arrays.get("lesson_labels"),
            step=int(arrays["step"]),
            history=History.from_arrays(arrays),
            losses={name: float(x) for name, x in group(arrays, "recent_losses").items()},
            best_weights=group(arrays, "best_weights"),
            taught_shares=arrays.get("taught_shares"),
        )
