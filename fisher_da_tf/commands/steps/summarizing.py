"""Gathering what the report shows."""

import functools
from collections.abc import Mapping

import numpy as np

from fisher_da_tf.assessment.checks import Checks
from fisher_da_tf.assessment.groups import group_unknowns
from fisher_da_tf.assessment.threshold import choose_threshold
from fisher_da_tf.assessment.truth import Truth
from fisher_da_tf.commands.steps.advice import measured_warning
from fisher_da_tf.data.images.extraction import class_pictures, load_pixels
from fisher_da_tf.data.task import Task
from fisher_da_tf.examples import UNLABELLED
from fisher_da_tf.fitted import Fitted
from fisher_da_tf.report.summary import Embedding, LabelCounts, RunSummary
from fisher_da_tf.sampling import SAMPLE_SIZE
from fisher_da_tf.training.conclusion import Conclusion


def summarize(
    conclusion: Conclusion,
    task: Task,
    truth: Truth | None,
    checks: Checks | None,
    settings: Mapping[str, str],
    commands: Mapping[str, str],
) -> RunSummary:
    """Returns a finished run as plain arrays, with its settings and next commands as text."""
    outcome, answers, gate = conclusion.outcome, conclusion.answers, conclusion.model.unknown_gate
    last, selected, findings = outcome.last, outcome.selected, conclusion.findings
    # What a student does otherwise than another backbone's source-only model is not adaptation.
    other = None if outcome.fallback is selected or conclusion.student else outcome.fallback
    earlier, estimate = (
        conclusion.source_only_classes if other else None,
        conclusion.source_only_estimate if other else None,
    )
    measured = truth.measure(*answers, earlier) if truth else None
    validator, after = outcome.last_stage.validators[0], _embedding(selected)
    rivals, rival_probabilities = conclusion.evidence.rivals(answers.classes[after.target_rows])
    unknown = np.flatnonzero(answers.classes < 0)[:SAMPLE_SIZE]
    is_calibrated = conclusion.model.confidence_calibration is not None
    has_images = not task.target.is_vectors
    return RunSummary(
        source_name=task.source.name,
        target_name=task.target.name,
        class_names=task.class_names,
        unknown_name=gate.answer if gate else None,
        settings=settings,
        verdict=conclusion.verdict,
        commands=commands,
        source_only_estimate=(estimate.low, estimate.high) if estimate else None,
        unknown_share=conclusion.unknown_share,
        unknown_groups=[unknown[rows] for rows in group_unknowns(selected.target.pooled[unknown])],
        threshold=choose_threshold(answers.confidences) if is_calibrated else None,
        steps=last.history.steps,
        losses=last.history.losses,
        validator=validator,
        scores=last.history.scores(validator).tolist(),
        selected_step=(last if conclusion.student else selected).selected_step,
        adapted=outcome.last_stage.objective.uses_target,
        source_only_selected=findings.source_only_kept or not findings.adapted,
        refined_kept=None if settings["refine"] == "none" else outcome.last_stage.name == "refined",
        student=conclusion.student,
        source_counts=task.source_counts,
        source_weights=[
            (domain.name, float(share))
            for domain, share in zip(task.source.domains, task.source.shares, strict=True)
        ],
        labels=_label_counts(conclusion, task, checks),
        source_labels=task.source_labels[selected.source.rows],
        before=_embedding(other) if other else None,
        after=after,
        centers=selected.weights.get("fisher_centers/centers"),
        predictions=answers.classes,
        confidences=answers.confidences,
        rivals=rivals,
        rival_probabilities=rival_probabilities,
        source_only_predictions=earlier,
        class_shares=selected.predicted_shares
        if last.taught_shares is None
        else last.taught_shares,
        target_ids=task.target.ids,
        load_image=functools.partial(load_pixels, task.target) if has_images else None,
        load_source_image=functools.partial(_source_picture, task) if has_images else None,
        measured=measured,
        measured_warning=measured_warning(conclusion.verdict, measured),
    )


def _embedding(fitted: Fitted) -> Embedding:
    source, target = fitted.source.features, fitted.target.features
    return Embedding(source, target, np.arange(len(target)))


def _source_picture(task: Task, label: int) -> np.ndarray:
    if not (found := class_pictures(task.source, task.source_labels, label, 1)):
        raise ValueError(f"The source has no picture of class {label}.")
    return found[0]


def _label_counts(conclusion: Conclusion, task: Task, checks: Checks | None) -> LabelCounts | None:
    taught = int(np.sum(task.taught != UNLABELLED))
    if checks is None:
        return LabelCounts(taught) if taught else None
    right = checks.right(conclusion.answers.classes)
    return LabelCounts(taught, len(right), int(checks.skipped.sum()), int(right.sum()))
