"""Validators: scores that select a checkpoint without target labels. Higher is better.

To add one, subclass `Validator` here and name it in `VALIDATORS`. No other file changes:
`--validator`, `--help`, `tune`, the benchmark and the report all read that table.

The command line imports this file to answer `--help`, so slow imports stand inside functions.
"""

from collections.abc import Sequence

import numpy as np

from fisher_da_tf.fitted import Note, Snapshot

_DIMENSIONS = 64  # That vectors are reduced to, for clusters and for importance weights.


class Validator:
    """Scores checkpoints in two steps, since some scores depend on the other checkpoints.

    Attributes:
        title: What the report calls the score.
        meaning: How the report explains it.
        needs_held_out_source: Whether it reads `Snapshot.source`. Those examples are then left out
            of training.
    """

    title = "The validator’s score"
    meaning = "A score that needs no target labels. Higher is better."
    needs_held_out_source = False

    def note(self, snapshot: Snapshot) -> Note:
        """Returns what must be kept of a checkpoint: usually, its score."""
        raise NotImplementedError

    def scores(self, notes: Sequence[Note]) -> np.ndarray:
        """Returns the score of each checkpoint."""
        return np.array(notes, dtype=float)


class Last(Validator):
    """Sees no difference, and a tie goes to the later checkpoint."""

    title = "No score"
    meaning = "Every checkpoint scores the same, so the last one is kept."

    def note(self, snapshot: Snapshot) -> float:
        return 0.0


class SourceAccuracy(Validator):
    """Accuracy on held-out source examples."""

    title = "Accuracy on held-out source examples"
    meaning = "The share of right answers on source examples that were kept out of training."
    needs_held_out_source = True

    def note(self, snapshot: Snapshot) -> float:
        return float(np.mean(_source_hits(snapshot)))


class IWCV(Validator):
    """Minus the importance-weighted error on held-out source examples (Sugiyama et al., 2007)."""

    title = "Fit to source examples like the target"
    meaning = (
        "Minus the error on held-out source examples, where those most like the target count "
        "most. 0 is best."
    )
    needs_held_out_source = True

    def note(self, snapshot: Snapshot) -> float:
        return -float(np.mean(snapshot.once(importance_weights) * ~_source_hits(snapshot)))


class AMI(Validator):
    """Adjusted mutual information between predictions and clusters (Ericsson et al., 2023)."""

    title = "Agreement with the target’s clusters"
    meaning = (
        "High when target examples that look alike get the same class. 0 is chance and 1 is "
        "full agreement."
    )

    def note(self, snapshot: Snapshot) -> float:
        from sklearn.metrics import adjusted_mutual_info_score

        predictions = snapshot.target_probabilities.argmax(axis=1)
        return adjusted_mutual_info_score(snapshot.once(target_clusters), predictions)


class Information(Validator):
    """The entropy of the mean prediction minus the mean entropy (Shi and Sha, 2012)."""

    title = "Confidence, spread over all classes"
    meaning = "High when each prediction on the target is confident and all classes are in use."

    def note(self, snapshot: Snapshot) -> float:
        from scipy import special

        probabilities = snapshot.target_probabilities
        diversity = special.entr(probabilities.mean(axis=0)).sum()
        return float(diversity - special.entr(probabilities).sum(axis=1).mean())


class EnsV(Validator):
    """Agreement with the mean prediction of all checkpoints (Hu et al., 2024)."""

    title = "Agreement with the other checkpoints"
    meaning = "The share of the predictions on the target that all checkpoints together also make."

    def note(self, snapshot: Snapshot) -> np.ndarray:
        return snapshot.target_probabilities.astype("float16")

    def scores(self, notes: Sequence[Note]) -> np.ndarray:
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

    def note(self, snapshot: Snapshot) -> float:
        labels = snapshot.target.labels
        is_taught = labels >= 0
        if not is_taught.any():
            return 0.0
        predictions = snapshot.target_probabilities[is_taught].argmax(axis=1)
        return float(np.mean(predictions == labels[is_taught]))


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


def target_clusters(snapshot: Snapshot) -> np.ndarray:
    """Returns [M], k-means clusters of the target, as many as there are classes."""
    from sklearn.cluster import KMeans
    from sklearn.preprocessing import normalize

    from fisher_da_tf.adaptation.geometry import one_thread, principal_axes

    with one_thread():
        target = normalize(snapshot.target.arrays - snapshot.target.arrays.mean(axis=0))
        target = normalize(target @ principal_axes(target, _DIMENSIONS))
        num_classes = snapshot.target_probabilities.shape[1]
        count = min(num_classes, len(np.unique(target, axis=0)))
        return KMeans(count, n_init=3, random_state=0).fit_predict(target)


def importance_weights(snapshot: Snapshot) -> np.ndarray:
    """Returns [V], (n_s / n_t)(1 − d) / d, where d = P(source | x) comes from the other folds."""
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import cross_val_predict
    from sklearn.preprocessing import normalize

    from fisher_da_tf.adaptation.geometry import one_thread, principal_axes

    source_size = len(snapshot.source)
    target_size = len(snapshot.target)
    folds = min(5, source_size, target_size)
    if folds < 2:
        return np.ones(source_size)
    with one_thread():
        rows = normalize(np.concatenate([snapshot.source.arrays, snapshot.target.arrays]))
        rows = rows @ principal_axes(rows - rows.mean(axis=0), _DIMENSIONS)
        is_source = np.arange(len(rows)) < source_size
        log_odds = cross_val_predict(
            LogisticRegression(), rows, is_source, cv=folds, method="decision_function"
        )
    return source_size / target_size * np.exp(-log_odds[is_source])


def effective_sample_size(snapshot: Snapshot) -> float:
    """Returns how many equally weighted examples the importance weights are worth."""
    weights = snapshot.once(importance_weights)
    return float(weights.sum() ** 2 / np.square(weights).sum())


def _source_hits(snapshot: Snapshot) -> np.ndarray:
    return snapshot.source_probabilities.argmax(axis=1) == snapshot.source.labels
