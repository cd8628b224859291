"""Distilling a run's model into a small network."""

import dataclasses
import time

import numpy as np
import tensorflow as tf

from fisher_da_tf.adaptation.ensemble import Ensemble
from fisher_da_tf.adaptation.pseudo_labels import label_in_parts
from fisher_da_tf.adaptation.teacher import Lesson
from fisher_da_tf.assessment.checks import Checks
from fisher_da_tf.assessment.student import Cost, Distillation
from fisher_da_tf.commands.steps.building import Built, build_model
from fisher_da_tf.commands.steps.plan import Plan
from fisher_da_tf.core.model import FisherDA
from fisher_da_tf.data.readers.class_names import are_class_names
from fisher_da_tf.data.sources import Sources
from fisher_da_tf.data.task import Task
from fisher_da_tf.examples import UNLABELLED, PseudoLabels
from fisher_da_tf.training import weights
from fisher_da_tf.training.fitting import fit_stages
from fisher_da_tf.training.loop import Storage
from fisher_da_tf.training.store import Store

# Of the target, to compare and to calibrate on.
_HELD_OUT_SHARE = 0.1
_MOST_HELD_OUT = 300
_TIMED_BATCH = (4, 256, 256, 3)


def distil(
    large: Built,
    ensemble: Ensemble,
    plan: Plan,
    store: Store,
    storage: Storage | None = None,
    checks: Checks | None = None,
) -> Built:
    """Trains the plan's student on the soft predictions of `large`, and returns it in its place.

    It is calibrated and judged by the same `ensemble`, whose vectors are better than its own.
    """
    task = store.task
    # The first rows of a target are a random sample.
    count = max(min(round(_HELD_OUT_SHARE * len(task.target)), _MOST_HELD_OUT), 1)
    held_out = _held_out(task, count)
    if task.kept_out is not None:
        held_out |= task.kept_out
    labels = _soft_labels(large, task, withheld=held_out | (large.predicted.classes < 0))
    lineage = weights.digest(large.predicted.fitted.weights)
    stages = [dataclasses.replace(stage, lineage=lineage) for stage in plan.student_stages]
    if are_class_names(task.source):
        store = _with_target_as_source(store, labels=large.predicted.classes, withheld=held_out)
    *_, last = fit_stages(stages, store, lambda: labels, storage).values()
    student = build_model(last, ensemble, plan, task, checks, calibration_rows=count)

    agrees = (student.predicted.classes == large.predicted.classes)[held_out]
    distillation = Distillation(
        agreement=float(agrees.mean()) if len(agrees) else 1.0,
        held_out=len(agrees),
        student=_cost(student.model),
        teacher=_cost(large.model),
    )
    return dataclasses.replace(
        student, distillation=distillation, large_model_predicted=large.predicted
    )


def _with_target_as_source(store: Store, labels: np.ndarray, withheld: np.ndarray) -> Store:
    """Labels the target's own images as the source, for a student that cannot read names."""
    task = store.task
    is_used = (labels >= 0) & ~withheld
    rows = np.flatnonzero(is_used | ~is_used.any())
    task = dataclasses.replace(
        task,
        source=Sources.of([task.target.take(rows)]),
        source_keys=task.target_keys[rows],
        source_labels=np.maximum(labels[rows], 0).astype("int32"),
    )
    return Store(task, store.strategy, store.cache_dir)


def _held_out(task: Task, count: int) -> np.ndarray:
    """Marks the first rows and their copies, but for those that a user labelled."""
    keys = task.target_keys
    return np.isin(keys, np.setdiff1d(keys[:count], keys[task.taught != UNLABELLED]))


def _soft_labels(large: Built, task: Task, withheld: np.ndarray) -> PseudoLabels:
    """Returns the model's class probabilities, but a teach row's own label."""
    vectors = large.predicted.fitted.target.pooled.arrays

    def label(rows: np.ndarray) -> Lesson:
        soft_labels = np.array(large.model.classify(large.model.head(vectors[rows])), "float32")
        labels = task.taught[rows]
        is_taught = labels >= 0
        soft_labels[is_taught] = 0
        soft_labels[is_taught, labels[is_taught]] = 1
        left_out = withheld[rows] & ~is_taught
        return Lesson(soft_labels, (~left_out).astype("float32"), left_out)

    return label_in_parts(label, task.taught, len(task.class_names))


def _cost(model: FisherDA) -> Cost:
    images = np.zeros(_TIMED_BATCH, "float32")
    run = tf.function(model, autograph=False)
    run(images)
    start = time.perf_counter()
    run(images).numpy()
    speed = len(images) / (time.perf_counter() - start)
    return Cost(round(4 * model.count_params() / 1e6, 1), round(speed, 1))
