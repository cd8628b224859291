"""The functions that an export offers."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
import tensorflow as tf

from fisher_da_tf.core.decision import UNKNOWN
from fisher_da_tf.core.model import FisherDA
from fisher_da_tf.core.workarounds import never_alone
from fisher_da_tf.errors import UserError
from fisher_da_tf.serving import network
from fisher_da_tf.serving.about import About
from fisher_da_tf.serving.columns import as_inputs, column_specs
from fisher_da_tf.serving.inputs import InputFormat

Outputs = dict[str, tf.Tensor]
Spec: TypeAlias = tf.TensorSpec | dict[str, tf.TensorSpec]


class Signatures:
    """`serving_default`, `embed` and any `from_pixels` and `monitor`. All call one network.

    Attributes:
        inputs: What the model takes.
        about: Its names.
        functions: The signatures by name.
        root: Owns the variables that they read, for saving.
    """

    def __init__(self, model: FisherDA, about: About | None = None) -> None:
        self.inputs = inputs = InputFormat.of(model)
        self.about = about or About.of(model)
        self._encoder = model.table_encoder
        if (
            not self._encoder
            and self.about.columns
            and len(self.about.columns) != self.vector_width
        ):
            raise UserError(
                f"Give one name for each number in a vector. Received: columns={self.about.columns}"
            )
        self._network = network.trace(model, inputs.shape, bool(self.about.reference))
        self.root = tf.Module()
        self.root.weights = list(self._network.variables)
        spec: Spec
        if self._encoder:
            spec = column_specs(self._encoder)
            prepare = tf.function(self._encoder.encode, autograph=False)
        elif inputs.is_vectors:
            spec = self._vector_spec
            prepare = tf.identity
        else:
            spec = tf.TensorSpec((None,), tf.string, "image_bytes")
            prepare = tf.function(inputs.from_bytes, autograph=False)
        self.functions = {
            "serving_default": _signature(spec, lambda x: self._classify(prepare(x))),
            "embed": _signature(spec, lambda x: {"features": self._network(prepare(x))[0]}),
        }
        if not inputs.is_vectors:
            self.functions["from_pixels"] = self._for_pixels(None, None, self._classify)
        if self.about.reference:
            self.functions["monitor"] = _signature(spec, lambda x: self._inspect(prepare(x)))

    @property
    def vector_width(self) -> int | None:
        """D, or `None` if the model takes images."""
        return self.inputs.shape[0] if self.inputs.is_vectors else None

    @property
    def fixed_size(self) -> tf.types.experimental.Callable:
        """The signature of a single file, which takes vectors or pixels of the model's size."""
        if self.inputs.is_vectors:
            return _signature(self._vector_spec, self._inspect)
        height, width, _ = self.inputs.shape
        return self._for_pixels(height, width, self._inspect)

    @property
    def _vector_spec(self) -> tf.TensorSpec:
        return tf.TensorSpec((None, *self.inputs.shape), name="features")

    def _for_pixels(
        self, height: int | None, width: int | None, answer: Callable[[tf.Tensor], Outputs]
    ) -> tf.types.experimental.Callable:
        """Returns the signature that classifies uint8 images [N, height, width, 3]."""
        spec = tf.TensorSpec((None, height, width, 3), tf.uint8, "pixels")
        return _signature(spec, lambda x: answer(self.inputs.from_pixels(x)))

    def run(self, signature: str, batch: np.ndarray) -> dict[str, np.ndarray]:
        """Returns a signature's outputs by name."""
        outputs = self.functions[signature](as_inputs(never_alone(batch)))
        return {name: x.numpy()[: len(batch)] for name, x in outputs.items()}

    def _classify(self, examples: tf.Tensor) -> Outputs:
        return {name: x for name, x in self._inspect(examples).items() if name != "pooled"}

    def _inspect(self, examples: tf.Tensor) -> Outputs:
        """Also gives the backbone's vectors, if there is a reference to compare them with."""
        _, probabilities, (class_id, confidence), pooled = self._network(examples)
        names = self.about.answer_names
        outputs = {
            "label": tf.gather([names[-1], *names[:-1]], class_id - UNKNOWN),
            "class_id": class_id,
            "confidence": confidence,
            "probabilities": probabilities,
        }
        if self.about.accept_above is not None:
            outputs["accept"] = confidence > self.about.accept_above
        if pooled is not None:
            outputs["pooled"] = pooled
        return outputs


def _signature(
    spec: Spec, function: Callable[[tf.Tensor], Outputs]
) -> tf.types.experimental.Callable:
    return tf.function(function, input_signature=[spec], autograph=False)
