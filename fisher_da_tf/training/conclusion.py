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
from fisher_da_tf.teachers.unknown.finding import UNKNOWN_ABOVE, WARN_ABOVE
from fisher_da_tf.training import weights
from fisher_da_tf.training.fitted import Fitted
from fisher_da_tf.training.learner import whole_model
from fisher_da_tf.training.observer import answer
from fisher_da_tf.training.outcome import Outcome
from fisher_da_tf.training.stage import Stage
from fisher_da_tf.training.store import Store
from fisher_da_tf.training.witnesses import gather_evidence


@dataclasses.dataclass(frozen=True, kw_only=True, eq=False)
class Conclusion:
    """What a run comes to, reached without target labels.

    Attributes:
        outcome: The stages, with the final choice among them.
        model: The chosen one on the whole backbone, with its calibration and its gate.
        answers: That model's, for the whole target.
        estimate: Of their accuracy.
        source_only_estimate: The same of the source-only model, if that is another.
        evidence: On the first rows of the target.
    """

    outcome: Outcome
    model: FisherDA
    answers: Decision
    estimate: Estimate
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
        calibration=_calibration(selected, evidence, bool(unknown)) if calibrate else None,
        gate=_gate(selected, evidence, unknown) if unknown else None,
    )
    answers = answer(model, selected.target.pooled)
    called_unknown = answers.classes[:judged] < 0
    estimate = evidence.estimate(selected.classes[:judged], called_unknown)
    other = None
    if fallback and fallback is not selected:
        other = evidence.estimate(fallback.classes[:judged], np.zeros(judged, bool))
    findings = Findings(
        comparison=comparison,
        adapted=outcome.last_stage.objective.uses_target,
        source_only_kept=selected is fallback,
        estimate=estimate,
        unlearnable=evidence.unlearnable,
        unhandled_share=None if unknown else _large_unknown_share(evidence, outcome.last_stage),
        warnings=warnings_about(answers.classes, np.bincount(task.source_labels), task.class_names),
        divergence=outcome.last.divergence,
    )
    return Conclusion(
        outcome=outcome,
        model=model,
        answers=answers,
        estimate=estimate,
        source_only_estimate=other,
        evidence=evidence,
        verdict=judge(findings),
    )


def _large_unknown_share(evidence: Panel, stage: Stage) -> float | None:
    # A small network that has seen nothing else finds more of a shifted target strange.
    is_naive = not (stage.encoder.backbone.pretrained or stage.encoder.stores_columns)
    share, limit = float(evidence.unknown.mean()), WARN_ABOVE * (2 if is_naive else 1)
    return share if share > limit and not evidence.unlearnable else None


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
