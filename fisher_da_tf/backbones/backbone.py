"""A backbone as a row of stages, which can be cut between a frozen part and a trained one."""

import dataclasses
import hashlib
from collections.abc import Sequence

import keras

from fisher_da_tf.core.layers import Shape
from fisher_da_tf.core.views import Views


@dataclasses.dataclass(frozen=True)
class Backbone:
    """Stock layers that turn a view of an image, in pixels from 0 to 255, or a vector into [D].

    Attributes:
        identity: Tells apart backbones whose weights alone would not.
        stages: The layers, in order.
        input_shape: The shape of one view or vector.
        size: The side that images are resized to before a view is cut. `None` for vectors.
        last_stage: The index in `stages` where `finetune="last_stage"` starts, if it is known.
        pretrained: Whether the weights mean anything before training.
        fixed_count: How many stages of one that is not pretrained only scale its input.
        reduces_jpegs: See `Views`.
        prefers_xla: Whether XLA makes it faster, where oneDNN does not run it.
    """

    identity: str
    stages: Sequence[keras.layers.Layer]
    input_shape: Shape
    size: int | None = None
    last_stage: int | None = None
    pretrained: bool = True
    prefers_xla: bool = False
    fixed_count: int = 0
    reduces_jpegs: bool = False

    def frozen_count(self, finetune: str) -> int | None:
        """Returns how many stages stay frozen, or `None` if the backbone cannot be cut there."""
        if not self.pretrained:
            return self.fixed_count
        return {"all": 0, "last_stage": self.last_stage, "none": len(self.stages)}[finetune]

    def views(self, views: str) -> Views:
        """Returns the layer that cuts this backbone's views out of images."""
        assert self.size and self.input_shape[0]
        return Views(self.size, self.input_shape[0], views, self.reduces_jpegs, name="views")

    def copied_from(self, start: int) -> "Backbone":
        """Returns a backbone whose stages from `start` on have weights of their own."""
        copies = [
            keras.saving.deserialize_keras_object(keras.saving.serialize_keras_object(stage))
            for stage in self.stages[start:]
        ]
        stages = [*self.stages[:start], *copies]
        if not all(stage.built for stage in (*self.stages, *copies)):
            for row in (self.stages, stages):
                chain(row, self.input_shape)
        for stage, copy in zip(self.stages[start:], copies, strict=True):
            for variable, copied in zip(stage.variables, copy.variables, strict=True):
                copied.assign(variable.numpy())
                copied.trainable = variable.trainable
        return dataclasses.replace(self, stages=stages)

    def fingerprint(self, count: int) -> str:
        """Returns a digest of all that decides the output of the first `count` stages."""
        digest = hashlib.sha256(repr((self.identity, self.input_shape, self.size, count)).encode())
        for stage in self.stages[:count]:
            digest.update(type(stage).__name__.encode())
            for weight in stage.weights:
                digest.update(weight.numpy().tobytes())
        return digest.hexdigest()


def chain(stages: Sequence[keras.layers.Layer], input_shape: Shape) -> keras.Model:
    """Joins stages into a model. With no stages it passes its input on."""
    x = inputs = keras.Input(input_shape, dtype="float32")
    for stage in stages or [keras.layers.Identity(dtype="float32")]:
        x = stage(x)
    return keras.Model(inputs, x)
