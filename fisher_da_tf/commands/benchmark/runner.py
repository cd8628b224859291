"""Running a benchmark's trials, and keeping each one's record so that it runs once."""

import dataclasses
import functools
import hashlib
import importlib.metadata
import logging
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeAlias

import keras
import numpy as np
import tensorflow as tf

import fisher_da_tf
from fisher_da_tf import files, sampling
from fisher_da_tf.assessment.selection import run_stages
from fisher_da_tf.assessment.truth import Truth
from fisher_da_tf.assessment.validators import UNSUPERVISED
from fisher_da_tf.commands.benchmark.labels import check_coverage, taught_labels
from fisher_da_tf.commands.benchmark.plan import Plan, Trial
from fisher_da_tf.commands.benchmark.reading import read_named_task
from fisher_da_tf.commands.steps import results
from fisher_da_tf.commands.steps.encoders import EncoderPool
from fisher_da_tf.commands.steps.extensions import Extensions
from fisher_da_tf.commands.steps.sources import inherited_backbone
from fisher_da_tf.commands.steps.stages import plan_stages, plan_student
from fisher_da_tf.commands.steps.student import distil
from fisher_da_tf.data.classes import check_unknown_name
from fisher_da_tf.data.task import Task
from fisher_da_tf.progress import progress_bar
from fisher_da_tf.runs.config import Config
from fisher_da_tf.runs.identity import Identity
from fisher_da_tf.runs.inheritance import check_inherited, inherited_settings
from fisher_da_tf.training import devices
from fisher_da_tf.training.conclusion import conclude
from fisher_da_tf.training.divergence import DivergedError
from fisher_da_tf.training.stage import Stage
from fisher_da_tf.training.store import Store

Record: TypeAlias = dict[str, Any]

_LIBRARIES = ("keras", "keras-hub", "numpy", "scikit-learn", "scipy")
_PLOTTED = 400  # Examples per domain in a t-SNE plot.

logger = logging.getLogger(__name__)


def run_benchmark(
    plan: Plan, config: Config, folder: Path, extensions: Extensions
) -> list[tuple[Trial, Record]]:
    """Returns each trial's record: from `folder` if the same run was made before, else by training.

    Target labels thin out the `skew` study's targets and score finished runs. No run sees them,
    but for the few that the `labels` study asks about.
    """
    strategy = devices.get_single_process_strategy(config.strategy, config.cpu_replicas)
    shared, code = EncoderPool(), _code_fingerprint(extensions)
    read = functools.lru_cache(1)(read_named_task)

    def record_of(trial: Trial) -> Record:
        named = trial.task
        place = {"source": named.sources, "target": named.targets[0], "seed": trial.seed}
        settings = config.updated({**dict(named.settings), **trial.settings, **place})
        settings.check()
        check_inherited(inherited_settings(settings.source), settings.with_full_paths().as_text())
        devices.check_batch_size(settings.batch_size, strategy)
        inputs = read(named, settings.reading, settings.screens)
        assert inputs.truth
        task, truth = _thin_out(trial, inputs.task, inputs.truth)
        check_unknown_name(settings.unknown, task.class_names)
        identity = (
            *(Identity.of(settings, extensions.names, task.fingerprint()), truth.fingerprint()),
            *(settings.steps, settings.patience, settings.precision, settings.calibrate, code),
            *(settings.refine_steps, settings.student_steps),
            *(
                trial.with_baseline,
                trial.all_validators,
                trial.taught and (trial.taught, trial.chosen),
            ),
        )
        path = folder / "trials" / f"{hashlib.sha256(repr(identity).encode()).hexdigest()[:20]}.npz"
        if not path.exists():
            inherited = inherited_backbone(inputs.sources, extensions.classes)
            encoders = EncoderPool(inherited) if inherited else shared
            encoder, store = encoders.prepare(settings, Store(task, strategy, config.cache_dir))
            if trial.taught and "classes" in (
                first := record_of(dataclasses.replace(trial, taught=0))
            ):
                labels = taught_labels(trial, first, store, encoder, truth)
                taught = task.with_taught(labels[task.input_order])
                truth = truth.take(task.input_order[np.argsort(taught.input_order)])
                encoder, store = encoders.prepare(
                    settings, Store(taught, strategy, config.cache_dir)
                )
            stages = plan_stages(
                *(settings, encoder, extensions),
                with_source_only=trial.with_baseline,
                more_validators=UNSUPERVISED if trial.all_validators else (),
                is_taught=store.task.is_taught,
            )
            students = plan_student(settings, stages, store.task.source)
            record = _run(
                trial, stages, students, store, truth, settings.calibrate, settings.unknown
            )
            with files.atomic_path(path) as partial:
                np.savez(partial, allow_pickle=False, **record)
            keras.backend.clear_session()
        return dict(np.load(path, allow_pickle=False))

    trials = progress_bar("Benchmark", "run", iterable=plan.trials())
    return [(trial, record_of(trial)) for trial in trials]


