"""The running means of a model's named loss terms."""

from collections.abc import Mapping

import keras
from keras import ops

from fisher_da_tf.core.losses import Tensor


class LossTerms(keras.metrics.Metric):
    """Averages each named term over steps, whatever names a subclass brings.

    It stops at the first step that is not finite. One step later every term would be NaN, and
    the one at fault could no longer be told.
    """

    def __init__(self) -> None:
        super().__init__(name="loss_terms", dtype="float32")
        self.means: dict[str, keras.metrics.Mean] = {}

    def update_state(self, terms: Mapping[str, Tensor]) -> None:
        for name in terms:
            if name not in self.means:
                self.means[name] = keras.metrics.Mean(dtype="float32")
        healthy = ops.isfinite(sum(mean.total for mean in self.means.values()))
        for name, value in terms.items():
            self.means[name].update_state(ops.where(healthy, value, 0.0), healthy)

    def result(self) -> dict[str, Tensor]:
        return {name: mean.result() for name, mean in self.means.items()}

    def reset_state(self) -> None:
        for mean in self.means.values():
            mean.reset_state()
