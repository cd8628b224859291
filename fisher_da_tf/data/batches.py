"""Training batches that depend on the seed and the step alone, so that a run resumes anywhere."""

import dataclasses
from collections.abc import Iterator
from typing import Any

import numpy as np
import tensorflow as tf

from fisher_da_tf.row_file import RowFile

_CHUNK_BYTES = 2**23  # Several steps are gathered at once, which spares calls into Python.
_NOISE_PER_EXAMPLE = 5  # Uniform numbers, for a crop's area, aspect ratio, top, left and mirroring.

# Each use of randomness has a stream of its own, which is part of its generator's seed.
_NOISE_STREAM = 0
_SOURCE_STREAM = 1
_TARGET_STREAM = 2

_PseudoLabels = np.ndarray | RowFile | None


@dataclasses.dataclass(frozen=True)
class Cropping:
    """Random resized crops of stored pixels or feature maps.

    Attributes:
        side: The side of a crop once it is resized.
        least_area: The smallest fraction of the image that a crop covers.
        mirror: Whether half the crops are mirrored.
    """

    side: int
    least_area: float
    mirror: bool

    def __call__(self, pixels: tf.Tensor, noise: tf.Tensor) -> tf.Tensor:
        """Turns pixels [B, H, W, 3] and uniform noise [B, 5] into views [B, 1, side, side, 3]."""
        area, aspect, top, left, flip = tf.unstack(noise, _NOISE_PER_EXAMPLE, axis=1)
        area = self.least_area + (1 - self.least_area) * area
        aspect = (4 / 3) ** (2 * aspect - 1)
        height = tf.minimum(tf.sqrt(area * aspect), 1.0)
        width = tf.minimum(tf.sqrt(area * (1 / aspect)), 1.0)
        top = top * (1 - height)
        left = left * (1 - width)
        if self.mirror:
            # A box whose left edge is to the right of its right edge gives a mirrored crop.
            left = tf.where(flip < 0.5, left + width, left)
            width = tf.where(flip < 0.5, -width, width)
        boxes = tf.stack([top, left, top + height, left + width], axis=1)
        boxes = tf.clip_by_value(boxes, 0.0, 1.0)
        rows = tf.range(tf.shape(pixels)[0])
        crops = tf.image.crop_and_resize(pixels, boxes, rows, (self.side, self.side))
        return crops[:, None]


