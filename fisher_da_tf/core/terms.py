"""A model's named loss terms: their form, their running means, and the regularisers' term."""

from collections.abc import Mapping, Sequence

import keras
from keras import ops

from fisher_da_tf.core.losses import Tensor

# The names first show inside a step, and replicas fail on a variable that is created there.
_SLOTS = 64


def as_scalars(terms: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Returns what `compute_losses` gave in float32, and checks that each term is one number."""
    scalars = {name: ops.cast(term, "float32") for name, term in terms.items()}
    shapes = {name: tuple(term.shape) for name, term in scalars.items() if term.shape.rank}
    if shapes:
        raise ValueError(f"`compute_losses` must return scalars. Received: {shapes=}")
    return scalars


def own_penalties(model: keras.Model) -> list[Tensor]:
    """Returns the penalties on the weights that `model` holds itself, outside its layers."""
    inner = {id(weight) for layer in model.layers for weight in layer.weights}
    own = [weight for weight in model.trainable_weights if id(weight) not in inner]
    return [weight.regularizer(weight) for weight in own if weight.regularizer]


def regularization(penalties: Sequence[Tensor]) -> dict[str, Tensor]:
    """Returns the sum of the penalties as a term, or no term if there are none."""
    if not penalties:
        return {}
    return {"regularization": sum(ops.sum(ops.cast(p, "float32")) for p in penalties)}


class LossTerms(keras.metrics.Metric):
    """Averages each named term over steps, whatever names a subclass brings.

    It stops at the first step that is not finite. One step later every term would be NaN, and
    the one at fault could no longer be told.
    """

    def __init__(self) -> None:
        super().__init__(name="loss_terms", dtype="float32")
        self.names: list[str] = []
        self.totals = self.add_variable((_SLOTS,), "zeros", name="totals")
        self.steps = self.add_variable((), "zeros", name="steps")

    def update_state(self, terms: Mapping[str, Tensor]) -> None:
        self.names.extend([name for name in terms if name not in self.names])
        if len(self.names) > _SLOTS:
            raise ValueError(f"A loss has at most {_SLOTS} terms. Received: {len(self.names)}")
        values = ops.stack([terms.get(name, 0.0) for name in self.names])
        values = ops.pad(values, [(0, _SLOTS - len(self.names))])
        healthy = ops.all(ops.isfinite(self.totals))
        self.totals.assign_add(ops.where(healthy, values, 0.0))
        self.steps.assign_add(ops.cast(healthy, "float32"))

    def result(self) -> dict[str, Tensor]:
        means = ops.divide_no_nan(self.totals, self.steps)
        return dict(zip(self.names, ops.unstack(means), strict=False))
