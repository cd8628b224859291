"""From a model's outputs to its answers: in training, in the report and in every export."""

from typing import NamedTuple

import tensorflow as tf

from fisher_da_tf.core.losses import Tensor


class Decision(NamedTuple):
    """A model's answers, as tensors or as arrays.

    Attributes:
        classes: [N], class numbers.
        confidences: [N], the probability of each answer.
    """

    classes: Tensor
    confidences: Tensor

    def numpy(self) -> "Decision":
        """Returns eager tensors as arrays."""
        return Decision(*(tensor.numpy() for tensor in self))

    def take(self, rows: Tensor) -> "Decision":
        """Returns some rows of arrays."""
        return Decision(*(array[rows] for array in self))


def decide(probabilities: Tensor) -> Decision:
    """Answers each example from its own class probabilities [N, K] alone."""
    return Decision(tf.argmax(probabilities, axis=1), tf.reduce_max(probabilities, axis=1))
