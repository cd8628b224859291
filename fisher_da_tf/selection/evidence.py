"""All that can be known of a target's classes without its labels, in one encoder's vectors."""

import dataclasses
import functools
from collections.abc import Sequence

import numpy as np

from fisher_da_tf.selection.comparison import Comparison, compare
from fisher_da_tf.selection.confidence import calibrate
from fisher_da_tf.selection.estimate import Estimate, estimate_accuracy
from fisher_da_tf.teachers.committee.teaching import Teaching, deliberate
from fisher_da_tf.teachers.unknown.finding import Unknowns, find_unknowns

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
    """

    teaching: Teaching
    unknowns: Unknowns
    expects_unknown: bool
    known_rows: np.ndarray
    false_alarm: float

    @classmethod
    def of(
        cls,
        source: np.ndarray,
        labels: np.ndarray,
        target: np.ndarray,
        num_classes: int,
        expects_unknown: bool = False,
        false_alarm: float = FALSE_ALARM,
    ) -> "Evidence":
        """Weighs source vectors [Ns, D] with their labels, and target vectors [N, D]."""
        unknowns = find_unknowns(source, labels, target)
        rows = np.flatnonzero(~(unknowns.called_unknown & expects_unknown))
        teaching = deliberate(source, labels, target[rows], num_classes)
        return cls(teaching, unknowns, expects_unknown, rows, false_alarm)

    @property
    def unknown(self) -> np.ndarray:
        """[N], the probability that each row is of none of the classes."""
        return self.unknowns.if_expected if self.expects_unknown else self.unknowns.probabilities

    @property
    def credence(self) -> float:
        """How much of `unknown` is more than a false alarm, unless the user expects it."""
        share = max(float(self.unknown.mean()), self.false_alarm)
        return 1.0 if self.expects_unknown else 1 - self.false_alarm / share

    @functools.cached_property
    def chances(self) -> np.ndarray:
        """[N, K], the probability of each class, given that the row is of one of them."""
        seen = calibrate(self.teaching)
        if len(seen) == len(self.unknown):
            return seen
        chances = np.tile(seen.mean(axis=0), (len(self.unknown), 1))
        chances[self.known_rows] = seen
        return chances

    def estimate(self, classes: np.ndarray, called_unknown: np.ndarray) -> Estimate:
        """Returns the range of the accuracy over all rows.

        Args:
            classes: [N], a model's likeliest classes.
            called_unknown: [N], where it answers "unknown" in their place.
        """
        on_known = estimate_accuracy(self.teaching, classes[self.known_rows])

        def overall(accuracy: float, credence: float) -> float:
            unknown = min(credence, 1) * self.unknown
            return float(np.mean(np.where(called_unknown, unknown, (1 - unknown) * accuracy)))

        variance = float(np.mean(self.unknown * (1 - self.unknown)))
        margin = (_LEAST_MARGIN + _UNKNOWN_MARGIN * variance) * self.expects_unknown
        return Estimate(
            low=max(overall(on_known.low, 2 * self.credence) - margin, 0.0),
            expected=overall(on_known.expected, self.credence),
            high=min(overall(on_known.high, self.credence) + margin, 1.0),
        )

    def compare(self, adapted: np.ndarray, source_only: np.ndarray) -> Comparison:
        """Says what adaptation did, from two models' likeliest classes [N]."""
        return compare(self.teaching, adapted[self.known_rows], source_only[self.known_rows])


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
