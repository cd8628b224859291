"""The method on one set of vectors: find unknown classes, label, and correct by teach rows."""

import dataclasses
import functools

import numpy as np

from fisher_da_tf.adaptation.committee.consensus import Consensus, find_consensus
from fisher_da_tf.adaptation.committee.teacher import lesson_from
from fisher_da_tf.adaptation.confidence import calibrate
from fisher_da_tf.adaptation.geometry import membership
from fisher_da_tf.adaptation.guided.guidance import Guidance, guide
from fisher_da_tf.adaptation.guided.teacher import corrected_lesson, rows_of_a_class, unlabelled
from fisher_da_tf.adaptation.guided.unknowns import guide_unknowns
from fisher_da_tf.adaptation.teacher import Lesson, Teacher, checked_lesson, spread_lesson
from fisher_da_tf.adaptation.unknown.finding import Unknowns, find_unknowns
from fisher_da_tf.examples import NO_CLASS, UNLABELLED, Examples

FALSE_ALARM = 0.12  # A shift alone can make this share of a target look unknown.


@dataclasses.dataclass(frozen=True)
class Method:
    """How a run labels its target.

    Attributes:
        num_classes: K.
        teacher: A user's own pseudo-labeller, in the committee's place.
        estimates_shares: If false, the committee takes the target to have the source's shares.
        expects_unknown: Whether examples that seem to be of no class are left out.
        guesses: If false, only teach rows get a label.
        false_alarm: The share of the target that a shift alone can make look unknown.
    """

    num_classes: int
    teacher: Teacher | None = None
    estimates_shares: bool = True
    expects_unknown: bool = False
    guesses: bool = True
    false_alarm: float = FALSE_ALARM


@dataclasses.dataclass(frozen=True, eq=False)
class FeatureSpace:
    """What a method makes of N target vectors. Each part is computed when it is first read.

    Attributes:
        source: Vectors [Ns, D] with their labels.
        target: Vectors [N, D], with the labels of the teach rows.
    """

    method: Method
    source: Examples
    target: Examples

    @functools.cached_property
    def lesson(self) -> Lesson:
        """The pseudo-labels to train on."""
        labels = self.known_target.labels
        if not self.method.guesses:
            one_hot = membership(np.maximum(labels, 0), self.method.num_classes).toarray()
            lesson = Lesson(one_hot, (labels >= 0).astype("float32"))
        elif self.guidance:
            lesson = corrected_lesson(self._unguided_lesson, self.guidance, labels)
        else:
            lesson = self._unguided_lesson
        return spread_lesson(lesson, self.known_rows, len(self.target))

    @functools.cached_property
    def unknowns(self) -> Unknowns:
        """What speaks for classes that the source lacks, corrected by any teach rows."""
        found = find_unknowns(self.source.arrays, self.source.labels, self.target.arrays)
        if (self.target.labels == UNLABELLED).all():
            return found
        corrected = guide_unknowns(self.target.arrays, self.target.labels, found.if_expected)
        return Unknowns(corrected, 1.0 if self._was_shown_unknown else found.presence)

    @functools.cached_property
    def known_rows(self) -> np.ndarray:
        """The rows that get a label: all but those taken to be of no class."""
        if self.method.expects_unknown:
            return np.flatnonzero(~self.unknowns.called_unknown)
        return rows_of_a_class(self.target)

    @functools.cached_property
    def known_target(self) -> Examples:
        """The target's `known_rows`."""
        if len(self.known_rows) == len(self.target):
            return self.target
        return self.target.take(self.known_rows)

    @functools.cached_property
    def consensus(self) -> Consensus:
        """The committee's evidence on `known_rows`, for the labels of the teacher in use."""
        return find_consensus(
            self.source.arrays,
            self.source.labels,
            self.known_target.arrays,
            self.method.num_classes,
            teacher_labels=self._unguided_lesson.pseudo_labels if self.method.teacher else None,
        )

    @functools.cached_property
    def guidance(self) -> Guidance | None:
        """What the teach rows among `known_rows` add, if any of them names a class."""
        if not (self.known_target.labels >= 0).any():
            return None
        return guide(self.source, self.known_target, self._unguided_lesson.pseudo_labels)

    @property
    def unknown(self) -> np.ndarray:
        """[N], the probability that each row is of none of the classes."""
        if self.method.expects_unknown:
            return self.unknowns.if_expected
        return self.unknowns.probabilities

    @property
    def real_unknown_part(self) -> float:
        """How much of `unknown` is more than a false alarm. All, if the user expects or saw it."""
        if self.method.expects_unknown or self._was_shown_unknown:
            return 1.0
        share = max(float(self.unknown.mean()), self.method.false_alarm)
        return 1 - self.method.false_alarm / share

    @functools.cached_property
    def probabilities(self) -> np.ndarray:
        """[N, K], the calibrated probability of each class, given that the row is of one."""
        of_known = self.guidance.probabilities if self.guidance else calibrate(self.consensus)
        if len(of_known) == len(self.target):
            return of_known
        probabilities = np.tile(of_known.mean(axis=0), (len(self.target), 1))
        probabilities[self.known_rows] = of_known
        return probabilities

    @property
    def _was_shown_unknown(self) -> bool:
        return bool((self.target.labels == NO_CLASS).any())

    @functools.cached_property
    def _unguided_lesson(self) -> Lesson:
        """The teacher's labels for `known_rows`, made without any target label."""
        method = self.method
        if method.teacher is None:
            return lesson_from(self.consensus, self.source.labels, method.estimates_shares)
        target = unlabelled(self.known_target)
        return checked_lesson(method.teacher, self.source, target, method.num_classes)
