"""What the report needs to know about a finished run."""

import dataclasses
import functools
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from fisher_da_tf.evaluation.truth import Measured


class Embedding(NamedTuple):
    """One model's features for a sample of each domain.

    Args:
        source: [Ns, P] features of the sampled source rows.
        target: [M, P] features of the sampled target rows.
        target_rows: [M] the sampled rows' positions in the whole target.
    """

    source: np.ndarray
    target: np.ndarray
    target_rows: np.ndarray


@dataclasses.dataclass(frozen=True, kw_only=True, eq=False)
class RunSummary:
    """A finished run as plain arrays, with K classes and Nt target rows.

    Args:
        source_name: What to call the source.
        target_name: What to call the target.
        class_names: [K] names.
        settings: The run's settings, by name.
        steps: The step of each checkpoint.
        losses: Each loss term's mean per checkpoint.
        validator: The name of the label-free score that chose the checkpoint.
        scores: That score per checkpoint; higher is better.
        selected_step: The chosen checkpoint's step.
        adapted: Whether the settings made any use of the target.
        source_only_selected: Whether the run's model learnt from the source alone.
        source_labels: [Ns] classes of the source rows sampled in `before` and `after`.
        before: Features before adaptation, if known.
        after: Features of the selected model.
        centers: [K, P] class centres in the space of `after`, if the model has any.
        predictions: [Nt] classes from the selected model.
        confidences: [Nt], its confidence in them.
        source_only_predictions: [Nt] classes from the source-only model, if that is another.
        estimated_accuracy: The selected model's target accuracy, estimated without labels.
        estimate_margin: Half the width of the range shown around that estimate.
        source_only_estimated_accuracy: The same estimate for the source-only model.
        class_shares: [K] estimated shares of the classes in the target.
        target_ids: [Nt] paths or other names.
        load_image: Returns a target row as uint8 [H, W, 3]; `None` for vector data.
        measured: What the target's labels say, if it has any.
    """

    source_name: str
    target_name: str
    class_names: Sequence[str]
    settings: Mapping[str, object]
    steps: Sequence[int]
    losses: Mapping[str, Sequence[float]]
    validator: str
    scores: Sequence[float]
    selected_step: int
    adapted: bool
    source_only_selected: bool
    source_labels: np.ndarray
    before: Embedding | None
    after: Embedding
    centers: np.ndarray | None
    predictions: np.ndarray
    confidences: np.ndarray
    source_only_predictions: np.ndarray | None
    estimated_accuracy: float
    estimate_margin: float
    source_only_estimated_accuracy: float | None
    class_shares: np.ndarray
    target_ids: Sequence[str]
    load_image: Callable[[int], np.ndarray] | None
    measured: Measured | None

    @functools.cached_property
    def changed_rows(self) -> np.ndarray:
        """The target rows whose predicted class adaptation changed."""
        if self.source_only_predictions is None:
            return np.empty(0, int)
        return np.flatnonzero(self.predictions != self.source_only_predictions)

    @property
    def predicted_shares(self) -> np.ndarray:
        """[K] shares of the classes among the predictions."""
        return self._shares(self.predictions)

    @property
    def source_shares(self) -> np.ndarray:
        """[K] shares of the classes in the source sample."""
        return self._shares(self.source_labels)

    def _shares(self, classes: np.ndarray) -> np.ndarray:
        return np.bincount(classes, minlength=len(self.class_names)) / len(classes)
