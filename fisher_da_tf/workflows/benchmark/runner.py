"""Running a benchmark's trials, and keeping each one's record so that it runs once."""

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
from fisher_da_tf import files
from fisher_da_tf.data.task import Task
from fisher_da_tf.errors import UserError
from fisher_da_tf.evaluation.truth import Truth
from fisher_da_tf.progress import progress_bar
from fisher_da_tf.selection import sampling
from fisher_da_tf.selection.validators import VALIDATORS
from fisher_da_tf.training import devices
from fisher_da_tf.training.divergence import DivergedError
from fisher_da_tf.training.outcome import run_stages
from fisher_da_tf.training.stage import Stage
from fisher_da_tf.training.store import Store
from fisher_da_tf.workflows.benchmark.plan import Pair, Plan, Trial
from fisher_da_tf.workflows.runs import results
from fisher_da_tf.workflows.runs.identity import Identity
from fisher_da_tf.workflows.settings.config import Config
from fisher_da_tf.workflows.settings.extensions import Extensions
from fisher_da_tf.workflows.settings.stages import EncoderPool, plan_stages
from fisher_da_tf.workflows.tasks import read_task

Record: TypeAlias = dict[str, Any]

_LIBRARIES = ("keras", "keras-hub", "numpy", "scikit-learn", "scipy")
_PLOTTED = 400  # Examples per domain in a t-SNE plot.

logger = logging.getLogger(__name__)


def run_benchmark(
    plan: Plan, config: Config, folder: Path, extensions: Extensions
) -> list[tuple[Trial, Record]]:
    """Returns each trial's record: from `folder` if the same run was made before, else by training.

    Target labels thin out the `skew` study's targets and score finished runs. No run sees them.
    """
    strategy = devices.get_single_process_strategy(config.strategy, config.cpu_replicas)
    devices.check_batch_size(config.batch_size, strategy)
    encoders, code = EncoderPool(), _code_fingerprint(extensions)

    @functools.lru_cache(1)
    def read(pair: Pair) -> tuple[Task, Truth]:
        task, truth = read_task(**config.updated(pair._asdict()).data_settings())
        if truth is None:
            raise UserError(f"{pair.target} has no labels that {pair.source} has too.")
        return task, truth

    records = []
    for trial in progress_bar("Benchmark", "run", iterable=plan.trials()):
        settings = config.updated({**trial.settings, **trial.task._asdict(), "seed": trial.seed})
        settings.check()
        task, truth = _thin_out(trial, *read(trial.task))
        identity = (
            *(Identity.of(settings, extensions.names, task.fingerprint()), truth.fingerprint()),
            *(settings.steps, settings.patience, settings.precision, code),
            *(trial.with_baseline, trial.all_validators),
        )
        path = folder / "trials" / f"{hashlib.sha256(repr(identity).encode()).hexdigest()[:20]}.npz"
        if not path.exists():
            stages = plan_stages(
                *(settings, encoders.get(settings, task.source), extensions),
                with_source_only=trial.with_baseline,
                more_validators=tuple(VALIDATORS) if trial.all_validators else (),
            )
            record = _run(trial, stages, Store(task, strategy, config.cache_dir), truth)
            with files.atomic_path(path) as partial:
                np.savez(partial, allow_pickle=False, **record)
            keras.backend.clear_session()
        records.append((trial, dict(np.load(path, allow_pickle=False))))
    return records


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


def _run(trial: Trial, stages: Sequence[Stage], store: Store, truth: Truth) -> Record:
    store.examples(stages[-1].encoder)
    start = time.perf_counter()
    try:
        outcome = run_stages(stages, store)
    except DivergedError as error:
        logger.warning(f"{trial.row} on {trial.task}: {error}")
        return {"target_accuracy": np.nan, "seconds": time.perf_counter() - start}
    if outcome.last.divergence:
        logger.warning(f"{trial.row} on {trial.task} ended early: {outcome.last.divergence}")
    seconds = time.perf_counter() - start
    history, summary = outcome.last.history, results.summarize(outcome, store.task, truth, {})
    assert summary.measured
    rows = summary.after.target_rows[:_PLOTTED]
    shown = sampling.stratified_rows(summary.source_labels, _PLOTTED)
    return results.accuracies(outcome, truth) | {
        "seconds": seconds,
        "source_only_selected": summary.source_only_selected,
        "estimated_accuracy": summary.estimated_accuracy,
        "accuracies": [truth.score(classes).overall for classes in history.predictions],
        **{f"notes/{name}": np.array(notes) for name, notes in history.notes.items()},
        "embedding/source": summary.after.source[shown].astype("float16"),
        "embedding/source_labels": summary.source_labels[shown],
        "embedding/target": summary.after.target[: len(rows)].astype("float16"),
        "embedding/target_labels": summary.measured.true_classes[rows],
    }
