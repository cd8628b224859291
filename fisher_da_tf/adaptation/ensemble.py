"""All that a run may know of its target's classes, in one encoder's vectors."""

import dataclasses
import functools
from collections.abc import Sequence

import numpy as np

from fisher_da_tf.adaptation.committee.consensus import Consensus, find_consensus
from fisher_da_tf.adaptation.confidence import calibrate
from fisher_da_tf.adaptation.guided.guidance import Guidance, guide
from fisher_da_tf.adaptation.unknown.finding import Unknowns
from fisher_da_tf.adaptation.unknown.teacher import screen
from fisher_da_tf.assessment.comparison import Comparison, compare, compare_taught
from fisher_da_tf.assessment.estimate import Estimate, estimate_accuracy
from fisher_da_tf.examples import NO_CLASS, UNLABELLED

# Unknown examples that resemble a class are missed together, and hard known ones rejected
# together, so the range widens by this much of the variance of the rows in doubt.
_UNKNOWN_MARGIN, _LEAST_MARGIN = 0.5, 0.01
FALSE_ALARM = 0.12  # A shift alone can make this share of a target look unknown.


@dataclasses.dataclass(frozen=True, eq=False)
class Evidence:
    """What the committee and the search for unknown classes make of N target vectors.

    Attributes:
        known_rows: Those that the committee saw: all, unless unknown classes are expected.
        false_alarm: The share that a shift alone can make look unknown in these vectors.
        taught: [N], the answers of the `teach` rows, and `UNLABELLED` elsewhere.
        guidance: What those add for `known_rows`, if any names a class.
    """

    teaching: Consensus
    unknowns: Unknowns
    expects_unknown: bool
    known_rows: np.ndarray
    false_alarm: float
    taught: np.ndarray
    guidance: Guidance | None

    @classmethod
    def of(
        cls,
        source: np.ndarray,
        labels: np.ndarray,
        target: np.ndarray,
        num_classes: int,
        expects_unknown: bool = False,
        false_alarm: float = FALSE_ALARM,
        taught: np.ndarray | None = None,
    ) -> "Evidence":
        """Weighs source vectors [Ns, D] with their labels, and target vectors [N, D]."""
        taught = np.full(len(target), UNLABELLED) if taught is None else taught
        unknowns = screen(source, labels, target, taught)
        aside = unknowns.called_unknown if expects_unknown else taught == NO_CLASS
        rows = np.flatnonzero(~aside | aside.all())
        teaching, guidance = find_consensus(source, labels, target[rows], num_classes), None
        if (classes := np.maximum(taught[rows], UNLABELLED)).max() >= 0:
            guidance = guide(source, labels, target[rows], classes, teaching.sharp_labels)
        return cls(teaching, unknowns, expects_unknown, rows, false_alarm, taught, guidance)

    @property
    def unknown(self) -> np.ndarray:
        """[N], the probability that each row is of none of the classes."""
        return self.unknowns.if_expected if self.expects_unknown else self.unknowns.probabilities

    @property
    def credence(self) -> float:
        """How much of `unknown` is more than a false alarm, unless the user expects or saw it."""
        if self.expects_unknown or (self.taught == NO_CLASS).any():
            return 1.0
        share = max(float(self.unknown.mean()), self.false_alarm)
        return 1 - self.false_alarm / share

    @functools.cached_property
    def chances(self) -> np.ndarray:
        """[N, K], the probability of each class, given that the row is of one of them."""
        seen = self.guidance.chances if self.guidance else calibrate(self.teaching)
        if len(seen) == len(self.unknown):
            return seen
        chances = np.tile(seen.mean(axis=0), (len(self.unknown), 1))
        chances[self.known_rows] = seen
        return chances

    def estimate(self, classes: np.ndarray, called_unknown: np.ndarray) -> Estimate:
        """Returns the range of the accuracy over all rows but the taught ones.

        Args:
            classes: [N], a model's likeliest classes.
            called_unknown: [N], where it answers "unknown" in their place.
        """
        on_known, untaught = self._on_known(classes[self.known_rows]), _untaught(self.taught)

        def overall(accuracy: float, credence: float) -> float:
            unknown = min(credence, 1) * self.unknown
            chances = np.where(called_unknown, unknown, (1 - unknown) * accuracy)
            return float(chances[untaught].mean())

        variance = float(np.mean(self.unknown * (1 - self.unknown)))
        margin = (_LEAST_MARGIN + _UNKNOWN_MARGIN * variance) * self.expects_unknown
        return Estimate(
            low=max(overall(on_known.low, 2 * self.credence) - margin, 0.0),
            expected=overall(on_known.expected, self.credence),
            high=min(overall(on_known.high, self.credence) + margin, 1.0),
        )

    def compare(self, adapted: np.ndarray, source_only: np.ndarray) -> Comparison:
        """Says what adaptation did, from two models' likeliest classes [N]."""
        answers = adapted[self.known_rows], source_only[self.known_rows]
        unguided = compare(self.teaching, *answers)
        if self.guidance is None:
            return unguided
        return compare_taught(self.guidance, self.taught[self.known_rows], *answers, unguided)

    def _on_known(self, answers: np.ndarray) -> Estimate:
        if self.guidance is None:
            return estimate_accuracy(self.teaching, answers)
        rows, margin = _untaught(self.taught[self.known_rows]), self.guidance.margin
        expected = float(self.guidance.chances[rows, answers[rows]].mean())
        return Estimate(max(expected - margin, 0.0), expected, min(expected + margin, 1.0))


