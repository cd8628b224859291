"""A backbone as a sequence of stages, which can be cut into a frozen part and a trained part."""

import dataclasses
import hashlib
from collections.abc import Callable, Sequence

import keras
import numpy as np

from fisher_da_tf.core.layers import Shape
from fisher_da_tf.core.views import SQUASHING, Resizing, Views


@dataclasses.dataclass(frozen=True)
class Backbone:
    """Keras layers that turn a vector, or a crop of an image in pixels from 0 to 255, into [D].

    Attributes:
        identity: What the weights do not show, such as the model's name and its pixel scaling.
            Runs store it, so its form must not change.
        stages: The layers, in order.
        input_shape: The shape of one crop or vector.
        size: The side that images are resized to before they are cropped. `None` for vectors.
        last_stage: The index in `stages` where `finetune="last_stage"` starts, if it is known.
        pretrained: Whether it comes with trained weights.
        prefers_xla: Whether XLA makes it faster, where oneDNN does not run it.
        fixed_count: If it is not pretrained, how many of its first stages only scale the input.
        reduces_jpegs: See `Views`.
        resizing: How images are brought to `size`.
        text_encoder: From texts and a precision to vectors [N, D] like the images', if it has one.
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
    resizing: Resizing = SQUASHING
    text_encoder: Callable[[Sequence[str], str], np.ndarray] | None = None

    def frozen_count(self, finetune: str) -> int | None:
        """Returns how many stages stay frozen, or `None` if the backbone cannot be cut there."""
        if not self.pretrained:
            return self.fixed_count
        counts = {"all": 0, "last_stage": self.last_stage, "none": len(self.stages)}
        return counts[finetune]

    def views(self, views: str) -> Views:
        """Returns the layer that resizes and crops images for this backbone."""
        crop = self.input_shape[0]
        assert self.size and crop
        return Views(self.size, crop, views, self.reduces_jpegs, self.resizing, name="views")

    def copied_from(self, start: int) -> "Backbone":
        """Returns a backbone whose stages from `start` on have their own copy of the weights."""
        originals = self.stages[start:]
        copies = []
        for stage in originals:
            config = keras.saving.serialize_keras_object(stage)
            copies.append(keras.saving.deserialize_keras_object(config))
        stages = [*self.stages[:start], *copies]

        if not all(stage.built for stage in (*self.stages, *copies)):
            chain(self.stages, self.input_shape)  # Chaining builds the stages.
            chain(stages, self.input_shape)
        for original, copy in zip(originals, copies, strict=True):
            for variable, copied in zip(original.variables, copy.variables, strict=True):
                copied.assign(variable.numpy())
                copied.trainable = variable.trainable
        return dataclasses.replace(self, stages=stages)

    def weights_digest(self) -> str:
        """Returns a hash of the weights alone, which is the same wherever they were loaded from."""
        digest = hashlib.sha256()
        for stage in self.stages:
            for weight in stage.weights:
                digest.update(weight.numpy().tobytes())
        return digest.hexdigest()

    def fingerprint(self, count: int) -> str:
        """Returns a hash of all that decides the output of the first `count` stages.

        Runs store it, so the way in which it is computed must not change.
        """
        description = repr((self.identity, self.input_shape, self.size, count))
        digest = hashlib.sha256(description.encode())
        for stage in self.stages[:count]:
            digest.update(type(stage).__name__.encode())
            for weight in stage.weights:
                digest.update(weight.numpy().tobytes())
        return digest.hexdigest()


def chain(stages: Sequence[keras.layers.Layer], input_shape: Shape) -> keras.Model:
    """Joins stages into a functional model. With no stages, the model returns its input."""
    inputs = keras.Input(input_shape, dtype="float32")
    x = inputs
    for stage in stages or [keras.layers.Identity(dtype="float32")]:
        x = stage(x)
    return keras.Model(inputs, x)
