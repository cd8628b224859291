"""The method on one set of vectors: find unknown classes, label, and correct by teach rows."""

import dataclasses
import functools

import numpy as np

from fisher_da_tf.adaptation import zero_shot
from fisher_da_tf.adaptation.committee import lesson_from
from fisher_da_tf.adaptation.consensus import Consensus
from fisher_da_tf.adaptation.geometry import membership
from fisher_da_tf.adaptation.guided.guidance import Guidance, guide
from fisher_da_tf.adaptation.guided.teacher import corrected_lesson, rows_of_a_class, unlabelled
from fisher_da_tf.adaptation.guided.unknowns import guide_unknowns
from fisher_da_tf.adaptation.meta_model import MetaModel, packaged
from fisher_da_tf.adaptation.teacher import Lesson, Teacher, checked_lesson, spread_lesson
from fisher_da_tf.adaptation.unknown.finding import Unknowns, find_unknowns, known_rows
from fisher_da_tf.adaptation.unknown.signals import measure
from fisher_da_tf.adaptation.votes import collect_votes
from fisher_da_tf.examples import NO_CLASS, UNLABELLED, Examples


@dataclasses.dataclass(frozen=True)
class Method:
    """How a run labels its target.

    Attributes:
        num_classes: K.
        teacher: A user's own pseudo-labeller, in the committee's place.
        estimates_shares: If false, the committee takes the target to have the source's shares.
        expects_unknown: Whether examples that seem to be of no class are left out.
        guesses: If false, only teach rows get a label.
        from_names: Whether the source is sentences about the classes, and not examples of them.
        meta_model: A benchmark gives one that was fitted without the task's family.
    """

    num_classes: int
    teacher: Teacher | None = None
    estimates_shares: bool = True
    expects_unknown: bool = False
    guesses: bool = True
    from_names: bool = False
    meta_model: MetaModel = dataclasses.field(default_factory=packaged)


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
        """What speaks for classes that the source lacks, without any label."""
        signals = measure(self.source.arrays, self.source.labels, self.target.arrays)
        return find_unknowns(signals, self.method.meta_model)

    @functools.cached_property
    def unknown(self) -> np.ndarray:
        """[N], the probability that each row is of none of the classes. 0 without evidence."""
        labels = self.target.labels
        are_shown = (labels == NO_CLASS).any()
        has_labels = (labels != UNLABELLED).any()
        if has_labels and not (are_shown or self.method.expects_unknown):
            return np.zeros(len(labels))
        found = self.unknowns
        unguided = found.if_present * (found.are_evident or are_shown)
        if self.method.expects_unknown and not are_shown:
            unguided = found.if_present if found.are_suspected else found.if_expected
        return guide_unknowns(self.target.arrays, labels, unguided)

    @functools.cached_property
    def known_rows(self) -> np.ndarray:
        """The rows that get a label: all but those taken to be of no class, and those kept out."""
        rows = rows_of_a_class(self.target)
        if self.method.expects_unknown:
            rows = np.flatnonzero(known_rows(self.unknown))
        return self.target.not_kept_out(rows)

    @functools.cached_property
    def known_target(self) -> Examples:
        """The target's `known_rows`."""
        if len(self.known_rows) == len(self.target):
            return self.target
        return self.target.take(self.known_rows)

    @functools.cached_property
    def consensus(self) -> Consensus:
        """The candidates' evidence on `known_rows`, for the labels of the teacher in use."""
        method = self.method
        target = self.known_target
        collect = zero_shot.collect_votes if method.from_names else collect_votes
        votes = collect(self.source.arrays, self.source.labels, target.arrays)
        found = Consensus.of(votes, method.meta_model.log_weight, method.num_classes, target.labels)
        return found.with_teacher(self._unguided_lesson.pseudo_labels) if method.teacher else found

    @functools.cached_property
    def guidance(self) -> Guidance | None:
        """What the teach rows among `known_rows` add, if any of them names a class."""
        if not (self.known_target.labels >= 0).any():
            return None
        return guide(self.source, self.known_target, self._unguided_lesson.pseudo_labels)

    @functools.cached_property
    def known_probabilities(self) -> np.ndarray:
        """For each of `known_rows`, the calibrated probability of each class."""
        meta_model = self.method.meta_model
        if self.guidance:
            return self.guidance.calibrated(meta_model.right_if_taught)
        return self.consensus.calibrated(meta_model.right)

    @property
    def probabilities(self) -> np.ndarray:
        """[N, K], the same with their mean for all other rows."""
        of_known = self.known_probabilities
        if len(of_known) == len(self.target):
            return of_known
        probabilities = np.tile(of_known.mean(axis=0), (len(self.target), 1))
        probabilities[self.known_rows] = of_known
        return probabilities

    @functools.cached_property
    def _unguided_lesson(self) -> Lesson:
        """The teacher's labels for `known_rows`, before teach rows correct them."""
        method = self.method
        if method.teacher is None:
            return lesson_from(self.consensus, self.source.labels, method.estimates_shares)
        target = unlabelled(self.known_target)
        return checked_lesson(method.teacher, self.source, target, method.num_classes)
