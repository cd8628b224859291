"""What is said of a finished run, in `results.json` and to the report."""

import importlib.metadata
from collections.abc import Mapping
from functools import partial
from typing import Any

import tensorflow as tf

import fisher_da_tf
from fisher_da_tf.data.images.extraction import load_pixels
from fisher_da_tf.data.task import Task
from fisher_da_tf.evaluation.truth import Truth
from fisher_da_tf.report.summary import Embedding, RunSummary
from fisher_da_tf.selection import estimate
from fisher_da_tf.training.fitted import Fitted
from fisher_da_tf.training.outcome import Outcome
from fisher_da_tf.workflows.settings.config import FORMAT_VERSION


def accuracies(outcome: Outcome, truth: Truth) -> dict[str, float]:
    """Returns the figures that need the target's labels."""
    answers = {
        "target_accuracy": outcome.selected.answers.classes,
        "target_accuracy_last": outcome.last.last_classes,
    }
    if outcome.fallback:
        answers["source_only_accuracy"] = outcome.fallback.answers.classes
    found = {name: truth.score(classes).overall for name, classes in answers.items()}
    by_checkpoint = [truth.score(classes).overall for classes in outcome.last.history.predictions]
    return found | {"target_accuracy_oracle": max(*found.values(), *by_checkpoint)}


def describe(outcome: Outcome, summary: RunSummary, replicas: int) -> dict[str, Any]:
    """Returns the part of `results.json` that needs no labels."""
    stage, last = outcome.last_stage, outcome.last
    versions = {name: importlib.metadata.version(name) for name in ("keras", "keras-hub", "numpy")}
    described = {
        "format_version": FORMAT_VERSION,
        "selected_step": summary.selected_step,
        "source_only_selected": summary.source_only_selected,
        "adapted": summary.adapted,
        "steps": last.step,
        "resumed_from_step": last.resumed_from_step,
        "replicas": replicas,
        "precision": stage.encoder.precision,
        "validator": summary.validator,
        "estimated_accuracy": summary.estimated_accuracy,
        "class_names": list(summary.class_names),
        "class_shares": summary.class_shares.tolist(),
        "versions": {"fisher-da-tf": fisher_da_tf.__version__, "tensorflow": tf.__version__}
        | versions,
    }
    if last.effective_sample_size is not None:
        described["effective_sample_size"] = last.effective_sample_size
    return described


def summarize(
    outcome: Outcome, task: Task, truth: Truth | None, settings: Mapping[str, str]
) -> RunSummary:
    """Gathers what the report shows."""
    last, selected, fallback = outcome.last, outcome.selected, outcome.fallback
    source_labels = task.source_labels[selected.source.rows]

    def estimated(fitted: Fitted) -> float:
        source, target = selected.source, selected.target
        classes = fitted.answers.classes[target.rows]
        return estimate.estimate_accuracy(source.pooled, source_labels, target.pooled, classes)

    def embedding(fitted: Fitted) -> Embedding:
        return Embedding(fitted.source.features, fitted.target.features, fitted.target.rows)

    other = None if fallback is selected else fallback
    earlier = other.answers.classes if other else None
    validator, accuracy = outcome.last_stage.validators[0], estimated(selected)
    return RunSummary(
        source_name=task.source.name,
        target_name=task.target.name,
        class_names=task.class_names,
        settings=settings,
        steps=last.history.steps,
        losses=last.history.losses,
        validator=validator,
        scores=last.history.scores(validator).tolist(),
        selected_step=selected.selected_step,
        adapted=outcome.last_stage.objective.uses_target,
        source_only_selected=not outcome.selected_stage.objective.uses_target,
        source_labels=source_labels,
        before=embedding(other) if other else None,
        after=embedding(selected),
        centers=selected.weights.get("fisher_centers/centers"),
        predictions=selected.answers.classes,
        confidences=selected.answers.confidences,
        source_only_predictions=earlier,
        estimated_accuracy=accuracy,
        estimate_margin=estimate.estimate_margin(accuracy),
        source_only_estimated_accuracy=estimated(other) if other else None,
        class_shares=selected.predicted_shares
        if last.taught_shares is None
        else last.taught_shares,
        target_ids=task.target.ids,
        load_image=None if task.target.is_vectors else partial(load_pixels, task.target),
        measured=truth.measure(selected.answers.classes, earlier) if truth else None,
    )
