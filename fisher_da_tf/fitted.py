"""What running a stage leaves: plain data, and no live model."""

import dataclasses
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from fisher_da_tf.training.history import History


class Sample(NamedTuple):
    """What a model makes of M examples of one domain.

    Attributes:
        rows: [M], their places in the domain.
        pooled: [M, D], the encoder's vectors.
        features: The bottleneck's output for them: for the target, only for its first rows.
    """

    rows: np.ndarray
    pooled: np.ndarray
    features: np.ndarray


@dataclasses.dataclass(frozen=True, kw_only=True, eq=False)
class Fitted:
    """A trained stage at its selected checkpoint. Nothing in it grows with rows × classes.

    Attributes:
        weights: Those that the stage could change, by name. See `weights.named_variables`.
        history: Its checkpoints.
        step: The step that training reached.
        resumed_from_step: The step that it was found at, or 0.
        classes: [N], its answer for each target example.
        last_classes: [N], those of the last checkpoint.
        probabilities: Its own class probabilities for the first rows of the target.
        source: A sample of the source, with each class in it.
        target: The whole target.
        predicted_shares: [K], the mean class probabilities over the target.
        taught_shares: [K], the class shares in the teacher's last lesson, if it gave one.
        effective_sample_size: Of the importance weights, if they selected the checkpoint.
        divergence: Why training stopped, if a loss ran away after a good checkpoint.
    """

    weights: Mapping[str, np.ndarray]
    history: History
    step: int
    resumed_from_step: int
    classes: np.ndarray
    last_classes: np.ndarray
    probabilities: np.ndarray
    source: Sample
    target: Sample
    predicted_shares: np.ndarray
    taught_shares: np.ndarray | None
    effective_sample_size: float | None
    divergence: str | None

    @property
    def selected_step(self) -> int:
        """The step of the selected checkpoint."""
        return self.history.steps[self.history.best]
