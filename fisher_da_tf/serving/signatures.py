"""The functions that an export offers."""

from collections.abc import Callable

import numpy as np
import tensorflow as tf

from fisher_da_tf.core.decision import UNKNOWN
from fisher_da_tf.core.model import FisherDA
from fisher_da_tf.serving import network
from fisher_da_tf.serving.inputs import InputFormat

Outputs = dict[str, tf.Tensor]


class Signatures:
    """`serving_default`, `embed` and, for images, `from_pixels`. All call one traced network.

    Attributes:
        inputs: What the model takes.
        class_names: The K labels.
        unknown_name: The label of an example of none of the classes, if the model has one.
        functions: The signatures by name.
        root: Owns the variables that they read, for saving.
    """

    def __init__(self, model: FisherDA) -> None:
        self.inputs = inputs = InputFormat.of(model)
        self.class_names = [*map(_valid_text, model.class_names)]
        self.unknown_name = _valid_text(model.unknown_gate.answer) if model.unknown_gate else None
        self._network = network.trace(model, inputs.shape)
        self.root = tf.Module()
        self.root.weights = list(self._network.variables)
        if inputs.is_vectors:
            spec, prepare = tf.TensorSpec((None, *inputs.shape), name="features"), tf.identity
        else:
            spec = tf.TensorSpec((None,), tf.string, "image_bytes")
            prepare = tf.function(inputs.from_bytes, autograph=False)
        self.functions = {
            "serving_default": _signature(spec, lambda x: self._classify(prepare(x))),
            "embed": _signature(spec, lambda x: {"features": self._network(prepare(x))[0]}),
        }
        if not inputs.is_vectors:
            self.functions["from_pixels"] = self.for_pixels(None, None)

    @property
    def vector_width(self) -> int | None:
        """D, or `None` if the model takes images."""
        return self.inputs.shape[0] if self.inputs.is_vectors else None

    def for_pixels(self, height: int | None, width: int | None) -> tf.types.experimental.Callable:
        """Returns the signature that classifies uint8 images [N, height, width, 3]."""
        spec = tf.TensorSpec((None, height, width, 3), tf.uint8, "pixels")
        return _signature(spec, lambda x: self._classify(self.inputs.from_pixels(x)))

    def run(self, signature: str, batch: np.ndarray) -> dict[str, np.ndarray]:
        """Returns a signature's outputs by name."""
        return {name: x.numpy() for name, x in self.functions[signature](batch).items()}

    def _classify(self, examples: tf.Tensor) -> Outputs:
        _, probabilities, (class_id, confidence) = self._network(examples)
        return {
            "label": tf.gather([self.unknown_name or "", *self.class_names], class_id - UNKNOWN),
            "class_id": class_id,
            "confidence": confidence,
            "probabilities": probabilities,
        }


def _valid_text(name: str) -> str:
    """A folder's name need not be valid UTF-8, but a JSON response must be."""
    return name.encode(errors="backslashreplace").decode()


def _signature(
    spec: tf.TensorSpec, function: Callable[[tf.Tensor], Outputs]
) -> tf.types.experimental.Callable:
    return tf.function(function, input_signature=[spec], autograph=False)
