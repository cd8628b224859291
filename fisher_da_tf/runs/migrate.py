"""Migrating a checkpoint of format 1, which holds its variables by position."""

from collections.abc import Mapping

import numpy as np

from fisher_da_tf.core.model import FisherDA
from fisher_da_tf.runs.checkpoints import group, grouped
from fisher_da_tf.training.weights import Variables

_SCALING_VARIABLES = 4  # Of float16: a step, a rate, the steps without overflow, and the scale.


def migrate(
    arrays: Mapping[str, np.ndarray], model: FisherDA, variables: Variables
) -> dict[str, np.ndarray]:
    """Returns the same checkpoint in format 2, or one without weights if it is not `model`'s.

    Format 1 has `model.variables`, the loss scaling's if there was any, the step count and a
    velocity for each trainable weight. Its `best_weights` follow `model.weights`.
    """
    names = {id(variable): name for name, variable in variables.items()}
    trainable = [f"velocity/{names[id(weight)]}" for weight in model.trainable_variables]
    values = list(group(arrays, "variables").values())
    start = len(values) - len(trainable) - 1
    scaling = values[len(variables) : start]
    if start - len(variables) not in (0, _SCALING_VARIABLES):
        return {}
    optimizer = dict(zip(["iterations", *trainable], values[start:], strict=True))
    optimizer |= zip(["good_steps", "loss_scale"], scaling[2:], strict=False)
    best = zip(model.weights, group(arrays, "best_weights").values(), strict=False)
    renamed = ("variables/", "best_weights/", "pseudo_labels")
    migrated = {
        **{key: value for key, value in arrays.items() if not key.startswith(renamed)},
        **grouped("weights", dict(zip(variables, values, strict=False))),
        **grouped("optimizer", optimizer),
        **grouped("best_weights", {names[id(weight)]: value for weight, value in best}),
    }
    if (labels := arrays.get("pseudo_labels")) is not None and labels.any():
        migrated |= {"lesson_labels": labels, "taught_shares": labels.mean(axis=0)}
    return migrated
