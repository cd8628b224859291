"""Telling examples of none of the classes, from one example alone."""

from typing import Any

import keras
from keras import ops

from fisher_da_tf.core.layers import register
from fisher_da_tf.core.losses import Tensor


@register
class UnknownGate(keras.layers.Layer):
    """Gives the probability [N] that each of a backbone's vectors [N, D] is of no known class.

    A regression on a vector's direction and its nearest prototypes knows the unknown classes that
    the target showed. Beside it, whatever is far from every known prototype is unknown too.

    Args:
        answer: What the model calls such an example.
        width: D.
        num_prototypes: M.
        threshold: The probability above which the model gives that answer.

    Attributes:
        values: Its weights by name. `selection/gate.py` fits them, and says what each is.
    """

    def __init__(
        self, answer: str, width: int, num_prototypes: int, threshold: float, **kwargs: Any
    ) -> None:
        super().__init__(**{"dtype": "float32", **kwargs})
        self.answer = answer
        self.width = width
        self.num_prototypes = num_prototypes
        self.threshold = threshold
        shapes = {
            **dict.fromkeys(("lift", "focus", "bias", "edge", "steepness"), ()),
            **dict.fromkeys(("centre", "weights"), (width + 1,)),
            **dict.fromkeys(("prototype_weights", "known"), (num_prototypes,)),
            "prototypes": (num_prototypes, width + 1),
        }
        for name, shape in shapes.items():
            self.add_weight(shape, "zeros", trainable=False, name=name)
        self.built = True

    @property
    def values(self) -> dict[str, keras.Variable]:
        return {weight.name: weight for weight in self.weights}

    def call(self, pooled: Tensor) -> Tensor:
        own = self.values
        lifted = ops.concatenate([pooled, ops.ones_like(pooled[:, :1]) * own["lift"]], axis=1)
        rows = ops.normalize(ops.normalize(lifted) - own["centre"])
        cosines = ops.matmul(rows, ops.transpose(own["prototypes"]))
        votes = ops.sum(ops.softmax(own["focus"] * cosines) * own["prototype_weights"], axis=1)
        odds = ops.sum(rows * own["weights"], axis=1) + votes + own["bias"]
        nearest = ops.max(cosines + 2 * (own["known"] - 1), axis=1)
        return 1 - ops.sigmoid(-odds) * ops.sigmoid(own["steepness"] * (nearest - own["edge"]))

    def get_config(self) -> dict[str, Any]:
        names = "answer", "width", "num_prototypes", "threshold"
        return super().get_config() | {name: getattr(self, name) for name in names}
