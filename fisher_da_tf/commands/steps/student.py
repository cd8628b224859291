"""Teaching a small network what a run's model has learnt."""

import dataclasses
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import tensorflow as tf

from fisher_da_tf.adaptation.earlier import Earlier
from fisher_da_tf.assessment.selection import run_stages
from fisher_da_tf.assessment.student import Cost, Likeness
from fisher_da_tf.core.model import FisherDA
from fisher_da_tf.data.task import Task
from fisher_da_tf.examples import UNLABELLED
from fisher_da_tf.training import weights
from fisher_da_tf.training.conclusion import Conclusion, estimate_of, finished_model
from fisher_da_tf.training.observer import answer
from fisher_da_tf.training.stage import Stage
from fisher_da_tf.training.store import Store

_HELD_OUT_SHARE, _MOST_HELD_OUT = 0.1, 300  # Of the target, to compare and to calibrate on.
_TIMED_IMAGES, _TIMED_SIDE = 4, 256


def distil(
    taught_by: Conclusion,
    stages: Sequence[Stage],
    store: Store,
    folder: Path | None = None,
    *,
    calibrate: bool,
    unknown: str | None,
) -> Conclusion:
    """Runs a student's `stages`, and returns the conclusion with the student as its model.

    The evidence stays the teacher's, whose vectors are the better ones, and so does the verdict on
    adaptation. The other arguments are those of `run_stages` and `conclude`.
    """
    task, old, pooled = store.task, taught_by.model, taught_by.outcome.selected.target.pooled
    # The first rows of a target are a random sample.
    count = max(min(round(_HELD_OUT_SHARE * len(pooled)), _MOST_HELD_OUT), 1)
    held_out = _held_out(task, count)
    teacher = Earlier(
        task.target_keys,
        lambda rows: old.classify(old.head(pooled[rows])).numpy(),
        held_out | (taught_by.answers.classes < 0),
    )
    lineage = weights.digest(taught_by.outcome.selected.weights)
    stages = [dataclasses.replace(stage, teacher=teacher, lineage=lineage) for stage in stages]
    learnt = run_stages(stages, store, folder)
    outcome = dataclasses.replace(
        taught_by.outcome,
        fitted={**taught_by.outcome.fitted, **learnt.fitted},
        selected_stage=learnt.selected_stage,
    )
    model = finished_model(outcome, taught_by.evidence, task, calibrate, unknown, count)
    answers = answer(model, learnt.selected.target.pooled)
    same = (answers.classes == taught_by.answers.classes)[held_out]
    likeness = Likeness(
        float(same.mean()) if len(same) else 1.0, len(same), _cost(model), _cost(old)
    )
    findings = dataclasses.replace(
        taught_by.findings,
        estimate=estimate_of(learnt.selected.classes, answers, taught_by.evidence, task),
        warnings=taught_by.findings.warnings + likeness.warnings,
        divergence=taught_by.findings.divergence or learnt.selected.divergence,
    )
    return dataclasses.replace(
        taught_by,
        outcome=outcome,
        model=model,
        answers=answers,
        findings=findings,
        student=likeness,
        teacher_classes=taught_by.answers.classes,
    )


def _held_out(task: Task, count: int) -> np.ndarray:
    """Marks the first rows and their copies, but for those that a user labelled."""
    keys = task.target_keys
    return np.isin(keys, np.setdiff1d(keys[:count], keys[task.taught != UNLABELLED]))


def _cost(model: FisherDA) -> Cost:
    images = np.zeros((_TIMED_IMAGES, _TIMED_SIDE, _TIMED_SIDE, 3), "float32")
    run = tf.function(model, autograph=False)
    run(images)
    start = time.perf_counter()
    run(images).numpy()
    speed = _TIMED_IMAGES / (time.perf_counter() - start)
    return Cost(round(4 * model.count_params() / 1e6, 1), round(speed, 1))
