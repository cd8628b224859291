"""What the report needs to know about a finished run."""

import dataclasses
import functools
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from fisher_da_tf.assessment.acceptance import Acceptance
from fisher_da_tf.assessment.student import Distillation
from fisher_da_tf.assessment.threshold import Threshold
from fisher_da_tf.assessment.truth import Measured
from fisher_da_tf.assessment.verdict import Verdict
from fisher_da_tf.examples import NO_CLASS, UNLABELLED

ENOUGH_LABELS = 50  # Fewer say little about the examples that have none.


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


class Suspect(NamedTuple):
    """A source example whose label looks wrong, with its cells if it is a table's row."""

    name: str
    label: int
    suggested: int
    cells: Mapping[str, str]


class LabelCounts(NamedTuple):
    """The rows of `--target_labels`.

    Attributes:
        teach: The labelled `teach` rows, which the model trained on.
        check: The `check` rows, which test it.
        check_skipped: Those of them that the user left without a label.
        check_right: Those of them that the model predicts correctly.
    """

    teach: int
    check: int = 0
    check_skipped: int = 0
    check_right: int = 0

    @property
    def measures(self) -> bool:
        """Whether any `check` row has a label, so that the accuracy is measured."""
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
        verdict: What can be said of the run without the target's true labels.
        commands: The shell command for each action of the verdict, and of `conclusion.py`.
        source_only_estimate: The range of the source-only model's accuracy, if that is another
            model.
        unknown_share: The estimated share of the target that belongs to no source class.
        unknown_groups: The rows predicted as unknown, in groups of similar ones: the largest
            group first, and in each its most typical rows first.
        threshold: The confidence below which to reject predictions. `None` if none is finite.
        steps: The step of each checkpoint.
        losses: Each loss term's mean per checkpoint.
        validator: The key in `VALIDATORS` of the score that chose the checkpoint.
        scores: That score per checkpoint; higher is better.
        selected_step: The chosen checkpoint's step.
        adapted: Whether the settings made any use of the target.
        source_only_selected: Whether the run's model learnt from the source alone.
        refined_kept: Whether the run kept the fine-tuned backbone, if there was one.
        student: How the model compares with the one it was distilled from, if any.
        source_counts: [K] source examples of each class.
        source_weights: Each source's name, and its share of the source examples trained on.
        labels: How many target examples the user labelled, if any.
        source_labels: [Ns] classes of the source rows sampled in `before` and `after`.
        before: Features of the source-only model, if that is another model.
        after: Features of the selected model.
        predictions: [Nt] classes from the selected model, or -1 for unknown.
        confidences: [Nt], the probability that each is right.
        rivals: [M], for each of `after.target_rows`, the runner-up: its second likeliest class.
        rival_probabilities: [M], the probability that this is its true class.
        source_only_predictions: [Nt] classes from the source-only model, if that is another.
        class_shares: [K] estimated shares of the classes in the target.
        row_name: Returns what a user finds a target row by, such as its path or its line.
        load_cells: Returns a target row's cells by column; `None` for images.
        load_image: Returns a target row as uint8 [H, W, 3]; `None` for vector data.
        load_source_image: Returns a source picture of a class; `None` for vector data.
        measured: What the target's labels say, if it has any.
        measured_warning: Where those labels speak against the verdict, if they do.
        rejected_accuracy: By those labels, the accuracy of the adapted model at its last step, if
            the source-only model was kept in its place.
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
    student: Distillation | None = None
    source_counts: np.ndarray
    source_weights: Sequence[tuple[str, float]] = ()
    labels: LabelCounts | None = None
    source_labels: np.ndarray
    before: Embedding | None
    after: Embedding
    predictions: np.ndarray
    confidences: np.ndarray
    rivals: np.ndarray
    rival_probabilities: np.ndarray
    source_only_predictions: np.ndarray | None
    class_shares: np.ndarray
    row_name: Callable[[int], str]
    load_cells: Callable[[int], Mapping[str, str]] | None = None
    load_image: Callable[[int], np.ndarray] | None
    load_source_image: Callable[[int], np.ndarray] | None
    acceptance: Acceptance | None = None
    suspect_count: int = 0
    suspects: Sequence[Suspect] = ()
    load_suspect_image: Callable[[int], np.ndarray] | None = None
    measured: Measured | None
    measured_warning: str | None
    rejected_accuracy: float | None = None

    @property
    def labelled_count(self) -> int:
        """How many target rows have a label of their own."""
        if self.measured is None:
            return 0
        return int(self.measured.selected.counts.sum()) + self.measured.selected.others

    @property
    def has_enough_labels(self) -> bool:
        """Whether those labels can take the place of the estimates."""
        return self.labelled_count >= min(ENOUGH_LABELS, len(self.predictions))

    @property
    def majority_accuracy(self) -> float:
        """The accuracy of always answering the commonest class, measured if that can be."""
        if self.measured and self.has_enough_labels:
            return float(self.measured.selected.counts.max() / self.labelled_count)
        return self.verdict.majority_accuracy

    @functools.cached_property
    def precisions(self) -> np.ndarray:
        """[K] the share of each class's labelled predictions that is right, or NaN without any."""
        assert self.measured
        is_scored = (self.measured.true_classes != UNLABELLED) & (self.predictions >= 0)
        counts = np.bincount(self.predictions[is_scored], minlength=len(self.class_names))
        return np.where(counts > 0, self.measured.selected.right / np.maximum(counts, 1), np.nan)

    def is_right(self, predictions: np.ndarray) -> np.ndarray:
        """Returns [Nt] whether the target's labels confirm each prediction."""
        assert self.measured
        labels = self.measured.true_classes
        return np.where(predictions < 0, labels == NO_CLASS, labels == predictions)

    @functools.cached_property
    def changed_rows(self) -> np.ndarray:
        """The target rows whose prediction adaptation changed."""
        if self.source_only_predictions is None:
            return np.empty(0, int)
        return np.flatnonzero(self.predictions != self.source_only_predictions)

    @functools.cached_property
    def runners_up(self) -> dict[int, tuple[int, float | None]]:
        """By sampled target row, its runner-up class and the probability to show beside it.

        That is the ensemble's, while the confidence is the model's. So it is held to what the
        confidence leaves, as both are rounded, and is `None` unless it is the smaller.
        """
        rows = self.after.target_rows
        confidences = np.round(self.confidences[rows].astype("float64"), 2)
        probabilities = np.round(np.minimum(self.rival_probabilities, 1 - confidences), 2)
        found = {}
        for index in np.flatnonzero(np.isfinite(probabilities)):
            probability = float(probabilities[index])
            shown = probability if probability < confidences[index] else None
            found[int(rows[index])] = (int(self.rivals[index]), shown)
        return found

    @functools.cached_property
    def predicted_counts(self) -> np.ndarray:
        """[K] how often each class is predicted."""
        known = self.predictions[self.predictions >= 0]
        return np.bincount(known, minlength=len(self.class_names))

    @property
    def predicted_shares(self) -> np.ndarray:
        """[K] shares of the classes among all predictions."""
        return self.predicted_counts / len(self.predictions)

    @functools.cached_property
    def mean_confidences(self) -> np.ndarray:
        """[K] mean confidences of each class's predictions, or NaN for a class without any."""
        counts = self.predicted_counts
        is_known = self.predictions >= 0
        totals = np.bincount(self.predictions[is_known], self.confidences[is_known], len(counts))
        return np.where(counts > 0, totals / np.maximum(counts, 1), np.nan)

    @property
    def source_shares(self) -> np.ndarray:
        """[K] shares of the classes in the source."""
        return self.source_counts / self.source_counts.sum()

    def class_name(self, label: int) -> str:
        """Returns the name of a class. A negative label stands for none of the source's classes."""
        if label >= 0:
            return self.class_names[label]
        return self.unknown_name or "another class"