@dataclasses.dataclass(frozen=True, eq=False)
class Batches:
    """Draws paired batches of source and target examples for `FisherDA`.

    A view is one stored version of an example, such as a crop or a mirror image. A chunk holds the
    batches of several steps, as a dictionary of arrays [steps, examples, ...].

    Attributes:
        source: Stored examples: views [N, V, ...] or, with `cropping`, pixels [N, H, W, 3].
        source_labels: [N], their class ids.
        source_rows: The source examples to train on. One that is listed twice comes twice as often.
        target: Stored like `source`, or `None` to leave the target's half of a batch empty.
        batch_size: Examples per domain, over all replicas.
        seed: Decides the order, the views and the crops.
        cropping: How views are cut from pixels, or from stored views that are feature maps.
        target_rows: The target examples to train on, if not all.
    """

    source: np.ndarray
    source_labels: np.ndarray
    source_rows: np.ndarray
    target: np.ndarray | None
    batch_size: int
    seed: int
    cropping: Cropping | None = None
    target_rows: np.ndarray | None = None

    def dataset(
        self, steps: range, pseudo_labels: _PseudoLabels, context: tf.distribute.InputContext
    ) -> tf.data.Dataset:
        """Returns, for each step, a batch for each replica of this process.

        Args:
            steps: The training steps.
            pseudo_labels: The target's class probabilities [N, K], if training uses any.
            context: Says which part of each batch belongs to this process.
        """
        replica_size = context.get_per_replica_batch_size(self.batch_size)
        shard_size = self.batch_size // context.num_input_pipelines
        shard_start = context.input_pipeline_id * shard_size
        shard = slice(shard_start, shard_start + shard_size)

        def replica_chunks() -> Iterator[dict[str, np.ndarray]]:
            for chunk in self.chunks(steps, pseudo_labels, shard):
                yield _split_among_replicas(chunk, replica_size)

        signature = {}
        for name, array in self._gather(steps[:1], slice(replica_size), pseudo_labels).items():
            signature[name] = tf.TensorSpec((None, *array.shape[1:]), array.dtype)
        dataset = tf.data.Dataset.from_generator(replica_chunks, output_signature=signature)
        if self.cropping:
            dataset = dataset.unbatch().map(self.finish).prefetch(2)
        else:
            dataset = dataset.map(self.finish).prefetch(1).unbatch()

        # Closing an iterator waits for the autotuner, which can sleep for up to a minute.
        options = tf.data.Options()
        options.autotune.enabled = False
        return dataset.with_options(options)

    def chunks(
        self, steps: range, pseudo_labels: _PseudoLabels, shard: slice = slice(None)
    ) -> Iterator[dict[str, np.ndarray]]:
        """Yields the batches of `steps` in chunks, with only the examples in `shard` of each."""
        example_bytes = self.source[0].nbytes
        if pseudo_labels is not None:
            example_bytes += pseudo_labels[np.arange(1)].nbytes
        shard_size = len(range(self.batch_size)[shard])
        steps_per_chunk = max(1, _CHUNK_BYTES // (shard_size * example_bytes))
        for start in range(0, len(steps), steps_per_chunk):
            yield self._gather(steps[start : start + steps_per_chunk], shard, pseudo_labels)

    def finish(self, batch: dict[str, tf.Tensor]) -> tuple[dict[str, Any], tf.Tensor]:
        """Crops and casts one step of a chunk, and returns it as `(inputs, labels)`."""
        inputs = dict(batch)
        for name in ("source", "target"):
            if self.cropping:
                inputs[name] = self.cropping(inputs[name], inputs.pop(f"{name}_noise"))
            inputs[name] = tf.cast(inputs[name], "float32")
        labels = inputs.pop("labels")
        return inputs, labels

    def _gather(
        self, steps: range, shard: slice, pseudo_labels: _PseudoLabels
    ) -> dict[str, np.ndarray]:
        """Returns the chunk of `steps`."""
        source_noise, target_noise = self._noise(steps)[:, :, shard]

        rows = self._draw_rows(self.source_rows, _SOURCE_STREAM, steps)[:, shard]
        chunk = self._load("source", self.source, rows, source_noise)
        chunk["labels"] = self.source_labels[rows]
        if self.target is None:
            return chunk | self._load("target", self.source, rows[:, :0], target_noise[:, :0])

        target_rows = np.arange(len(self.target)) if self.target_rows is None else self.target_rows
        rows = self._draw_rows(target_rows, _TARGET_STREAM, steps)[:, shard]
        if pseudo_labels is not None:
            chunk["pseudo_labels"] = pseudo_labels[rows]
        return chunk | self._load("target", self.target, rows, target_noise)

    def _noise(self, steps: range) -> np.ndarray:
        """Returns uniform noise [2, steps, batch_size, 5], for the source and for the target."""
        shape = (2, self.batch_size, _NOISE_PER_EXAMPLE)
        noise = [self._rng(_NOISE_STREAM, step).random(shape, "float32") for step in steps]
        return np.stack(noise, axis=1)

    def _draw_rows(self, rows: np.ndarray, stream: int, steps: range) -> np.ndarray:
        """Returns [steps, batch_size] of `rows`, which are shuffled anew for each epoch."""
        count = len(rows)
        start = steps.start * self.batch_size
        stop = steps.stop * self.batch_size
        epochs = range(start // count, (stop - 1) // count + 1)
        order = np.concatenate([self._rng(stream, epoch).permutation(count) for epoch in epochs])
        offset = start % count
        order = order[offset : offset + stop - start]
        return rows[order].reshape(len(steps), self.batch_size)

    def _load(
        self, name: str, stored: np.ndarray, rows: np.ndarray, noise: np.ndarray
    ) -> dict[str, np.ndarray]:
        """Returns one domain's part of a chunk: a random view of each row, or what to crop."""
        if not self.cropping:
            views = (noise[..., 0] * stored.shape[1]).astype(int)
            return {name: stored[rows, views][:, :, None]}
        if stored.ndim == 4:  # Pixels.
            return {name: stored[rows], f"{name}_noise": noise}
        # Feature maps are never mirrored, so that number is free to pick among their views.
        views = (noise[..., 4] * stored.shape[1]).astype(int)
        return {name: stored[rows, views], f"{name}_noise": noise}

    def _rng(self, stream: int, index: int) -> np.random.Generator:
        return np.random.default_rng((self.seed, stream, index))


def _split_among_replicas(chunk: dict[str, np.ndarray], replica_size: int) -> dict[str, np.ndarray]:
    """Reshapes a chunk's arrays to [steps * replicas, replica_size, ...]."""
    batch_count = chunk["labels"].size // replica_size
    split = {}
    for name, array in chunk.items():
        size = replica_size if array.size else 0  # The target's half may be empty.
        split[name] = array.reshape(batch_count, size, *array.shape[2:])
    return split
