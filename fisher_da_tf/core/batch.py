"""What a training step hands to the losses."""

from typing import NamedTuple

import tensorflow as tf
from keras import ops

from fisher_da_tf.core.losses import Tensor


class Batch(NamedTuple):
    """One step's examples from all replicas, in float32.

    Attributes:
        source_features: [B, P], the bottleneck's output.
        target_features: [B, P].
        source_logits: [B, K].
        target_logits: [B, K].
        source_labels: [B], class numbers.
        sample_weights: [B], the source examples' weights in the task loss.
        class_weights: [K], each class's share of the target over its share of the source. All
            ones where the shares are taken to be equal.
        pseudo_labels: [B, K], soft labels of the target examples, made without true ones. A row
            of zeros stands for no label.

    Example:

    >>> features = np.zeros((4, 3))
    >>> logits = np.zeros((4, 2))
    >>> batch = fda.Batch.of(features, features + 1, logits, logits, [0, 1, 0, 1])
    >>> float(fda.CORAL()(batch))
    0.0
    """

    source_features: Tensor
    target_features: Tensor
    source_logits: Tensor
    target_logits: Tensor
    source_labels: Tensor
    sample_weights: Tensor
    class_weights: Tensor
    pseudo_labels: Tensor

    @classmethod
    def of(
        cls,
        source_features: Tensor,
        target_features: Tensor,
        source_logits: Tensor,
        target_logits: Tensor,
        source_labels: Tensor,
    ) -> "Batch":
        """Returns a batch with equal weights and no pseudo-labels, for a model of your own."""
        given = source_features, target_features, source_logits, target_logits
        floats = [ops.cast(x, "float32") for x in given]
        labels = class_numbers(ops.convert_to_tensor(source_labels), floats[3].shape[1])
        weights = ops.ones_like(labels, "float32"), ops.ones(floats[3].shape[1:], "float32")
        return cls._make([*floats, labels, *weights, ops.zeros_like(floats[3])])

    @property
    def alignment_weights(self) -> Tensor:
        """[B], weights that give the source examples the target's class shares."""
        return ops.take(self.class_weights, self.source_labels)

    def labelled(self, confidence: float | None) -> tuple[Tensor, ...]:
        """Returns the source's features and labels, as `FisherCenters` takes them.

        With a `confidence`, the target's follow, and a mask that leaves out those of them whose
        pseudo-label is less sure.
        """
        if confidence is None:
            return self.source_features, self.source_labels
        is_sure = ops.max(self.pseudo_labels, axis=1) >= confidence
        return (
            ops.concatenate([self.source_features, self.target_features]),
            ops.concatenate([self.source_labels, ops.argmax(self.pseudo_labels, axis=1)]),
            ops.concatenate([ops.ones_like(self.source_labels, "bool"), is_sure]),
        )


def class_numbers(labels: Tensor, num_classes: int) -> Tensor:
    """Turns numbers [B] or [B, 1], or one-hot rows [B, K], into int32 [B], and checks them."""
    wanted = f"Labels must be class numbers from 0 to {num_classes - 1}, or one-hot rows."
    values = ops.cast(labels, "float32")
    if len(labels.shape) == 2 and labels.shape[1] == num_classes:
        numbers = ops.argmax(values, axis=1)
        is_valid = (ops.abs(ops.sum(values, axis=1) - 1) < 0.01) & (ops.max(values, axis=1) > 0.5)
    elif tuple(labels.shape[1:]) in ((), (1,), (None,)):
        values = ops.reshape(values, (-1,))
        numbers = ops.cast(values, "int32")
        is_valid = (values >= 0) & (values < num_classes) & ops.equal(values, ops.floor(values))
    else:
        raise ValueError(f"{wanted} Received: labels of shape {labels.shape}")
    # Any other label would train as some class, or drop out of the loss, without a word.
    data = [f"{wanted} Received:", labels]
    with tf.control_dependencies(
        [tf.raw_ops.Assert(condition=ops.all(is_valid), data=data, summarize=64)]
    ):
        return tf.identity(numbers)
