"""Validators: scores of a model that need no target label but the taught. Higher is better."""

import dataclasses
import functools
from collections.abc import Sequence

import numpy as np
from scipy import special
from sklearn import cluster, linear_model, metrics, model_selection

from fisher_da_tf.adaptation.geometry import on_one_thread, principal_axes, unit_rows


@dataclasses.dataclass(frozen=True, eq=False)
class Features:
    """The backbone's vectors for held-out source examples [V, D] and for the target [M, D].

    A frozen backbone's checkpoints share one, and so pay once for what is derived from it.
    """

    source: np.ndarray
    target: np.ndarray
    num_classes: int

    @functools.cached_property
    @on_one_thread
    def clusters(self) -> np.ndarray:
        """[M], k-means clusters of the target, as many as there are classes."""
        target = unit_rows(self.target - self.target.mean(axis=0))
        target = unit_rows(target @ principal_axes(target, 64))
        count = min(self.num_classes, len(np.unique(target, axis=0)))
        return cluster.KMeans(count, n_init=3, random_state=0).fit_predict(target)

    @functools.cached_property
    @on_one_thread
    def importance_weights(self) -> np.ndarray:
        """[V], (n_s / n_t)(1 − d) / d, where d = P(source | x) comes from the other folds."""
        sizes = len(self.source), len(self.target)
        if min(sizes) < 2:
            return np.ones(sizes[0])
        rows = unit_rows(np.concatenate([self.source, self.target]))
        rows = rows @ principal_axes(rows - rows.mean(axis=0), 64)
        is_source = np.arange(len(rows)) < sizes[0]
        log_odds = model_selection.cross_val_predict(
            linear_model.LogisticRegression(),
            *(rows, is_source),
            cv=min(5, *sizes),
            method="decision_function",
        )
        return sizes[0] / sizes[1] * np.exp(-log_odds[is_source])

    @property
    def effective_sample_size(self) -> float:
        """How many equally weighted examples the importance weights are worth."""
        return float(self.importance_weights.sum() ** 2 / np.square(self.importance_weights).sum())


@dataclasses.dataclass(frozen=True, eq=False)
class Candidate:
    """What validators see of a model: its probabilities [V, K] and [M, K] for `features`.

    Attributes:
        taught: [M], the answers of the `teach` rows among the target's, and below 0 elsewhere.
    """

    features: Features
    source_labels: np.ndarray
    source_probabilities: np.ndarray
    target_probabilities: np.ndarray
    taught: np.ndarray | None = None


class Validator:
    """Scores candidates in two steps, since some scores depend on the other candidates."""

    title = "The validator’s score"
    meaning = "A score that needs no target labels. Higher is better."
    needs_held_out_source = False

    def note(self, candidate: Candidate) -> np.ndarray | float:
        """Returns what must be kept of a candidate: by default, its score."""
        raise NotImplementedError

    def scores(self, notes: Sequence[np.ndarray | float]) -> np.ndarray:
        """Returns the score of each candidate."""
        return np.array(notes, dtype=float)


class Last(Validator):
    """Sees no difference, and a tie goes to the later checkpoint."""

    title = "No score"
    meaning = "Every checkpoint scores the same, so the last one is kept."

    def note(self, candidate: Candidate) -> float:
        return 0.0


class SourceAccuracy(Validator):
    """Accuracy on held-out source examples."""

    title = "Accuracy on held-out source examples"
    meaning = "The share of right answers on source examples that were kept out of training."
    needs_held_out_source = True

    def note(self, candidate: Candidate) -> float:
        return float(np.mean(_source_hits(candidate)))


class IWCV(Validator):
    """Minus the importance-weighted error on held-out source examples (Sugiyama et al., 2007)."""

    title = "Fit to source examples like the target"
    meaning = (
        "Minus the error on held-out source examples, where those most like the target count "
        "most. 0 is best."
    )
    needs_held_out_source = True

    def note(self, candidate: Candidate) -> float:
        return -float(np.mean(candidate.features.importance_weights * ~_source_hits(candidate)))


class AMI(Validator):
    """Adjusted mutual information between predictions and clusters (Ericsson et al., 2023)."""

    title = "Agreement with the target’s clusters"
    meaning = (
        "High when target examples that look alike get the same answer. 0 is chance and 1 is "
        "full agreement."
    )

    def note(self, candidate: Candidate) -> float:
        predictions = candidate.target_probabilities.argmax(axis=1)
        return metrics.adjusted_mutual_info_score(candidate.features.clusters, predictions)


class Information(Validator):
    """The entropy of the mean prediction minus the mean entropy (Shi and Sha, 2012)."""

    title = "Confidence, spread over all classes"
    meaning = "High when each answer on the target is confident and all classes are in use."

    def note(self, candidate: Candidate) -> float:
        probabilities = candidate.target_probabilities
        diversity = special.entr(probabilities.mean(axis=0)).sum()
        return float(diversity - special.entr(probabilities).sum(axis=1).mean())


class EnsV(Validator):
    """Agreement with the mean prediction of all candidates (Hu et al., 2024)."""

    title = "Agreement with the other checkpoints"
    meaning = (
        "The share of the answers on the target that match the joint answer of all checkpoints."
    )

    def note(self, candidate: Candidate) -> np.ndarray:
        return candidate.target_probabilities.astype("float16")

    def scores(self, notes: Sequence[np.ndarray | float]) -> np.ndarray:
        probabilities = np.array(notes)
        consensus = probabilities.sum(axis=0, dtype="float32").argmax(axis=1)
        return (probabilities.argmax(axis=2) == consensus).mean(axis=1)


class Taught(Validator):
    """Accuracy on the `teach` rows. Without any, it sees no difference."""

    title = "Fit to your teach rows"
    meaning = (
        "The share of your teach rows that the model answers as you did. It trains on them, so "
        "this is no measure of its accuracy."
    )

    def note(self, candidate: Candidate) -> float:
        if candidate.taught is None or not (rows := candidate.taught >= 0).any():
            return 0.0
        answers = candidate.target_probabilities[rows].argmax(axis=1)
        return float(np.mean(answers == candidate.taught[rows]))


VALIDATORS: dict[str, Validator] = {
    "information": Information(),
    "ami": AMI(),
    "ensv": EnsV(),
    "iwcv": IWCV(),
    "source_accuracy": SourceAccuracy(),
    "last": Last(),
    "taught": Taught(),
}
UNSUPERVISED = tuple(name for name in VALIDATORS if name != "taught")


def best_index(scores: np.ndarray) -> int:
    """Returns the place of the highest score, and of the latest in a tie."""
    return len(scores) - 1 - int(np.argmax(scores[::-1]))


def replaces_best(scores: np.ndarray, best: int) -> bool:
    """Whether the newest checkpoint takes over from the best so far, the only other one kept."""
    return bool(scores[-1] >= scores[best])


def _source_hits(candidate: Candidate) -> np.ndarray:
    return candidate.source_probabilities.argmax(axis=1) == candidate.source_labels
