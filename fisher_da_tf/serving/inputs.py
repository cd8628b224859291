"""What a model takes, and how an image becomes that."""

import dataclasses
import math

import keras
import numpy as np
import tensorflow as tf

from fisher_da_tf.core import workarounds
from fisher_da_tf.core.model import FisherDA
from fisher_da_tf.core.views import SQUASHING, Resizing, Views, resize
from fisher_da_tf.data.images.converting import MAX_PIXELS, TOO_LARGE
from fisher_da_tf.data.images.decoding import decode_image
from fisher_da_tf.data.images.headers import pixel_count
from fisher_da_tf.data.images.windows import Window
from fisher_da_tf.errors import UserError

_NARROWEST_IMAGE = 4
_DECODED_AT_ONCE = 4  # Each holds a whole photograph in memory.
_UNDECODABLE = "it is damaged, or is not a JPEG, PNG, BMP or GIF"


@dataclasses.dataclass(frozen=True)
class InputFormat:
    """What one example is.

    Attributes:
        shape: A vector's [D], or that of pixels: [H, W], [H, W, 1] or [H, W, 3].
        least_side: See `decode_image`.
        window: Likewise.
        resizing: How an image is brought to that shape.
    """

    shape: tuple[int, ...]
    least_side: int | None = None
    window: Window | None = None
    resizing: Resizing = SQUASHING

    @classmethod
    def of(cls, model: FisherDA) -> "InputFormat":
        """Returns the format that `model` was built for."""
        config = model.get_build_config() if isinstance(model, FisherDA) else None
        if config is None:
            raise UserError(
                "Only a built FisherDA can be exported: call `fit` or `build` on one first. "
                f"Received: model={model}"
            )
        shape = tuple(config["input_shape"][1:])
        views = views_of(model)
        if None in shape and views:
            shape = (views.size, views.size, 3)
        if not shape or None in shape or shape[2:] not in ((), (1,), (3,)):
            raise UserError(
                f"A model that takes examples of shape {shape} cannot be exported. Build it for "
                "vectors (D,), or for images of a fixed size: (H, W), (H, W, 1) or (H, W, 3)."
            )
        if len(shape) == 2 and _is_signal(model, *shape):
            raise UserError(
                f"Examples of shape {shape} seem to be signals, and an export would take them as "
                f"grey images. Build the model for vectors ({math.prod(shape)},), with "
                f"keras.layers.Reshape({shape}) as its first layer."
            )
        return cls(
            shape, least_side(model), window_of(model), views.resizing if views else SQUASHING
        )

    @property
    def is_vectors(self) -> bool:
        """Whether the examples are vectors rather than images."""
        return len(self.shape) == 1

    def from_pixels(self, pixels: tf.Tensor) -> tf.Tensor:
        """Turns RGB pixels [..., H, W, 3] into examples, in float32 from 0 to 255."""
        if tuple(pixels.shape[-3:-1]) != self.shape[:2]:
            pixels = resize(pixels, self.shape[0], self.shape[1], self.resizing)
        pixels = tf.cast(pixels, tf.float32)
        if self.shape[2:] == (3,):
            return pixels
        luma = tf.reduce_sum(pixels * [0.299, 0.587, 0.114], -1, keepdims=len(self.shape) == 3)
        return tf.round(luma)

    def from_bytes(self, image_bytes: tf.Tensor) -> tf.Tensor:
        """Turns encoded images [N], each of its own size, into examples.

        An image that is too large or cannot be decoded fails the call with its place, from 0.
        """
        count = tf.size(image_bytes)
        blank = tf.zeros(self.shape)

        def decode(place: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
            encoded = image_bytes[place]
            is_allowed = pixel_count(encoded) <= MAX_PIXELS
            example = tf.cond(
                is_allowed,
                lambda: self.from_pixels(decode_image(encoded, self.least_side, self.window)),
                lambda: blank,
            )
            return place, is_allowed, tf.ensure_shape(example, self.shape)

        # A decoder's error names no image, and only a dataset can catch it: by leaving the image
        # out. An element after the last keeps the dataset from being empty.
        decoded = (
            tf.data.Dataset.from_tensor_slices(tf.range(count))
            .map(tf.autograph.experimental.do_not_convert(decode), _DECODED_AT_ONCE, True)
            .ignore_errors()
            .concatenate(tf.data.Dataset.from_tensors((count, True, blank)))
            .batch(tf.cast(count + 1, tf.int64))
        )
        places, is_allowed, examples = decoded.get_single_element()
        is_in_place = tf.equal(places, tf.range(tf.size(places)))
        with tf.control_dependencies([_require(is_in_place, f"cannot be decoded: {_UNDECODABLE}")]):
            within_limit = _require(is_allowed, f"has {TOO_LARGE}")
        with tf.control_dependencies([within_limit]):
            return examples[:-1]

    def samples(self, margin: int = 0) -> np.ndarray:
        """Returns two made-up vectors, or RGB images `margin` pixels wider than an example."""
        rng = np.random.default_rng(0)
        if self.is_vectors:
            return rng.random((2, *self.shape), "float32")
        colours = rng.uniform(0, 255, (2, 6, 6, 3))
        return resize(colours, self.shape[0], self.shape[1] + margin).numpy().astype("uint8")


def least_side(model: FisherDA) -> int | None:
    """Returns the side down to which a JPEG's decoder may reduce it for a model, if it may."""
    views = views_of(model)
    return views.size if views and views.reduces_jpegs else None


def window_of(model: FisherDA) -> Window | None:
    """Returns a model's window for deep pictures, if it was trained on any."""
    views = views_of(model)
    return Window(*views.window) if views and views.window else None


def views_of(model: FisherDA) -> Views | None:
    """Returns a model's first layer, if that is the one that says how to decode files."""
    layers = getattr(model.backbone, "layers", [model.backbone])
    first = next((x for x in layers if not isinstance(x, keras.layers.InputLayer)), None)
    return first if isinstance(first, Views) else None


def _require(is_met: tf.Tensor, complaint: str) -> tf.Operation:
    """Returns an op that fails unless all of `is_met` [N] are true, and names the first example."""
    first = tf.argmin(tf.cast(is_met, tf.int32))
    message = tf.strings.join(["Example ", tf.strings.as_string(first), f" {complaint}."])
    return tf.debugging.Assert(tf.reduce_all(is_met), [message])


def _is_signal(model: FisherDA, steps: int, channels: int) -> bool:
    kinds = keras.layers.Conv1D, keras.layers.SeparableConv1D, keras.layers.RNN
    layers = workarounds.all_layers(model.backbone)
    if any(type(layer).__name__.endswith("Conv2D") for layer in layers):
        return False
    reads_steps = any(isinstance(layer, kinds) for layer in layers)
    return steps != channels and (reads_steps or min(steps, channels) < _NARROWEST_IMAGE)
