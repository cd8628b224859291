"""From a model's outputs to its answers: in training, in the report and in every export."""

from typing import Any, NamedTuple

import keras
import tensorflow as tf
from keras import ops

from fisher_da_tf.core.layers import register
from fisher_da_tf.core.losses import Tensor

UNKNOWN = -1  # The answer for an example of none of the classes.


class Decision(NamedTuple):
    """A model's answers, as tensors or as arrays.

    Attributes:
        classes: [N], class numbers or `UNKNOWN`.
        confidences: [N], the probability that each answer is right.
    """

    classes: Tensor
    confidences: Tensor

    def numpy(self) -> "Decision":
        """Returns eager tensors as arrays."""
        return Decision(*(tensor.numpy() for tensor in self))

    def take(self, rows: Tensor) -> "Decision":
        """Returns some rows of arrays."""
        return Decision(*(array[rows] for array in self))


def decide(
    probabilities: Tensor, unknown: Tensor | None = None, threshold: float = 0.5
) -> Decision:
    """Answers each example from its own outputs alone.

    Args:
        probabilities: [N, K], of each class, given that the example is of one of them.
        unknown: [N], the probability that it is of none, if the model may say so.
        threshold: The probability above which it does.
    """
    classes = tf.argmax(probabilities, axis=1)
    confidences = tf.reduce_max(probabilities, axis=1)
    if unknown is None:
        return Decision(classes, confidences)
    is_unknown = unknown > threshold
    return Decision(
        tf.where(is_unknown, tf.constant(UNKNOWN, classes.dtype), classes),
        tf.where(is_unknown, unknown, (1 - unknown) * confidences),
    )


@register
class Calibration(keras.layers.Layer):
    """Turns a classifier's probabilities [N, K] into ones that mean what they say.

    The classes keep their order.

    Args:
        sharpness: The factor on the logits.
        doubt: The share of the probability that is spread evenly over the classes, for the
            mistakes that a shift makes a classifier sure of.
        accept_above: If it is set, an export accepts the answers with a higher confidence.
    """

    def __init__(
        self,
        sharpness: float = 1.0,
        doubt: float = 0.0,
        accept_above: float | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**{"dtype": "float32", **kwargs})
        self.sharpness = sharpness
        self.doubt = doubt
        self.accept_above = accept_above
        self.built = True

    def call(self, probabilities: Tensor) -> Tensor:
        scaled = ops.softmax(self.sharpness * ops.log(probabilities + 1e-30))
        return (1 - self.doubt) * scaled + self.doubt / probabilities.shape[-1]

    def get_config(self) -> dict[str, Any]:
        names = "sharpness", "doubt", "accept_above"
        return super().get_config() | {name: getattr(self, name) for name in names}