def _untaught(taught: np.ndarray) -> np.ndarray:
    """Returns the rows without a label, or all if there are none."""
    return np.flatnonzero((taught == UNLABELLED) | (taught != UNLABELLED).all())


@dataclasses.dataclass(frozen=True, eq=False)
class Panel:
    """Evidence on the same rows from one or more encoders.

    An encoder that trained on a teacher's labels bears them out whether they are right or not, and
    one that did not may miss what training found. So a range spans both.
    """

    views: Sequence[Evidence]

    @property
    def unknown(self) -> np.ndarray:
        """[N], as in `Evidence`."""
        return np.mean([view.unknown for view in self.views], axis=0)

    @property
    def known(self) -> np.ndarray:
        """[N], the probability that each row is of a known class, allowing for false alarms."""
        return 1 - np.mean([view.credence * view.unknown for view in self.views], axis=0)

    @property
    def is_guided(self) -> bool:
        """Whether `teach` rows have shown any class in the target."""
        return self.views[0].guidance is not None

    @property
    def unlearnable(self) -> str | None:
        """Why the source's classes cannot be told apart, if the first view cannot."""
        held_out = self.views[0].teaching.held_out
        if held_out is None or held_out.learnable:
            return None
        return (
            f"A classifier gets {held_out.accuracy:.0%} of held-out source examples right, where "
            f"chance gets {held_out.chance:.0%}."
        )

    @functools.cached_property
    def chances(self) -> np.ndarray:
        """[N, K], as in `Evidence`."""
        first, *others = (view.chances for view in self.views)
        return sum(others, first) / len(self.views) if others else first

    def rivals(self, answers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Returns, for the first rows, the likeliest class but the answer, and its probability."""
        size = len(answers)
        others = self.chances[:size] * (np.arange(self.chances.shape[1]) != answers[:, None])
        return others.argmax(axis=1), others.max(axis=1) * self.known[:size]

    def estimate(self, classes: np.ndarray, called_unknown: np.ndarray) -> Estimate:
        """Does what `Evidence.estimate` does."""
        lows, means, highs = np.transpose([x.estimate(classes, called_unknown) for x in self.views])
        return Estimate(float(lows.min()), float(means.mean()), float(highs.max()))

    def compare(self, adapted: np.ndarray, source_only: np.ndarray) -> Comparison:
        """Does what `Evidence.compare` does, by the last view."""
        return self.views[-1].compare(adapted, source_only)
