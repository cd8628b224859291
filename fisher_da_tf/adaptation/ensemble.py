"""`adapt`: from both domains' vectors to pseudo-labels, and to the evidence that judges a model."""

import dataclasses
import functools
from collections.abc import Sequence

import numpy as np

from fisher_da_tf.adaptation.feature_space import FeatureSpace, Method
from fisher_da_tf.adaptation.pseudo_labels import label_in_parts
from fisher_da_tf.adaptation.teacher import Lesson
from fisher_da_tf.examples import Examples, PseudoLabels, Vectors


@dataclasses.dataclass(frozen=True, eq=False)
class Ensemble:
    """All that a run knows of its target's classes.

    The evidence is about the first M rows of the target, which are a random sample. A backbone
    that trained on pseudo-labels bears them out whether they are right or not, and one that did not
    may miss what training found. So where a backbone trains, there is a feature space for each.

    Attributes:
        method: How the target is labelled.
        spaces: The evidence in each feature space.
        pseudo_labels: For the whole target, unless the backbone trains from the first step on.
    """

    method: Method
    spaces: Sequence[FeatureSpace] = ()
    pseudo_labels: PseudoLabels | None = None

    def with_space(self, source: Examples, target: Examples) -> "Ensemble":
        """Returns the ensemble with the evidence of further vectors of the same examples."""
        space = FeatureSpace(self.method, source, target)
        return dataclasses.replace(self, spaces=[*self.spaces, space])

    @property
    def size(self) -> int:
        """M."""
        return len(self.spaces[0].target)

    @property
    def source_is_learnable(self) -> bool:
        """False if a classifier cannot tell the source's own classes apart."""
        return self.spaces[0].consensus.is_learnable

    @property
    def has_nothing_to_learn(self) -> bool:
        """Whether the source cannot be learnt, and no teach row makes up for that."""
        return not self.source_is_learnable and self.spaces[0].guidance is None

    @property
    def unknown(self) -> np.ndarray:
        """[M], the probability that each row is of none of the classes."""
        return np.mean([space.unknown for space in self.spaces], axis=0)

    @functools.cached_property
    def probabilities(self) -> np.ndarray:
        """[M, K], the calibrated probability of each class, given that the row is of one."""
        return np.mean([space.probabilities for space in self.spaces], axis=0)

    @property
    def is_labelled(self) -> np.ndarray:
        """[M], false for a row that is kept out or taken to be of no class."""
        rows = np.concatenate([space.known_rows for space in self.spaces])
        return np.isin(np.arange(self.size), rows)

    def runners_up(self, answers: np.ndarray, own: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Returns, for the first rows, the likeliest class but the answer, and its probability.

        A model's `own` probabilities stand in for the rows that the ensemble did not label.
        """
        rows = slice(len(answers))
        is_other = np.arange(self.method.num_classes) != answers[:, None]
        others = (
            np.where(self.is_labelled[rows, None], self.probabilities[rows], own[rows]) * is_other
        )
        return others.argmax(axis=1), others.max(axis=1) * (1 - self.unknown[: len(answers)])


def adapt(vectors: Vectors, method: Method) -> Ensemble:
    """Labels the target, with no label of it but those of its teach rows.

    Args:
        vectors: Both domains, as a frozen backbone's vectors or a table's scaled columns.
        method: How to label.
    """
    sample = FeatureSpace(method, vectors.source, vectors.target_sample())
    if len(sample.target) < len(vectors.target_labels):
        return Ensemble(method, [sample], label_target(vectors, method))
    labels = label_in_parts(lambda _: sample.lesson, vectors.target_labels, method.num_classes)
    return Ensemble(method, [sample], labels)


def label_target(vectors: Vectors, method: Method) -> PseudoLabels:
    """Does what `adapt` does, and keeps the pseudo-labels alone."""

    def label(rows: np.ndarray) -> Lesson:
        return FeatureSpace(method, vectors.source, vectors.target(rows)).lesson

    return label_in_parts(label, vectors.target_labels, method.num_classes)
