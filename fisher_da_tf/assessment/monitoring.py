"""`judge_batch`: a plain verdict on a shipped model and a new batch."""

import dataclasses
from collections.abc import Sequence
from typing import Literal

import numpy as np

from fisher_da_tf.assessment import drift
from fisher_da_tf.assessment.bar import Bar, judge_bar
from fisher_da_tf.assessment.by_class import ClassScore, score_classes
from fisher_da_tf.assessment.checks import Checks
from fisher_da_tf.assessment.estimate import Estimate, measure_accuracy
from fisher_da_tf.assessment.reference import Observed, Reference
from fisher_da_tf.assessment.warnings import warnings_about_checks
from fisher_da_tf.examples import UNLABELLED

Action = Literal["keep", "check", "adapt"]

_FEW = 50  # Examples, among which only a large change shows.
_NEXT_STEPS: dict[Action, str] = {
    "keep": "Keep the model. To know its accuracy better, label a few of these examples.",
    "check": "Label a few of these examples, to measure the accuracy.",
    "adapt": "Make sure that nothing broke where the data come from. Then adapt the model to them.",
}


@dataclasses.dataclass(frozen=True, kw_only=True)
class BatchVerdict:
    """What to make of a batch. The terminal, the page and `monitor.json` all show this.

    Attributes:
        changed: Whether it differs from the run's target by more than luck.
        drifted: Whether it does by enough to matter, or check rows are below the run's range.
        headline: That in one sentence.
        reason: The evidence for it.
        accuracy: The model's on the batch.
        is_measured: Whether check rows give that.
        majority_accuracy: That of always giving the commonest class: on the check rows, or else on
            the run's target.
        by_class: Each class's recall and precision on the check rows, if the classes are uneven.
        bar: How the accuracy stands to the user's own bar, if there is one.
        action: What to do next.
        warnings: Reasons for doubt.
    """

    changed: bool
    drifted: bool
    headline: str
    reason: str
    accuracy: Estimate
    is_measured: bool
    majority_accuracy: float
    by_class: Sequence[ClassScore]
    bar: Bar | None
    action: Action
    warnings: Sequence[str]

    @property
    def passes(self) -> bool:
        """Whether the batch has not drifted, and any bar is known to be met."""
        return not self.drifted and (self.bar is None or bool(self.bar.is_met))

    @property
    def next_step(self) -> str:
        """`action` in a sentence or two, which lead up to its command."""
        return _NEXT_STEPS[self.action]


def judge_batch(
    reference: Reference,
    batch: Observed,
    checks: Checks | None = None,
    min_accuracy: float | None = None,
) -> BatchVerdict:
    """Judges a batch.

    Args:
        reference: What the run's target looked like.
        batch: What the model makes of the new examples.
        checks: Check rows among them, of which at least one has its answer.
        min_accuracy: The user's own bar.
    """
    before = reference.accuracy
    change = drift.measure_change(reference, batch)
    changed, drifted, accuracy = drift.judge_change(change, before, drift.packaged())
    reason = _reason(reference, batch, change)
    majority_accuracy = reference.majority_accuracy
    by_class = []
    warnings = []
    checked = 0
    if checks is not None:
        untaught = np.full(change.size, UNLABELLED)
        accuracy = measure_accuracy(checks, batch.classes, batch.confidences, untaught)
        checked = int(np.sum(~checks.skipped))
        majority_accuracy = (
            np.bincount(checks.labels[checks.labels >= 0], minlength=1).max() / checked
        )
        by_class = score_classes(batch.classes, None, checks, reference.counts[:-1])
        reason += (
            f" It is right on {checks.right(batch.classes).sum():,} of {checked:,} check rows."
        )
        warnings += warnings_about_checks(checks)
        if accuracy.high < before.low:
            drifted = True
        elif accuracy.low >= before.expected - drift.LARGE_LOSS / 2:
            drifted = False
    if change.size < _FEW:
        warnings.append(f"In a batch of fewer than {_FEW} examples, only a large change shows.")

    bar = None
    if min_accuracy:
        bar = judge_bar(min_accuracy, accuracy, checked, change.size - checked)
    return BatchVerdict(
        changed=changed,
        drifted=drifted,
        headline=_headline(changed, drifted),
        reason=reason,
        accuracy=accuracy,
        is_measured=bool(checked),
        majority_accuracy=float(majority_accuracy),
        by_class=by_class,
        bar=bar,
        action=_action(drifted, before, accuracy, bar, checked / change.size),
        warnings=warnings,
    )


def _action(
    drifted: bool, before: Estimate, now: Estimate, bar: Bar | None, checked_share: float
) -> Action:
    """Advises adapting once a loss is shown or looks large, and measuring while there is doubt."""
    if checked_share and (drifted or (bar and bar.is_met is False)):
        return "adapt"
    if drifted and before.expected - now.expected > drift.LARGE_LOSS:
        return "adapt"
    if drifted or (bar and not bar.is_met):
        return "check" if checked_share < 1 else "adapt"
    return "keep"


def _headline(changed: bool, drifted: bool) -> str:
    if drifted and changed:
        return "This batch has drifted by enough to matter."
    if drifted:
        return "This batch looks as before, but the model is right less often than the run said."
    if changed:
        return "This batch has changed, but not by enough to matter."
    return "This batch is like the run's target."


def _reason(reference: Reference, batch: Observed, change: drift.Change) -> str:
    if not change.offset:
        return "To the model, its examples differ by no more than luck."
    unusual = np.mean(batch.distances > reference.far)
    return (
        f"To the model, its examples differ by more than luck, and {unusual:.0%} are unlike almost "
        f"any in the run's target. Its mean confidence went from {reference.confidence:.0%} to "
        f"{batch.confidences.mean():.0%}."
    )
