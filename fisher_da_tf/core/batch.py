"""What a training step hands to the losses."""

from typing import NamedTuple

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
    """

    source_features: Tensor
    target_features: Tensor
    source_logits: Tensor
    target_logits: Tensor
    source_labels: Tensor
    sample_weights: Tensor
    class_weights: Tensor
    pseudo_labels: Tensor

    @property
    def alignment_weights(self) -> Tensor:
        """[B], weights that give the source examples the target's class shares."""
        return ops.take(self.class_weights, self.source_labels)
