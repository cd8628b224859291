"""The content of `results.json`."""

import collections
import importlib.metadata
from collections.abc import Sequence
from typing import Any

import numpy as np
import tensorflow as tf

import fisher_da_tf
from fisher_da_tf.assessment.selection import Selection
from fisher_da_tf.assessment.student import Distillation
from fisher_da_tf.assessment.truth import Truth
from fisher_da_tf.assessment.validators import effective_sample_size
from fisher_da_tf.commands.steps.building import Built
from fisher_da_tf.commands.steps.run import Run
from fisher_da_tf.commands.steps.tasks import Inputs
from fisher_da_tf.examples import UNLABELLED
from fisher_da_tf.report.conclusion import conclude
from fisher_da_tf.report.summary import RunSummary
from fisher_da_tf.runs.migrate import FORMAT_VERSION


def collect_results(
    run: Run, inputs: Inputs, selection: Selection, built: Built, summary: RunSummary
) -> dict[str, Any]:
    """Returns the verdict, then what else the run says of itself, then any true accuracies."""
    verdict = summary.verdict
    adapted = selection.adapted
    optional: dict[str, object] = {
        "measured_warning": summary.measured_warning,
        "source_only_estimate": summary.source_only_estimate,
        "threshold": summary.threshold and summary.threshold._asdict(),
        "acceptance": built.acceptance and built.acceptance.as_dict(),
        "earlier_run": verdict.succession and verdict.succession.as_dict(),
        "refined_kept": summary.refined_kept,
        "student": summary.student and _student(summary.student),
        "labels": summary.labels and summary.labels._asdict(),
        "source_weights": _by_name(summary.source_weights),
    }
    conclusion = conclude(summary)
    if conclusion.is_measured:
        optional["measured_advice"] = {
            "bar": conclusion.bar and conclusion.bar.as_dict(),
            "next_step": conclusion.next_step,
            "next_command": summary.commands[conclusion.action],
        }
    if adapted.snapshot and adapted.validator == "iwcv":
        optional["effective_sample_size"] = effective_sample_size(adapted.snapshot)
    results = {
        "verdict": verdict.as_dict(),
        "next_command": summary.commands[verdict.action],
        **{name: value for name, value in optional.items() if value is not None},
        "estimated_accuracy": verdict.accuracy.expected,
        "unknown_share": summary.unknown_share,
        "format_version": FORMAT_VERSION,
        "selected_step": summary.selected_step,
        "source_only_selected": summary.source_only_selected,
        "adapted": summary.adapted,
        "steps": adapted.step,
        "resumed_from_step": adapted.resumed_from_step,
        "replicas": run.strategy.num_replicas_in_sync,
        "precision": built.stage.encoder.precision,
        "validator": summary.validator,
        "class_names": list(summary.class_names),
        "class_shares": summary.class_shares.tolist(),
        "versions": _versions(),
    }
    if inputs.truth:
        results |= accuracies(inputs.truth, selection, built, inputs.task.taught)
    return results


def accuracies(
    truth: Truth, selection: Selection, built: Built, taught: np.ndarray
) -> dict[str, float]:
    """Returns the figures that need the target's labels."""

    def accuracy(classes: np.ndarray) -> float:
        return truth.score(classes).overall

    predicted = built.predicted
    measured = truth.measure(predicted.classes, predicted.confidences, None)
    source_only = selection.source_only
    found = {
        "target_accuracy": measured.selected.overall,
        "target_accuracy_last": accuracy(selection.adapted.last_classes),
    }
    if source_only:
        found["source_only_accuracy"] = accuracy(source_only.classes)
    by_checkpoint = map(accuracy, selection.adapted.history.predictions)
    found["target_accuracy_oracle"] = max(*found.values(), *by_checkpoint)

    found["target_accuracy_all"] = measured.selected.of_all
    found["calibration_error"] = measured.calibration_error
    if source_only:
        score = truth.score(predicted.with_classes_of(source_only))
        found["source_only_accuracy_all"] = score.of_all
    if "refined" in selection.stages:
        found["frozen_accuracy"] = accuracy(selection.stages["adapted"].classes)
        found["refined_accuracy"] = accuracy(selection.stages["refined"].classes)
    if built.large_model_predicted:
        found["teacher_accuracy"] = accuracy(built.large_model_predicted.classes)
    untaught = np.flatnonzero(taught == UNLABELLED)
    if 0 < len(untaught) < len(taught):
        score = truth.take(untaught).score(predicted.classes[untaught])
        if score.counts.any():
            found["target_accuracy_untaught"] = score.of_all
    if built.model.unknown_gate and measured.selected.others:
        found["h_score"] = measured.selected.h_score
    return found


def _versions() -> dict[str, str]:
    versions = {"fisher-da-tf": fisher_da_tf.__version__, "tensorflow": tf.__version__}
    for name in ("keras", "keras-hub", "numpy"):
        versions[name] = importlib.metadata.version(name)
    return versions


def _student(distillation: Distillation) -> dict[str, Any]:
    return {
        **distillation._asdict(),
        "student": distillation.student._asdict(),
        "teacher": distillation.teacher._asdict(),
    }


def _by_name(weights: Sequence[tuple[str, float]]) -> dict[str, float] | None:
    """Adds up sources of one name, such as each month's labels of the same folder."""
    named: dict[str, float] = collections.defaultdict(float)
    for name, weight in weights:
        named[name] += weight
    return dict(named) if len(weights) > 1 else None
