"""Names for a model's variables that hold in every process, which Keras's own do not."""

import collections
import hashlib
import re
from collections.abc import Mapping
from typing import Any, TypeAlias

import keras

from fisher_da_tf.backbones.backbone import Backbone
from fisher_da_tf.core.model import FisherDA
from fisher_da_tf.named_arrays import Arrays

Variables: TypeAlias = Mapping[str, keras.Variable]


def named_variables(model: FisherDA, backbone: Backbone) -> Variables:
    """Returns the model's variables, dropout's state included, in Keras's order.

    Names look like `head/classifier/kernel`, `criteria/adversarial/bias.2` (the third there) and
    `backbone/1/gamma.7`. The last is counted in the stock backbone's stages, so it is the same
    wherever the backbone is cut and however it is rewritten.
    """
    head = model.head
    owners: dict[str, keras.Layer | None] = {}
    for index, stage in enumerate(backbone.stages):
        owners[f"backbone/{index}"] = stage
    for layer in (*head.means.values(), head.bottleneck, head.classifier):
        owners[f"head/{layer.name}"] = layer
    owners["head"] = head
    owners["fisher_centers"] = model.fisher_centers
    owners["gate"] = model.unknown_gate
    for criterion in model.criteria:
        owners[f"criteria/{criterion.name}"] = criterion
    owners["model"] = model  # What a subclass adds.

    names: dict[int, str] = {}
    seen: collections.Counter[str] = collections.Counter()
    for prefix, owner in owners.items():
        for variable in () if owner is None else owner.variables:
            if id(variable) not in names:
                # Keras numbers unnamed variables by how many the process has made.
                name = f"{prefix}/{re.sub(r'_[0-9]+$', '', variable.name)}"
                names[id(variable)] = f"{name}.{seen[name]}" if seen[name] else name
                seen[name] += 1
    return {names[id(variable)]: variable for variable in model.variables}


def optimizer_variables(model: FisherDA, variables: Variables) -> Variables:
    """Returns the state of the model's `PaperSGD`, with the loss scale if it trains in float16."""
    outer: Any = model.optimizer
    inner = getattr(outer, "inner_optimizer", outer)
    names = {id(variable): name for name, variable in variables.items()}
    state = {"iterations": inner.iterations}
    for weight, velocity in zip(model.trainable_variables, inner.velocities, strict=True):
        state[f"velocity/{names[id(weight)]}"] = velocity
    if inner is not outer:
        state["good_steps"] = outer.step_counter
        state["loss_scale"] = outer.dynamic_scale
    return state


def read(variables: Variables) -> Arrays:
    """Returns a copy of the variables' values."""
    return {name: variable.numpy() for name, variable in variables.items()}


def digest(weights: Arrays) -> str:
    """Returns a short name for these values."""
    found = hashlib.sha256()
    for name in sorted(weights):
        found.update(weights[name].tobytes())
    return found.hexdigest()[:12]


def assign(variables: Variables, weights: Arrays) -> None:
    """Gives each variable the value of the same name, if there is one."""
    for name, variable in variables.items():
        if name in weights:
            variable.assign(weights[name])
