"""A backbone cut into a frozen prefix, run once per image, and a suffix that trains."""

import dataclasses
import functools
import hashlib
import threading
from collections.abc import Callable

import keras
import numpy as np
import tensorflow as tf

from fisher_da_tf.backbones import frozen_blocks, rewriting
from fisher_da_tf.backbones.backbone import Backbone, chain
from fisher_da_tf.core.views import SQUASHING, VIEW_COUNTS, ViewAverage
from fisher_da_tf.core.workarounds import uses_onednn

# Raise this when decoding, resizing or a rewrite changes its output, to retire cached features.
_PREPROCESSING_VERSION = 1
_VECTOR_BATCH_SIZE = 1024
_BUILDING = threading.Lock()


@dataclasses.dataclass(frozen=True, eq=False)
class Encoder:
    """A backbone whose first `frozen_count` stages are frozen, in the given precision.

    With a frozen prefix, an image is stored as that prefix's output for each view. Without one,
    it is stored as resized pixels, and views are cut during training.

    Attributes:
        backbone: The network.
        frozen_count: The number of stages in the prefix.
        views: The crops of an image: `"center"`, `"mirror"` or `"ten_crop"`.
        precision: The name of a Keras dtype policy, such as `"mixed_bfloat16"`.
        batch_norm: Whether a pretrained suffix keeps its statistics (`"frozen"`) or uses each
            batch's (`"batch"`).
    """

    backbone: Backbone
    frozen_count: int
    views: str
    precision: str
    batch_norm: str = "frozen"

    def fresh(self) -> "Encoder":
        """Returns an encoder with its own copy of the suffix, so that this one never changes."""
        if self.is_frozen:
            return self
        return dataclasses.replace(self, backbone=self.backbone.copied_from(self.frozen_count))

    def untrained(self) -> "Encoder":
        """Returns the encoder whose stored features need no training.

        They are a pretrained backbone's output, or else the scaled input.
        """
        if self.backbone.pretrained:
            count = len(self.backbone.stages)
        else:
            count = max(self.backbone.fixed_count, 1)
        if count == self.frozen_count:
            return self
        return dataclasses.replace(self, frozen_count=count)

    @property
    def is_frozen(self) -> bool:
        """Whether nothing in the backbone trains."""
        return self.frozen_count == len(self.backbone.stages)

    @property
    def stores_pixels(self) -> bool:
        """Whether an example is stored as an image."""
        return not self.frozen_count and self.backbone.size is not None

    @property
    def stores_columns(self) -> bool:
        """Whether an example is stored as a table's scaled columns.

        Pseudo-labels come from those, as the network's output is trained on the pseudo-labels.
        """
        return bool(self.frozen_count) and not self.backbone.pretrained

    @property
    def batch_size(self) -> int:
        """How many images to run at once: few enough for a CPU's cache, enough to fill a GPU."""
        if not self.backbone.pretrained:
            return 256
        views = 64 if tf.config.get_visible_devices("GPU") else 8
        return max(1, views // VIEW_COUNTS[self.views])

    @functools.cached_property
    def view_shape(self) -> tuple[int, ...]:
        """The shape of one view where the suffix takes it."""
        prefix = chain(self.backbone.stages[: self.frozen_count], self.backbone.input_shape)
        return tuple(prefix.output_shape[1:])

    def stored_spec(self) -> tuple[tuple[int, ...], str]:
        """Returns the shape and type that an image is stored in."""
        if not self.frozen_count:
            assert self.backbone.size
            return (self.backbone.size, self.backbone.size, 3), "uint8"
        # Feature maps are large, and no more exact than this under mixed precision.
        is_halved = not self.is_frozen and self.precision != "float32"
        dtype = "float16" if is_halved else "float32"
        return (VIEW_COUNTS[self.views], *self.view_shape), dtype

    @functools.cached_property
    def fingerprint(self) -> str:
        """The feature cache's key: a hash of all that decides what is stored for an image."""
        parts: list[object] = [_PREPROCESSING_VERSION, self.stored_spec()]
        if self.backbone.reduces_jpegs:
            parts.append("reduced JPEGs")
        if self.backbone.resizing != SQUASHING:
            parts.append(self.backbone.resizing)
        if self.frozen_count:
            parts += [self.prefix_fingerprint, self.views, self.precision]
        return hashlib.sha256(repr(parts).encode()).hexdigest()[:24]

    @functools.cached_property
    def prefix_fingerprint(self) -> str:
        """The `Backbone.fingerprint` of the frozen stages."""
        return self.backbone.fingerprint(self.frozen_count)

    def encode_images(self, pixels: np.ndarray) -> np.ndarray:
        """Turns resized images [B, size, size, 3] into what is stored."""
        if not self.frozen_count:
            return pixels
        with _BUILDING:  # From Python 3.12 on, `cached_property` has no lock of its own.
            prefix = self._prefix
        return prefix(pixels).numpy()

    def encode_vectors(self, vectors: np.ndarray) -> np.ndarray:
        """Turns vectors [N, D] into what is stored: one view of each."""
        if not self.frozen_count:
            return vectors[:, None]
        starts = range(_VECTOR_BATCH_SIZE, len(vectors), _VECTOR_BATCH_SIZE)
        batches = np.split(vectors, starts)
        return np.concatenate([self._prefix(batch) for batch in batches])

    @functools.cached_property
    def _prefix(self) -> Callable[[np.ndarray], tf.Tensor]:
        backbone = self.backbone
        stages = backbone.stages[: self.frozen_count]
        for stage in stages:
            rewriting.set_precision(stage, self.precision)
        stages = frozen_blocks.folded([rewriting.for_inference(stage) for stage in stages])
        network = chain(stages, backbone.input_shape)
        views = backbone.views(self.views) if backbone.size else tf.identity
        shape = (-1, VIEW_COUNTS[self.views], *self.view_shape)

        @tf.function(jit_compile=backbone.prefers_xla and not uses_onednn(), autograph=False)
        def run(examples: tf.Tensor) -> tf.Tensor:
            inputs = tf.reshape(views(examples), (-1, *backbone.input_shape))
            outputs = tf.cast(network(inputs), "float32")
            return tf.reshape(outputs, shape)

        return run

    def suffix(self) -> keras.Model:
        """Returns the trainable model from views [N, V, ...] to [N, D]. It shares the weights."""
        stages = self.backbone.stages[self.frozen_count :]
        for stage in stages:
            rewriting.set_precision(stage, self.precision)
        batch_norm = self.batch_norm if self.backbone.pretrained else "batch"
        stages = [rewriting.for_training(stage, batch_norm) for stage in stages]
        body = chain(stages, self.view_shape)
        return chain([ViewAverage(body)], (None, *self.view_shape))

    def whole(self) -> keras.Model:
        """Returns the model to save, in float32: from vectors or images of any size to [N, D]."""
        for stage in self.backbone.stages:
            rewriting.set_precision(stage, "float32")
        body = chain(self.backbone.stages, self.backbone.input_shape)
        if self.backbone.size is None:
            return body
        views = self.backbone.views(self.views)
        return chain([views, ViewAverage(body, name="view_average")], (None, None, 3))
