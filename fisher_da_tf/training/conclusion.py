"""From finished stages to the run's model, its answers, and a verdict on them."""

import dataclasses

import numpy as np

from fisher_da_tf.adaptation.ensemble import Panel
from fisher_da_tf.adaptation.unknown.finding import UNKNOWN_ABOVE
from fisher_da_tf.adaptation.unknown.gate import fit_gate
from fisher_da_tf.assessment.calibration import fit_calibration
from fisher_da_tf.assessment.estimate import Estimate
from fisher_da_tf.assessment.selection import Outcome
from fisher_da_tf.assessment.student import Likeness
from fisher_da_tf.assessment.verdict import Findings, Verdict, judge
from fisher_da_tf.assessment.warnings import warnings_about
from fisher_da_tf.core.decision import Calibration, Decision
from fisher_da_tf.core.gate import UnknownGate
from fisher_da_tf.core.model import FisherDA
from fisher_da_tf.data.task import Task
from fisher_da_tf.examples import NO_CLASS, UNLABELLED
from fisher_da_tf.fitted import Fitted
from fisher_da_tf.training import weights
from fisher_da_tf.training.learner import whole_model
from fisher_da_tf.training.observer import answer
from fisher_da_tf.training.store import Store
from fisher_da_tf.training.witnesses import gather_evidence

_CLEAR_OF_FALSE_ALARMS = 1.25  # Few closed tasks report an unknown share beyond this.


@dataclasses.dataclass(frozen=True, kw_only=True, eq=False)
class Conclusion:
    """What a run comes to, reached without any target label but the taught ones.

    Attributes:
        outcome: The stages, with the final choice among them.
        model: The chosen one on the whole backbone, with its calibration and its gate.
        answers: That model's, for the whole target.
        source_only_classes: The source-only model's answers, behind the same gate.
        source_only_estimate: Of their accuracy, if that model is another.
        evidence: On the first rows of the target.
        findings: What the verdict rests on.
        student: How the model compares with its teacher, if it is a student.
        teacher_classes: That teacher's answers.
    """

    outcome: Outcome
    model: FisherDA
    answers: Decision
    source_only_classes: np.ndarray | None
    source_only_estimate: Estimate | None
    evidence: Panel
    findings: Findings
    student: Likeness | None = None
    teacher_classes: np.ndarray | None = None

    @property
    def estimate(self) -> Estimate:
        """Of the accuracy of `answers`."""
        return self.findings.estimate

    @property
    def verdict(self) -> Verdict:
        """The findings in words."""
        return judge(self.findings)

    @property
    def unknown_share(self) -> float:
        """The estimated share of the target that belongs to no source class."""
        return float(self.evidence.unknown.mean())


def conclude(outcome: Outcome, store: Store, *, calibrate: bool, unknown: str | None) -> Conclusion:
    """Judges the stages, and finishes the chosen one's model.

    Args:
        outcome: The stages.
        store: Their examples.
        calibrate: Whether the model's confidence becomes the chance of being right.
        unknown: The model's answer for an example of none of the classes, if it may give one.
    """
    task, fallback = store.task, outcome.fallback
    evidence = gather_evidence(outcome, store, expects_unknown=bool(unknown))
    judged = len(evidence.unknown)
    # Taught rows can make up for a source that teaches nothing.
    comparison, unlearnable = None, None if evidence.is_guided else evidence.unlearnable
    if fallback:
        comparison = evidence.compare(outcome.last.classes[:judged], fallback.classes[:judged])
        if outcome.awaits_committee and (comparison.outcome == "harmed" or unlearnable):
            outcome = outcome.with_fallback()
    selected = outcome.selected
    model = finished_model(outcome, evidence, task, calibrate, unknown)
    answers = answer(model, selected.target.pooled)
    without = other = None
    if fallback:  # Behind the same gate, so that what differs is adaptation's doing.
        without = np.where(answers.classes < 0, answers.classes, fallback.classes)
        if fallback is not selected:
            other = estimate_of(fallback.classes, answers, evidence, task)
    warnings = warnings_about(answers.classes, task.source_counts, task.class_names)
    if evidence.unlearnable and not unlearnable:
        warnings.append(
            f"The source cannot be learnt, so only your labels teach. {evidence.unlearnable}"
        )
    share = 0.0 if unknown or evidence.unlearnable else float(evidence.unknown.mean())
    findings = Findings(
        comparison=comparison,
        adapted=outcome.last_stage.objective.uses_target,
        source_only_kept=selected is fallback,
        estimate=estimate_of(selected.classes, answers, evidence, task),
        unlearnable=unlearnable,
        unhandled_share=share,
        large_share=_CLEAR_OF_FALSE_ALARMS * evidence.views[0].false_alarm,
        warnings=warnings,
        is_taught=task.is_taught,
        unanswerable=0 if unknown else int(np.sum(task.taught == NO_CLASS)),
        divergence=outcome.last.divergence,
    )
    return Conclusion(
        outcome=outcome,
        model=model,
        answers=answers,
        source_only_classes=without,
        source_only_estimate=other,
        evidence=evidence,
        findings=findings,
    )


def finished_model(
    outcome: Outcome,
    evidence: Panel,
    task: Task,
    calibrate: bool,
    unknown: str | None,
    count: int | None = None,
) -> FisherDA:
    """Returns the selected model with its gate, and calibrated on the first `count` target rows."""
    fitted = outcome.selected
    calibration = _calibration(fitted, evidence, bool(unknown), count) if calibrate else None
    return whole_model(
        *(outcome.selected_stage, fitted.weights, task.class_names),
        confidence_calibration=calibration,
        unknown_gate=_gate(fitted, evidence, unknown) if unknown else None,
    )


def estimate_of(classes: np.ndarray, gated: Decision, evidence: Panel, task: Task) -> Estimate:
    """Returns the accuracy of a model's `classes` [N], where `gated` does not say "unknown"."""
    judged, called_unknown = len(evidence.unknown), gated.classes < 0
    untaught = evidence.estimate(classes[:judged], called_unknown[:judged])
    if not task.is_taught:
        return untaught
    right = np.where(called_unknown, NO_CLASS, classes) == task.taught
    return untaught.with_known(right.sum(), np.sum(task.taught != UNLABELLED), len(right))


def _calibration(fitted: Fitted, evidence: Panel, has_gate: bool, count: int | None) -> Calibration:
    rows = np.arange(len(fitted.probabilities))[:count]
    chances = evidence.chances[rows, fitted.classes[rows]]
    if has_gate:  # Which brings its own factor for the chance that an example is unknown.
        rows = rows[evidence.unknown[rows] <= max(UNKNOWN_ABOVE, evidence.unknown[rows].min())]
    else:
        chances = chances * evidence.known[rows]
    return Calibration(*fit_calibration(fitted.probabilities[rows], chances[rows]))


def _gate(fitted: Fitted, evidence: Panel, name: str) -> UnknownGate:
    unknown = evidence.unknown
    found = fit_gate(fitted.source.pooled, fitted.target.pooled[: len(unknown)], unknown)
    gate = UnknownGate(name, fitted.source.pooled.shape[1], len(found.prototypes), UNKNOWN_ABOVE)
    weights.assign(gate.values, dataclasses.asdict(found))
    return gate
