"""Layers that show a backbone several views of each image and average what it makes of them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import keras
import tensorflow as tf
from keras import ops

from fisher_da_tf.core.checks import check_choice
from fisher_da_tf.core.layers import Shape, register
from fisher_da_tf.core.losses import Tensor

VIEW_COUNTS = {"center": 1, "mirror": 2, "ten_crop": 10}


def size_before_crop(crop: int) -> int:
    """Returns the side of the image that a crop is cut from: 256 for 224, as for ImageNet."""
    return crop * 8 // 7


class Resizing(NamedTuple):
    """How an image is brought to a network's size.

    Attributes:
        keeps_aspect: Whether its central square is taken. If not, all of it is squashed.
        interpolation: A method of `tf.image.resize`.
    """

    keeps_aspect: bool = False
    interpolation: str = "bilinear"


SQUASHING = Resizing()


def resize(pixels: Tensor, height: int, width: int, how: Resizing = SQUASHING) -> Tensor:
    """Resizes one image or a batch to whole float32 values. Doing it twice changes nothing."""
    if how.keeps_aspect:
        sides = tf.shape(pixels)[-3:-1]
        side = tf.reduce_min(sides)
        top, left = tf.unstack((sides - side) // 2)
        pixels = pixels[..., top : top + side, left : left + side, :]
    resized = tf.image.resize(pixels, (height, width), how.interpolation, antialias=True)
    if how.interpolation != "bilinear":  # The others overshoot at an edge.
        resized = tf.clip_by_value(resized, 0, 255)
    return tf.round(resized)


@register
class Views(keras.layers.Layer):
    """Turns images [N, H, W, 3] of any size into views [N, V, crop, crop, 3].

    Args:
        size: The side that images are resized to.
        crop: The side of a view.
        views: `"center"`, `"mirror"` (the centre and its mirror image), or `"ten_crop"` (the
            centre, the corners and their mirror images). Where `crop` is `size`, the centre is
            the whole image, and a corner is seven eighths of its side, enlarged.
        reduces_jpegs: Tells whatever decodes files for it that a JPEG may be decoded at a half, a
            quarter or an eighth of its size, as long as neither side falls below `size`.
        resizing: The fields of a `Resizing`.
        window: Tells the decoder which values of a picture of more than 8 bits are black and white.
    """

    def __init__(
        self,
        size: int,
        crop: int,
        views: str = "center",
        reduces_jpegs: bool = False,
        resizing: Sequence[Any] = SQUASHING,
        window: Sequence[float] | None = None,
        **kwargs: Any,
    ) -> None:
        check_choice("views", views, VIEW_COUNTS)
        super().__init__(**{"dtype": "float32", **kwargs})
        self.size = size
        self.crop = crop
        self.views = views
        self.reduces_jpegs = reduces_jpegs
        self.window = window
        self.resizing = Resizing(*resizing)
        self.supports_jit = False  # XLA lacks an antialiased resize, and Keras picks XLA on a GPU.

    def call(self, pixels: Tensor) -> Tensor:
        if tuple(pixels.shape[1:3]) != (self.size, self.size):
            pixels = resize(pixels, self.size, self.size, self.resizing)
        near = (self.size - self.crop) // 2
        crops = [pixels[:, near : near + self.crop, near : near + self.crop]]
        if self.views == "ten_crop":
            crops += self._corners(pixels)
        if self.views != "center":
            crops += [ops.flip(crop, axis=2) for crop in crops]
        return ops.cast(ops.stack(crops, axis=1), "float32")

    def compute_output_shape(self, pixels_shape: Shape) -> Shape:
        return (pixels_shape[0], VIEW_COUNTS[self.views], self.crop, self.crop, 3)

    def get_config(self) -> dict[str, Any]:
        names = "size", "crop", "views", "reduces_jpegs"
        config = super().get_config() | {name: getattr(self, name) for name in names}
        config["resizing"] = list(self.resizing)
        return config | ({"window": list(self.window)} if self.window else {})

    def _corners(self, pixels: Tensor) -> list[Tensor]:
        side = self.size
        if side == self.crop:
            side = size_before_crop(self.crop)
            # Enlarging needs no antialiasing, which XLA and LiteRT lack.
            pixels = tf.image.resize(pixels, (side, side))
        starts = (0, side - self.crop)
        return [pixels[:, y : y + self.crop, x : x + self.crop] for y in starts for x in starts]


@register
class ViewAverage(keras.layers.Layer):
    """Runs `body` on each view of [N, V, ...] and averages its features to [N, D]."""

    def __init__(self, body: keras.Model, **kwargs: Any) -> None:
        super().__init__(**{"dtype": "float32", "autocast": False, **kwargs})
        self.body = body
        self.built = True

    def call(self, views: Tensor, training: bool = False) -> Tensor:
        flat = ops.reshape(views, (-1, *self.body.input_shape[1:]))
        features = ops.cast(self.body(flat, training=training), "float32")
        return ops.mean(ops.reshape(features, (-1, ops.shape(views)[1], features.shape[1])), axis=1)

    def compute_output_shape(self, views_shape: Shape) -> Shape:
        return (views_shape[0], self.body.output_shape[-1])

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"body": keras.saving.serialize_keras_object(self.body)}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> "ViewAverage":
        return cls(**config | {"body": keras.saving.deserialize_keras_object(config["body"])})
