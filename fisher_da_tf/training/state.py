"""How far a stage has got, and how a checkpoint holds that."""

import dataclasses
from collections.abc import Mapping

import numpy as np

from fisher_da_tf.errors import UserError
from fisher_da_tf.fitted import History
from fisher_da_tf.named_arrays import Arrays, group, grouped
from fisher_da_tf.training import weights
from fisher_da_tf.training.learner import Learner


@dataclasses.dataclass
class State:
    """All that a stage needs to go on, beside its model and optimiser.

    Pseudo-labels have a number for each example and class, so they are made again, not stored.

    Attributes:
        labelling_weights: The model's weights when the present pseudo-labels were made.
        losses: Each term's mean since the last scored checkpoint.
        best_weights: Those of the best checkpoint.
        label_shares: [K], the class shares of the last pseudo-labels.
    """

    labelling_weights: Arrays
    step: int = 0
    history: History = dataclasses.field(default_factory=History)
    losses: Mapping[str, float] = dataclasses.field(default_factory=dict)
    best_weights: Arrays = dataclasses.field(default_factory=dict)
    label_shares: np.ndarray | None = None

    def to_arrays(self, learner: Learner) -> dict[str, np.ndarray]:
        """Returns the content of a checkpoint."""
        arrays = {
            "step": np.array(self.step),
            **grouped("weights", weights.read(learner.variables)),
            **grouped("optimizer", weights.read(learner.optimizer_variables)),
            **grouped("best_weights", self.best_weights),
            **grouped("recent_losses", self.losses),
            **self.history.to_arrays(),
        }
        if self.label_shares is not None:
            arrays["taught_shares"] = self.label_shares
        is_within_round = self.step % learner.stage.schedule.round_steps != 0
        if learner.stage.relabel and is_within_round:
            arrays |= grouped("lesson_weights", self.labelling_weights)
        return arrays

    def restored(self, arrays: Arrays, learner: Learner) -> "State":
        """Puts a checkpoint's weights into `learner`, and returns the rest of it."""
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
        return State(
            labelling_weights=group(arrays, "lesson_weights") or stored,
            step=int(arrays["step"]),
            history=History.from_arrays(arrays),
            losses={name: float(x) for name, x in group(arrays, "recent_losses").items()},
            best_weights=group(arrays, "best_weights"),
            label_shares=arrays.get("taught_shares"),
        )
