"""The paper's optimiser and learning-rate schedule."""

from collections.abc import Iterable, Sequence
from typing import Any

import keras
import tensorflow as tf
from keras import ops

from fisher_da_tf.core import workarounds
from fisher_da_tf.core.checks import check_at_least
from fisher_da_tf.core.layers import register
from fisher_da_tf.core.losses import Tensor


@register
class InversePowerDecay(keras.optimizers.schedules.LearningRateSchedule):
    """The learning rate η₀ / (1 + ω · step)^ρ.

    Args:
        initial_learning_rate: η₀.
        decay_rate: ω.
        power: ρ.

    Example:

    >>> schedule = fda.InversePowerDecay(1.0, decay_rate=0.001, power=1)
    >>> float(schedule(1000))
    0.5
    """

    def __init__(
        self, initial_learning_rate: float = 1e-3, decay_rate: float = 1e-3, power: float = 0.75
    ) -> None:
        check_at_least(
            0, initial_learning_rate=initial_learning_rate, decay_rate=decay_rate, power=power
        )
        self.initial_learning_rate = initial_learning_rate
        self.decay_rate = decay_rate
        self.power = power

    def __call__(self, step: Tensor) -> Tensor:
        slowdown = ops.power(1 + self.decay_rate * ops.cast(step, "float32"), self.power)
        return self.initial_learning_rate / slowdown

    def get_config(self) -> dict[str, Any]:
        return {
            "initial_learning_rate": self.initial_learning_rate,
            "decay_rate": self.decay_rate,
            "power": self.power,
        }


@register
class PaperSGD(keras.optimizers.Optimizer):
    """Nesterov SGD as the paper runs it, with a higher rate for new layers.

    Keras's `SGD` applies weight decay outside the momentum, which makes it about ten times weaker,
    and has one rate for all weights.

    Args:
        learning_rate: The backbone's rate: a number or a schedule. The paper's by default.
        momentum: Nesterov momentum.
        l2: Weight decay, added to the gradient.
        head_multiplier: How much faster than the backbone the other weights learn.
        max_gradient_norm: The length that each weight's gradient is cut to, if any. Keras's
            `clipnorm` acts on each replica's part of it, and so depends on their number.

    Example:

    >>> model = fda.FisherDA(keras.Sequential([keras.layers.Dense(8)]), 3)
    >>> model.compile(fda.PaperSGD(fda.InversePowerDecay(3e-3), max_gradient_norm=1))
    """

    def __init__(
        self,
        learning_rate: Any = None,
        momentum: float = 0.9,
        l2: float = 5e-4,
        head_multiplier: float = 10.0,
        max_gradient_norm: float | None = None,
        **kwargs: Any,
    ) -> None:
        check_at_least(0, momentum=momentum, l2=l2, head_multiplier=head_multiplier)
        check_at_least(0, max_gradient_norm=max_gradient_norm or 0)
        super().__init__(InversePowerDecay() if learning_rate is None else learning_rate, **kwargs)
        self.momentum = momentum
        self.l2 = l2
        self.head_multiplier = head_multiplier
        self.max_gradient_norm = max_gradient_norm
        self._backbone_weights: Any = None

    def set_backbone(self, backbone: keras.layers.Layer) -> None:
        """Names the layer that learns at the base rate. Until then, all weights do."""
        # A function, so that a backbone which is built later counts and is not saved twice.
        self._backbone_weights = lambda: backbone.weights

    def build(self, variables: Sequence[keras.Variable]) -> None:
        if self.built:
            return
        super().build(variables)
        self.velocities = self.add_optimizer_variables(variables, "velocity")
        base: Iterable[Any] = self._backbone_weights() if self._backbone_weights else variables
        slow = {id(weight) for weight in base}
        self._multipliers = [1.0 if id(v) in slow else self.head_multiplier for v in variables]

    def update_step(self, gradient: Tensor, variable: Tensor, learning_rate: Tensor) -> None:
        index = workarounds.variable_index(self, variable)
        gradient = ops.cast(tf.convert_to_tensor(gradient), variable.dtype)
        if self.max_gradient_norm:
            length = ops.sqrt(2 * tf.nn.l2_loss(gradient))
            gradient *= self.max_gradient_norm / ops.maximum(length, self.max_gradient_norm)
        # One kernel, in place. As separate ops, the update takes longer than a head's gradients.
        tf.raw_ops.ResourceApplyMomentum(
            var=variable.handle,
            accum=self.velocities[index].handle,
            lr=ops.cast(learning_rate, variable.dtype) * self._multipliers[index],
            grad=gradient + variable * self.l2,
            momentum=ops.cast(self.momentum, variable.dtype),
            use_nesterov=True,
        )

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {
            "momentum": self.momentum,
            "l2": self.l2,
            "head_multiplier": self.head_multiplier,
            "max_gradient_norm": self.max_gradient_norm,
        }
