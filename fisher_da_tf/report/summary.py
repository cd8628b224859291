"""What the report needs to know about a finished run."""

import dataclasses
import functools
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from fisher_da_tf.assessment.student import Likeness
from fisher_da_tf.assessment.threshold import Threshold
from fisher_da_tf.assessment.truth import Measured
from fisher_da_tf.assessment.verdict import Verdict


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


class LabelCounts(NamedTuple):
    """The rows of `--target_labels`: answered `teach` rows, and `check` rows with how they went."""

    teach: int
    check: int = 0
    check_skipped: int = 0
    check_right: int = 0

    @property
    def measures(self) -> bool:
        """Whether any `check` row is answered."""
        return self.check > self.check_skipped


@dataclasses.dataclass(frozen=True, kw_only=True, eq=False)
class RunSummary:
    """A finished run as plain arrays, with K classes and Nt target rows.

    Args:
        source_name: What to call the source.
        target_name: What to call the target.
        class_names: [K] names.
        unknown_name: What the model calls an example of no class, if it may say so.
        settings: The run's settings as text, by name.
        read: What was read, a line for each domain.
        left_out: The warnings that reading gave.
        verdict: What can be said without the labels that score a run.
        commands: The shell command for each of the verdict's actions: export, check and retrain.
        source_only_estimate: The range of the source-only model's accuracy, if that is another
            model.
        unknown_share: The estimated share of the target that belongs to no source class.
        unknown_groups: The rows called unknown, in groups of like ones: the largest group first,
            and in each its most typical rows first.
        threshold: The confidence below which answers are best set aside. `None` if the
            confidences are not calibrated, or not finite.
        steps: The step of each checkpoint.
        losses: Each loss term's mean per checkpoint.
        validator: The name of the label-free score that chose the checkpoint.
        scores: That score per checkpoint; higher is better.
        selected_step: The chosen checkpoint's step.
        adapted: Whether the settings made any use of the target.
        source_only_selected: Whether the run's model learnt from the source alone.
        refined_kept: Whether the validators preferred the refined network, if there was one.
        student: How the model compares with its teacher, if it is a student.
        source_counts: [K] source examples of each class.
        source_weights: Each source's name, and its share of the source examples that trained.
        labels: The answers that the user gave, if any.
        source_labels: [Ns] classes of the source rows sampled in `before` and `after`.
        before: Features of the source-only model, if that is another model.
        after: Features of the selected model.
        centers: [K, P] class centres in the space of `after`, if the model has any.
        predictions: [Nt] classes from the selected model, or -1 for unknown.
        confidences: [Nt], the probability that each is right.
        rivals: [M], for each of `after.target_rows`, the likeliest class other than its answer.
        rival_probabilities: [M], the probability that this is its true class.
        source_only_predictions: [Nt] classes from the source-only model, if that is another.
        class_shares: [K] estimated shares of the classes in the target.
        target_ids: [Nt] paths or other names.
        load_image: Returns a target row as uint8 [H, W, 3]; `None` for vector data.
        load_source_image: Returns a source picture of a class; `None` for vector data.
        measured: What the target's labels say, if it has any.
        measured_warning: Where those labels speak against the verdict, if they do.
    """

    source_name: str
    target_name: str
    class_names: Sequence[str]
    unknown_name: str | None
    settings: Mapping[str, str]
    read: Sequence[str] = ()
    left_out: Sequence[str] = ()
    verdict: Verdict
    commands: Mapping[str, str]
    source_only_estimate: tuple[float, float] | None
    unknown_share: float
    unknown_groups: Sequence[np.ndarray]
    threshold: Threshold | None
    steps: Sequence[int]
    losses: Mapping[str, Sequence[float]]
    validator: str
    scores: Sequence[float]
    selected_step: int
    adapted: bool
    source_only_selected: bool
    refined_kept: bool | None = None
    student: Likeness | None = None
    source_counts: np.ndarray
    source_weights: Sequence[tuple[str, float]] = ()
    labels: LabelCounts | None = None
    source_labels: np.ndarray
    before: Embedding | None
    after: Embedding
    centers: np.ndarray | None
    predictions: np.ndarray
    confidences: np.ndarray
    rivals: np.ndarray
    rival_probabilities: np.ndarray
    source_only_predictions: np.ndarray | None
    class_shares: np.ndarray
    target_ids: Sequence[str]
    load_image: Callable[[int], np.ndarray] | None
    load_source_image: Callable[[int], np.ndarray] | None
    measured: Measured | None
    measured_warning: str | None

    @functools.cached_property
    def changed_rows(self) -> np.ndarray:
        """The target rows whose answer adaptation changed."""
        if self.source_only_predictions is None:
            return np.empty(0, int)
        return np.flatnonzero(self.predictions != self.source_only_predictions)

    @property
    def predicted_shares(self) -> np.ndarray:
        """[K] shares of the classes among all answers."""
        known = self.predictions[self.predictions >= 0]
        return np.bincount(known, minlength=len(self.class_names)) / len(self.predictions)

    @property
    def source_shares(self) -> np.ndarray:
        """[K] shares of the classes in the source."""
        return self.source_counts / self.source_counts.sum()
