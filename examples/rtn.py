"""Residual transfer networks (Long et al., 2016), as a subclass of `FisherDA`.

python train.py --model_class=examples/rtn.py:RTN --source=S --target=T --workdir=W \
    --fisher=none --transfer=none --entropy_weight=0.1 --pseudo_label_weight=0
"""

from typing import Any

import keras
from keras import ops

import fisher_da_tf as fda


@keras.saving.register_keras_serializable("examples")
class RTN(fda.FisherDA):
    """The source's classifier is the target's plus a small residual, which prediction leaves out.

    Args:
        mmd_weight: The weight of the MMD between the outer products of features and predictions.
    """

    def __init__(self, *args: Any, mmd_weight: float = 0.3, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.mmd_weight = mmd_weight
        # With Keras's larger default weights, the residual takes over from the target's classifier.
        small = {"kernel_initializer": keras.initializers.RandomNormal(stddev=0.01)}
        self.hidden = keras.layers.Dense(self.num_classes, "relu", dtype="float32", **small)
        self.residual = keras.layers.Dense(
            self.num_classes, kernel_initializer="zeros", dtype="float32"
        )

    def compute_losses(self, batch: fda.Batch) -> dict[str, Any]:
        source_logits = batch.source_logits + self.residual(self.hidden(batch.source_logits))
        losses = super().compute_losses(batch._replace(source_logits=source_logits))
        source = _outer(batch.source_features, batch.source_logits)
        target = _outer(batch.target_features, batch.target_logits)
        mmd = fda.joint_mmd([source], [target], batch.alignment_weights)
        return losses | {"tensor_mmd": self.mmd_weight * mmd}

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"mmd_weight": self.mmd_weight}


def _outer(features: Any, logits: Any) -> Any:
    """Returns each example's features [B, P] times its probabilities [B, K], as [B, P · K]."""
    products = features[:, :, None] * ops.softmax(logits)[:, None, :]
    return ops.reshape(products, (-1, features.shape[1] * logits.shape[1]))