def _code_fingerprint(extensions: Extensions) -> list[str]:
    """Stands for the method: a record is stale once our code, the user's or a library changes."""
    ours = sorted(Path(fisher_da_tf.__file__).parent.rglob("*.py"))
    libraries = [importlib.metadata.version(name) for name in _LIBRARIES]
    return [*map(files.digest, (*ours, *extensions.files.values())), tf.__version__, *libraries]


def _thin_out(trial: Trial, task: Task, truth: Truth) -> tuple[Task, Truth]:
    """Keeps a share of the source, and a third of the target's classes or a long tail of them."""
    rng = np.random.default_rng([trial.seed, *str(trial.task).encode()])
    order = rng.permutation(len(task.source))
    count = round(trial.source_fraction * len(order))
    source_rows = np.sort(order[sampling.stratified_rows(task.source_labels[order], count)])
    target_rows = np.arange(len(task.target))
    if trial.skew:
        ranks = np.arange(len(task.class_names))
        shares = {
            "partial": ranks < max(2, len(ranks) // 3),
            "long_tail": 20.0 ** (-ranks / ranks[-1]),
        }
        target_rows = truth.thinned_rows(shares[trial.skew], rng)
    return task.subset(source_rows, target_rows), truth.take(target_rows)


def _run(
    trial: Trial,
    stages: Sequence[Stage],
    students: Sequence[Stage],
    store: Store,
    truth: Truth,
    calibrate: bool,
    unknown: str,
) -> Record:
    for stage in (*stages, *students):
        store.examples(stage.encoder)
    start = time.perf_counter()
    try:
        outcome = run_stages(stages, store)
    except DivergedError as error:
        logger.warning(f"{trial.row} on {trial.task}: {error}")
        return {"target_accuracy": np.nan, "seconds": time.perf_counter() - start}
    if outcome.last.divergence:
        logger.warning(f"{trial.row} on {trial.task} ended early: {outcome.last.divergence}")
    conclusion = conclude(outcome, store, calibrate=calibrate, unknown=unknown)
    if students:
        conclusion = distil(conclusion, students, store, calibrate=calibrate, unknown=unknown)
    seconds = time.perf_counter() - start
    history, selected = outcome.last.history, conclusion.outcome.selected
    measured = truth.measure(*conclusion.answers, None)
    labelled = measured.selected.counts.sum() + measured.selected.others
    source_labels = store.task.source_labels[selected.source.rows]
    shown = sampling.stratified_rows(source_labels, _PLOTTED)
    taught = store.task.taught
    return {
        **results.accuracies(conclusion, truth, taught),
        **(check_coverage(conclusion.answers, taught, truth) if trial.taught else {}),
        "classes": conclusion.answers.classes,
        "confidences": conclusion.answers.confidences,
        "taught": taught,
        "true_classes": measured.true_classes,
        "seconds": seconds,
        "source_only_selected": conclusion.findings.source_only_kept,
        "refined_kept": outcome.last_stage.name == "refined",
        "estimated_accuracy": conclusion.estimate.expected,
        "low": conclusion.estimate.low,
        "high": conclusion.estimate.high,
        "outcome": conclusion.verdict.outcome,
        "mean_confidence": conclusion.answers.confidences.mean(),
        "unknown_share": conclusion.unknown_share,
        "true_unknown_share": measured.selected.others / labelled,
        "accuracies": [truth.score(classes).overall for classes in history.predictions],
        **{f"notes/{name}": np.array(notes) for name, notes in history.notes.items()},
        "embedding/source": selected.source.features[shown].astype("float16"),
        "embedding/source_labels": source_labels[shown],
        "embedding/target": selected.target.features[:_PLOTTED].astype("float16"),
        "embedding/target_labels": measured.true_classes[:_PLOTTED],
    }
