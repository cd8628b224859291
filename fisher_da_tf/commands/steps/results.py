"""The content of `results.json`."""

import collections
import dataclasses
import importlib.metadata
from collections.abc import Sequence
from typing import Any

import numpy as np
import tensorflow as tf

import fisher_da_tf
from fisher_da_tf.assessment.student import Likeness
from fisher_da_tf.assessment.truth import Truth
from fisher_da_tf.examples import UNLABELLED
from fisher_da_tf.report.summary import RunSummary
from fisher_da_tf.runs.config import FORMAT_VERSION
from fisher_da_tf.training.conclusion import Conclusion


def describe(conclusion: Conclusion, summary: RunSummary, replicas: int) -> dict[str, Any]:
    """Returns what the run says of itself, the verdict first."""
    verdict, stage, last = (
        conclusion.verdict,
        conclusion.outcome.last_stage,
        conclusion.outcome.last,
    )
    versions = {name: importlib.metadata.version(name) for name in ("keras", "keras-hub", "numpy")}
    optional = {
        "measured_warning": summary.measured_warning,
        "source_only_estimate": summary.source_only_estimate,
        "threshold": summary.threshold and summary.threshold._asdict(),
        "refined_kept": summary.refined_kept,
        "student": summary.student and _student(summary.student),
        "labels": summary.labels and summary.labels._asdict(),
        "source_weights": _by_name(summary.source_weights),
        "effective_sample_size": last.effective_sample_size,
    }
    return {
        "verdict": dataclasses.asdict(verdict),
        "next_command": summary.commands[verdict.action],
        **{name: value for name, value in optional.items() if value is not None},
        "estimated_accuracy": conclusion.estimate.expected,
        "unknown_share": conclusion.unknown_share,
        "format_version": FORMAT_VERSION,
        "selected_step": summary.selected_step,
        "source_only_selected": summary.source_only_selected,
        "adapted": summary.adapted,
        "steps": last.step,
        "resumed_from_step": last.resumed_from_step,
        "replicas": replicas,
        "precision": stage.encoder.precision,
        "validator": summary.validator,
        "class_names": list(summary.class_names),
        "class_shares": summary.class_shares.tolist(),
        "versions": {"fisher-da-tf": fisher_da_tf.__version__, "tensorflow": tf.__version__}
        | versions,
    }


def accuracies(conclusion: Conclusion, truth: Truth, taught: np.ndarray) -> dict[str, float]:
    """Returns the figures that need the target's labels."""
    outcome, measured = conclusion.outcome, truth.measure(*conclusion.answers, None)
    found = {
        "target_accuracy": measured.selected.overall,
        "target_accuracy_last": truth.score(outcome.last.last_classes).overall,
    }
    more = {
        "target_accuracy_all": measured.selected.of_all,
        "calibration_error": measured.calibration_error,
    }
    if outcome.fallback and conclusion.source_only_classes is not None:
        found["source_only_accuracy"] = truth.score(outcome.fallback.classes).overall
        more["source_only_accuracy_all"] = truth.score(conclusion.source_only_classes).of_all
    if "refined" in outcome.fitted:
        for name, stage in (("frozen", "adapted"), ("refined", "refined")):
            more[f"{name}_accuracy"] = truth.score(outcome.fitted[stage].classes).overall
    if conclusion.teacher_classes is not None:
        more["teacher_accuracy"] = truth.score(conclusion.teacher_classes).overall
    if 0 < len(others := np.flatnonzero(taught == UNLABELLED)) < len(taught):
        score = truth.take(others).score(conclusion.answers.classes[others])
        more |= {"target_accuracy_untaught": score.of_all} if score.counts.any() else {}
    if conclusion.model.unknown_gate and measured.selected.others:
        more["h_score"] = measured.selected.h_score
    by_checkpoint = [truth.score(classes).overall for classes in outcome.last.history.predictions]
    return found | {"target_accuracy_oracle": max(*found.values(), *by_checkpoint)} | more


def _student(likeness: Likeness) -> dict[str, Any]:
    costs = {"student": likeness.student._asdict(), "teacher": likeness.teacher._asdict()}
    return likeness._asdict() | costs


def _by_name(weights: Sequence[tuple[str, float]]) -> dict[str, float] | None:
    """Adds up sources of one name, such as each month's labels of the same folder."""
    named: dict[str, float] = collections.defaultdict(float)
    for name, weight in weights:
        named[name] += weight
    return dict(named) if len(weights) > 1 else None
