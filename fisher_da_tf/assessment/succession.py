"""How a run's model compares with that of the earlier run that it started from."""

from typing import Literal, NamedTuple

import numpy as np

from fisher_da_tf.assessment.checks import Checks, PairedCounts
from fisher_da_tf.assessment.comparison import Effect, sign_test
from fisher_da_tf.assessment.estimate import Estimate

Outcome = Literal["better", "no_difference", "worse", "cannot_tell"]

_OUTCOMES: dict[Effect, Outcome] = {
    "helped": "better",
    "no_difference": "no_difference",
    "harmed": "worse",
    "cannot_tell": "cannot_tell",
}
_SENTENCES: dict[Outcome, str] = {
    "better": "So the new model is better.",
    "no_difference": "So the two differ little.",
    "worse": "So the earlier model is better.",
    "cannot_tell": "More check rows would be needed to tell which model is better.",
}


class Earlier(NamedTuple):
    """An earlier run's folder, and its answers [N] for this run's target, in this run's classes."""

    workdir: str
    classes: np.ndarray


class Succession(NamedTuple):
    """Two models on one target.

    Attributes:
        accuracy: The earlier model's. Without check rows, the estimate favours the new one.
        changed: The number of answers in which they differ.
        outcome: What the new model is, by a sign test on the check rows.
        reason: That in words.
    """

    earlier: Earlier
    accuracy: Estimate
    changed: int
    outcome: Outcome
    reason: str

    def as_dict(self) -> dict[str, object]:
        """Returns it as `results.json` has it."""
        return {
            "workdir": self.earlier.workdir,
            "estimate": (self.accuracy.low, self.accuracy.high),
            **{name: getattr(self, name) for name in ("changed", "outcome", "reason")},
        }


def compare_runs(
    earlier: Earlier, accuracy: Estimate, classes: np.ndarray, checks: Checks | None
) -> Succession:
    """Compares an earlier model, of that `accuracy`, with the new one's answers [N]."""
    changed = int(np.sum(earlier.classes != classes))
    reason = f"{changed:,} of {len(classes):,} answers differ from the earlier run's."
    counts = PairedCounts(0, 0, 0) if checks is None else checks.compare(classes, earlier.classes)
    outcome = _OUTCOMES[sign_test(counts, changed / len(classes))]
    if checks is not None:
        reason += (
            f" Among the {len(checks.rows):,} check rows, {counts.wins:,} went from wrong to "
            f"right, and {counts.losses:,} from right to wrong. {_SENTENCES[outcome]}"
        )
    elif outcome == "cannot_tell":
        reason += " Only check rows can show which model is better."
    return Succession(earlier, accuracy, changed, outcome, reason)
