"""Gathering what the report shows."""

import functools

import numpy as np

from fisher_da_tf.assessment.checks import Checks
from fisher_da_tf.assessment.groups import group_unknowns
from fisher_da_tf.assessment.selection import Selection
from fisher_da_tf.assessment.suspects import Suspects
from fisher_da_tf.assessment.threshold import choose_threshold
from fisher_da_tf.assessment.validators import VALIDATORS
from fisher_da_tf.assessment.verdict import Verdict
from fisher_da_tf.commands.steps.advice import measured_warning, next_commands
from fisher_da_tf.commands.steps.building import Built
from fisher_da_tf.commands.steps.run import Run
from fisher_da_tf.commands.steps.tasks import Inputs
from fisher_da_tf.data.images.extraction import class_pictures, load_pixels
from fisher_da_tf.data.task import Task
from fisher_da_tf.examples import UNLABELLED
from fisher_da_tf.fitted import Fitted
from fisher_da_tf.report.summary import Embedding, LabelCounts, RunSummary, Suspect
from fisher_da_tf.sampling import SAMPLE_SIZE

_SUSPECTS_SHOWN = 12


def summarize(
    run: Run,
    inputs: Inputs,
    task: Task,
    selection: Selection,
    built: Built,
    verdict: Verdict,
    suspects: Suspects,
) -> RunSummary:
    """Returns a finished run as plain arrays. `task` has the source examples that it trained on."""
    config = run.config
    adapted = selection.adapted
    fitted, classes, confidences = built.predicted

    # A student and another backbone's source-only model differ by more than adaptation.
    before = None if selection.keeps_source_only or built.distillation else selection.source_only
    classes_before = built.predicted.with_classes_of(before) if before else None
    measured = inputs.truth.measure(classes, confidences, classes_before) if inputs.truth else None
    rejected_accuracy = None
    if inputs.truth and selection.keeps_source_only:
        rejected = np.where(classes < 0, classes, adapted.last_classes)
        rejected_accuracy = inputs.truth.score(rejected).of_all
    accuracy_before = verdict.source_only_accuracy

    after = _embedding(fitted)
    rivals, rival_probabilities = selection.ensemble.runners_up(
        classes[after.target_rows], fitted.probabilities
    )
    # A runner-up can be right only where the model is wrong.
    rival_probabilities = np.minimum(rival_probabilities, 1 - confidences[after.target_rows])
    unknown = np.flatnonzero(classes < 0)[:SAMPLE_SIZE]
    unknown_groups = group_unknowns(fitted.target.pooled.arrays[unknown])
    notes = adapted.history.notes[adapted.validator]
    source_names = [domain.name for domain in task.source.domains]
    class_shares = adapted.label_shares
    if class_shares is None:
        class_shares = fitted.predicted_shares
    has_images = not task.target.is_vectors
    return RunSummary(
        source_name=task.source.name,
        target_name=task.target.name,
        class_names=task.class_names,
        unknown_name=config.unknown or None,
        settings=config.as_text(),
        read=inputs.description,
        left_out=inputs.warnings,
        verdict=verdict,
        commands=next_commands(
            verdict, config, run.extensions.flags, task.class_names, built.acceptance
        ),
        source_only_estimate=accuracy_before and (accuracy_before.low, accuracy_before.high),
        unknown_share=float(selection.ensemble.unknown.mean()),
        unknown_groups=[unknown[rows] for rows in unknown_groups],
        threshold=choose_threshold(confidences, built.accept_above),
        steps=adapted.history.steps,
        losses=adapted.history.losses,
        validator=adapted.validator,
        scores=VALIDATORS[adapted.validator].scores(notes).tolist(),
        selected_step=(adapted if built.distillation else fitted).selected_step,
        adapted=adapted.uses_target,
        source_only_selected=not selection.best.uses_target,
        refined_kept=None if config.refine == "none" else adapted.stage == "refined",
        student=built.distillation,
        source_counts=task.source_counts,
        source_weights=list(zip(source_names, map(float, task.source.shares), strict=True)),
        labels=_label_counts(classes, task, inputs.checks),
        source_labels=fitted.source.pooled.labels,
        before=_embedding(before) if before else None,
        after=after,
        predictions=classes,
        confidences=confidences,
        rivals=rivals,
        rival_probabilities=rival_probabilities,
        source_only_predictions=classes_before,
        class_shares=class_shares,
        row_name=task.target.row_name,
        load_cells=None if has_images else task.target.named_cells,
        load_image=functools.partial(load_pixels, task.target) if has_images else None,
        load_source_image=functools.partial(_source_picture, task) if has_images else None,
        acceptance=built.acceptance,
        suspect_count=len(suspects.rows),
        suspects=_likeliest_suspects(suspects, task),
        load_suspect_image=functools.partial(_suspect_picture, suspects, task)
        if has_images
        else None,
        measured=measured,
        measured_warning=measured_warning(verdict, measured),
        rejected_accuracy=rejected_accuracy,
    )


def _embedding(fitted: Fitted) -> Embedding:
    target = fitted.target.features
    return Embedding(fitted.source.features, target, np.arange(len(target)))


def _likeliest_suspects(suspects: Suspects, task: Task) -> list[Suspect]:
    shown = []
    for row, suggested in zip(suspects.rows[:_SUSPECTS_SHOWN], suspects.suggested, strict=False):
        domain, place = task.source.locate(row)
        cells = domain.named_cells(place) if domain.is_vectors else {}
        shown.append(Suspect(domain.row_name(place), task.source_labels[row], suggested, cells))
    return shown


def _suspect_picture(suspects: Suspects, task: Task, rank: int) -> np.ndarray:
    return load_pixels(*task.source.locate(suspects.rows[rank]))


def _source_picture(task: Task, label: int) -> np.ndarray:
    found = class_pictures(task.source, task.source_labels, label, 1)
    if not found:
        raise ValueError(f"The source has no picture of class {label}.")
    return found[0]


def _label_counts(classes: np.ndarray, task: Task, checks: Checks | None) -> LabelCounts | None:
    taught = int(np.sum(task.taught != UNLABELLED))
    if checks is None:
        return LabelCounts(taught) if taught else None
    right = checks.right(classes)
    return LabelCounts(taught, len(right), int(checks.skipped.sum()), int(right.sum()))
