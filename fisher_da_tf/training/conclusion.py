"""From finished stages to the run's model, its answers, and a verdict on them."""

import dataclasses

import numpy as np

from fisher_da_tf.core.decision import Calibration, Decision
from fisher_da_tf.core.gate import UnknownGate
from fisher_da_tf.core.model import FisherDA
from fisher_da_tf.selection.calibration import fit_calibration
from fisher_da_tf.selection.estimate import Estimate
from fisher_da_tf.selection.evidence import Panel
from fisher_da_tf.selection.gate import fit_gate
from fisher_da_tf.selection.verdict import Findings, Verdict, judge
from fisher_da_tf.selection.warnings import warnings_about
from fisher_da_tf.teachers.unknown.finding import UNKNOWN_ABOVE
from fisher_da_tf.training import weights
from fisher_da_tf.training.fitted import Fitted
from fisher_da_tf.training.learner import whole_model
from fisher_da_tf.training.observer import answer
from fisher_da_tf.training.outcome import Outcome
from fisher_da_tf.training.store import Store
from fisher_da_tf.training.witnesses import gather_evidence

_CLEAR_OF_FALSE_ALARMS = 1.25  # Few closed tasks report an unknown share beyond this.


@dataclasses.dataclass(frozen=True, kw_only=True, eq=False)
class Conclusion:
    """What a run comes to, reached without target labels.

    Attributes:
        outcome: The stages, with the final choice among them.
        model: The chosen one on the whole backbone, with its calibration and its gate.
        answers: That model's, for the whole target.
        estimate: Of their accuracy.
        source_only_classes: The source-only model's answers, behind the same gate.
        source_only_estimate: Of their accuracy, if that model is another.
        evidence: On the first rows of the target.
    """

    outcome: Outcome
    model: FisherDA
    answers: Decision
    estimate: Estimate
    source_only_classes: np.ndarray | None
    source_only_estimate: Estimate | None
    evidence: Panel
    verdict: Verdict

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
    comparison = None
    if fallback:
        comparison = evidence.compare(outcome.last.classes[:judged], fallback.classes[:judged])
        if outcome.awaits_committee and (comparison.outcome == "harmed" or evidence.unlearnable):
            outcome = outcome.with_fallback()
    selected = outcome.selected
    model = whole_model(
        *(outcome.selected_stage, selected.weights, task.class_names),
        confidence_calibration=_calibration(selected, evidence, bool(unknown))
        if calibrate
        else None,
        unknown_gate=_gate(selected, evidence, unknown) if unknown else None,
    )
    answers = answer(model, selected.target.pooled)
    called_unknown = answers.classes[:judged] < 0
    estimate = evidence.estimate(selected.classes[:judged], called_unknown)
    without = None
    if fallback:  # Behind the same gate, so that what differs is adaptation's doing.
        without = np.where(answers.classes < 0, answers.classes, fallback.classes)
    other = None
    if fallback and fallback is not selected:
        other = evidence.estimate(fallback.classes[:judged], called_unknown)
    share = 0.0 if unknown or evidence.unlearnable else float(evidence.unknown.mean())
    findings = Findings(
        comparison=comparison,
        adapted=outcome.last_stage.objective.uses_target,
        source_only_kept=selected is fallback,
        estimate=estimate,
        unlearnable=evidence.unlearnable,
        unhandled_share=share,
        large_share=_CLEAR_OF_FALSE_ALARMS * evidence.views[0].false_alarm,
        warnings=warnings_about(answers.classes, np.bincount(task.source_labels), task.class_names),
        divergence=outcome.last.divergence,
    )
    return Conclusion(
        outcome=outcome,
        model=model,
        answers=answers,
        estimate=estimate,
        source_only_classes=without,
        source_only_estimate=other,
        evidence=evidence,
        verdict=judge(findings),
    )


def _calibration(fitted: Fitted, evidence: Panel, has_gate: bool) -> Calibration:
    rows = np.arange(len(fitted.probabilities))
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
