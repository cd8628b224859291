"""Turning a finished run's estimate into a measurement, by its `check` rows."""

import dataclasses

import numpy as np

from fisher_da_tf.assessment.checks import Checks
from fisher_da_tf.assessment.comparison import SMALL_CHANGE, Comparison, leads
from fisher_da_tf.assessment.estimate import Estimate
from fisher_da_tf.examples import NO_CLASS, UNLABELLED
from fisher_da_tf.training.conclusion import Conclusion


def measured(conclusion: Conclusion, taught: np.ndarray, checks: Checks | None) -> Conclusion:
    """Returns the same model and answers, with the verdict that `checks` give on them."""
    if checks is None:
        return conclusion
    findings, skipped = conclusion.findings, int(checks.skipped.sum())
    if skipped == len(checks.rows):
        warnings = [*findings.warnings, "No check row is answered, so the range is an estimate."]
        return dataclasses.replace(
            conclusion, findings=dataclasses.replace(findings, warnings=warnings)
        )
    (classes, confidences), untaught = conclusion.answers, taught == UNLABELLED

    def estimate(answers: np.ndarray) -> Estimate:
        right = np.sum(np.where(answers < 0, NO_CLASS, answers) == taught)
        others = Estimate(*checks.interval(answers, confidences, untaught))
        return others.with_known(right, np.sum(~untaught), len(taught))

    note = (
        f"{skipped:,} of the {len(checks.rows):,} check rows have no answer. They count as wrong "
        "for the low end of the range, and as right for the high end."
    )
    without, comparison = conclusion.source_only_classes, None
    if without is not None:
        adapted = np.where(without < 0, without, conclusion.outcome.last.classes)
        comparison = compare_checked(checks, adapted, without)
    findings = dataclasses.replace(
        findings,
        estimate=estimate(classes),
        comparison=comparison,
        warnings=findings.warnings + [note] * bool(skipped),
        is_measured=True,
    )
    other = None if without is None or findings.source_only_kept else estimate(without)
    return dataclasses.replace(conclusion, findings=findings, source_only_estimate=other)


def compare_checked(checks: Checks, adapted: np.ndarray, source_only: np.ndarray) -> Comparison:
    """Compares two models' answers [N] by a sign test. Skipped rows count against a lead."""
    changed, (wins, losses, undecided) = (
        np.mean(adapted != source_only),
        checks.duel(adapted, source_only),
    )
    reason = (
        f"Adaptation changed {changed:.0%} of the answers. Among the {len(checks.rows):,} check "
        f"rows, it mended {wins:,} and spoilt {losses:,}."
    )
    if leads(wins, losses + undecided):
        return Comparison("helped", reason)
    if leads(losses, wins + undecided):
        return Comparison("harmed", reason)
    return Comparison("no_difference" if changed <= SMALL_CHANGE else "cannot_tell", reason)
