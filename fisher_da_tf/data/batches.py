"""Training batches that depend on the seed and the step alone, so that a run resumes anywhere."""

import dataclasses
from collections.abc import Iterator
from typing import Any

import numpy as np
import tensorflow as tf

from fisher_da_tf.row_file import RowFile

_CHUNK_BYTES = 2**23  # Several steps are gathered at once, which spares calls into Python.


@dataclasses.dataclass(frozen=True)
class Cropping:
    """Random resized crops of stored pixels or feature maps.

    Attributes:
        side: The side of a crop once it is resized.
        least_area: The smallest share of the image that a crop covers.
        mirror: Whether half the crops are mirrored.
    """

    side: int
    least_area: float
    mirror: bool

    def __call__(self, pixels: tf.Tensor, noise: tf.Tensor) -> tf.Tensor:
        """Turns pixels [B, H, W, 3] and uniform noise [B, 5] into views [B, 1, side, side, 3]."""
        area, aspect, top, left, flip = tf.unstack(noise, 5, axis=1)
        area = self.least_area + (1 - self.least_area) * area
        aspect = (4 / 3) ** (2 * aspect - 1)
        height, width = (tf.minimum(tf.sqrt(area * a), 1.0) for a in (aspect, 1 / aspect))
        top, left = top * (1 - height), left * (1 - width)
        if self.mirror:
            left, width = (
                tf.where(flip < 0.5, left + width, left),
                tf.where(flip < 0.5, -width, width),
            )
        boxes = tf.stack([top, left, top + height, left + width], axis=1)
        boxes = tf.clip_by_value(boxes, 0.0, 1.0)
        rows = tf.range(tf.shape(pixels)[0])
        return tf.image.crop_and_resize(pixels, boxes, rows, (self.side, self.side))[:, None]


@dataclasses.dataclass(frozen=True, eq=False)
class Batches:
    """Pairs the domains for `FisherDA`.

    Attributes:
        source: Stored examples: views [N, V, ...] or, with `cropping`, pixels [N, H, W, 3].
        source_labels: [N].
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
        self,
        steps: range,
        pseudo_labels: np.ndarray | RowFile | None,
        context: tf.distribute.InputContext,
    ) -> tf.data.Dataset:
        """Returns, for each of `steps`, a batch for each replica of this process."""
        replica_size = context.get_per_replica_batch_size(self.batch_size)
        width = self.batch_size // context.num_input_pipelines
        mine = slice(context.input_pipeline_id * width, (context.input_pipeline_id + 1) * width)

        def chunks() -> Iterator[dict[str, np.ndarray]]:
            for chunk in self.chunks(steps, pseudo_labels, mine):
                count = chunk["labels"].size // replica_size
                yield {
                    name: value.reshape(count, replica_size if value.size else 0, *value.shape[2:])
                    for name, value in chunk.items()
                }

        sample = self._gather(steps[:1], slice(replica_size), pseudo_labels)
        signature = {k: tf.TensorSpec((None, *v.shape[1:]), v.dtype) for k, v in sample.items()}
        dataset = tf.data.Dataset.from_generator(chunks, output_signature=signature)
        if self.cropping:
            return _untuned(dataset.unbatch().map(self.finish).prefetch(2))
        return _untuned(dataset.map(self.finish).prefetch(1).unbatch())

    def chunks(
        self, steps: range, pseudo_labels: np.ndarray | RowFile | None, mine: slice = slice(None)
    ) -> Iterator[dict[str, np.ndarray]]:
        """Yields `mine` of several steps' examples at a time, as [steps, examples, ...]."""
        label_bytes = 0 if pseudo_labels is None else pseudo_labels[np.arange(1)].nbytes
        width = len(range(self.batch_size)[mine])
        length = max(1, _CHUNK_BYTES // (width * (self.source[0].nbytes + label_bytes)))
        for start in range(0, len(steps), length):
            yield self._gather(steps[start : start + length], mine, pseudo_labels)

    def _gather(
        self, steps: range, mine: slice, pseudo_labels: np.ndarray | RowFile | None
    ) -> dict[str, np.ndarray]:
        """Returns arrays [steps, examples, ...]."""
        shape = (2, self.batch_size, 5)
        noise = np.stack([_rng(self.seed, 0, step).random(shape, "float32") for step in steps], 1)
        rows = self.source_rows[self._order(len(self.source_rows), 1, steps)[:, mine]]
        chunk = self._load("source", self.source, rows, noise[0, :, mine])
        chunk["labels"] = self.source_labels[rows]
        if self.target is None:
            return chunk | self._load("target", self.source, rows[:, :0], noise[1, :, :0])
        rows = np.arange(len(self.target)) if self.target_rows is None else self.target_rows
        rows = rows[self._order(len(rows), 2, steps)[:, mine]]
        if pseudo_labels is not None:
            chunk["pseudo_labels"] = pseudo_labels[rows]
        return chunk | self._load("target", self.target, rows, noise[1, :, mine])

    def _order(self, count: int, stream: int, steps: range) -> np.ndarray:
        """Returns rows [steps, batch_size]: a stretch of an endless row of permutations."""
        start, stop = steps.start * self.batch_size, steps.stop * self.batch_size
        epochs = range(start // count, (stop - 1) // count + 1)
        order = np.concatenate([_rng(self.seed, stream, e).permutation(count) for e in epochs])
        return order[start % count :][: stop - start].reshape(len(steps), self.batch_size)

    def _load(
        self, name: str, stored: np.ndarray, rows: np.ndarray, noise: np.ndarray
    ) -> dict[str, np.ndarray]:
        if self.cropping:
            # Feature maps are never mirrored, so that number is free to pick among their views.
            views = (noise[..., 4] * stored.shape[1]).astype(int)
            cropped = stored[rows] if stored.ndim == 4 else stored[rows, views]
            return {name: cropped, f"{name}_noise": noise}
        views = (noise[..., 0] * stored.shape[1]).astype(int)
        return {name: stored[rows, views][:, :, None]}

    def finish(self, batch: dict[str, tf.Tensor]) -> tuple[dict[str, Any], tf.Tensor]:
        """Turns one step of a chunk into what a model's step takes."""
        batch = dict(batch)
        for name in ("source", "target"):
            if self.cropping:
                batch[name] = self.cropping(batch[name], batch.pop(f"{name}_noise"))
            batch[name] = tf.cast(batch[name], "float32")
        labels = batch.pop("labels")
        return batch, labels


def _untuned(dataset: tf.data.Dataset) -> tf.data.Dataset:
    """Turns off tf.data's tuner. Closing an iterator can wait out its sleep, of up to a minute."""
    options = tf.data.Options()
    options.autotune.enabled = False
    return dataset.with_options(options)


def _rng(*key: int) -> np.random.Generator:
    return np.random.default_rng(key)
