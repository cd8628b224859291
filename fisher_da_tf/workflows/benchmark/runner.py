"""Running a benchmark's trials, and keeping each one's record so that it runs once."""

import functools
import hashlib
import logging
import time
from pathlib import Path
from typing import Any, TypeAlias

import keras
import numpy as np
import tensorflow as tf

from fisher_da_tf import files
from fisher_da_tf.errors import UserError
from fisher_da_tf.progress import progress_bar
from fisher_da_tf.selection import sampling
from fisher_da_tf.selection.validators import VALIDATORS
from fisher_da_tf.training import devices
from fisher_da_tf.workflows.adaptation import adapt
from fisher_da_tf.workflows.benchmark.plan import Plan, Task, Trial
from fisher_da_tf.workflows.domains import Domains, read_domains
from fisher_da_tf.workflows.inputs import Inputs, InputsPool
from fisher_da_tf.workflows.models import Extensions
from fisher_da_tf.workflows.runs import results
from fisher_da_tf.workflows.runs.folder import run_identity
from fisher_da_tf.workflows.settings.config import Config
from fisher_da_tf.workflows.trainer import DivergedError

Record: TypeAlias = dict[str, Any]

_PLOTTED = 400  # Examples per domain in a t-SNE plot.

logger = logging.getLogger(__name__)


def run_benchmark(
    plan: Plan, config: Config, folder: Path, extensions: Extensions
) -> list[tuple[Trial, Record]]:
    """Returns each trial's record: from `folder` if the same run was made before, else by training.

    Target labels thin out the `skew` study's targets and score finished runs. No run sees them.
    """
    strategy = devices.get_single_process_strategy(config)
    pool = InputsPool(strategy)

    @functools.lru_cache(1)
    def read(task: Task) -> tuple[Domains, np.ndarray]:
        domains, labels = read_domains(config.updated(task._asdict()))
        if labels is None:
            raise UserError(f"{task.target} has no labels that {task.source} has too.")
        return domains, labels

    records = []
    for trial in progress_bar("Benchmark", "run", iterable=plan.trials()):
        settings = config.updated({**trial.settings, **trial.task._asdict(), "seed": trial.seed})
        settings.check()
        domains, labels = _thin_out(trial, *read(trial.task))
        identity = (
            *(run_identity(settings, extensions.names), settings.steps, settings.patience),
            *(domains.fingerprint(), labels.tobytes(), trial.with_baseline, trial.all_validators),
        )
        path = folder / "trials" / f"{hashlib.sha256(repr(identity).encode()).hexdigest()[:20]}.npz"
        if not path.exists():
            record = _run(
                trial, settings, pool.get(settings, domains), labels, strategy, extensions
            )
            with files.atomic_path(path) as partial:
                np.savez(partial, allow_pickle=False, **record)
            keras.backend.clear_session()
        records.append((trial, dict(np.load(path, allow_pickle=False))))
    return records


def _thin_out(trial: Trial, domains: Domains, labels: np.ndarray) -> tuple[Domains, np.ndarray]:
    """Keeps a share of the source, and a third of the target's classes or a long tail of them."""
    rng = np.random.default_rng([trial.seed, *str(trial.task).encode()])
    order = rng.permutation(len(domains.source))
    count = round(trial.source_fraction * len(order))
    source_rows = np.sort(order[sampling.stratified_rows(domains.source_labels[order], count)])
    target_rows = np.arange(len(labels))
    if trial.skew:
        classes = rng.permutation(len(domains.class_names))
        ranks = np.arange(len(classes))
        shares = {
            "partial": ranks < max(2, len(classes) // 3),
            "long_tail": 20.0 ** (-ranks / ranks[-1]),
        }[trial.skew]
        members = [rng.permutation(np.flatnonzero(labels == label)) for label in classes]
        kept = [
            rows[: int(np.ceil(len(rows) * s))] for rows, s in zip(members, shares, strict=True)
        ]
        target_rows = np.sort(np.concatenate(kept))
    return domains.subset(source_rows, target_rows), labels[target_rows]


def _run(
    trial: Trial,
    config: Config,
    inputs: Inputs,
    labels: np.ndarray,
    strategy: tf.distribute.Strategy,
    extensions: Extensions,
) -> Record:
    start = time.perf_counter()
    try:
        outcome = adapt(
            *(config, inputs, strategy),
            extensions=extensions,
            validators=list(VALIDATORS) if trial.all_validators else [],
            with_baseline=trial.with_baseline,
        )
    except DivergedError as error:
        logger.warning(f"{trial.row} on {trial.task}: {error}")
        return {"target_accuracy": np.nan, "seconds": time.perf_counter() - start}
    if outcome.divergence:
        logger.warning(f"{trial.row} on {trial.task} ended early: {outcome.divergence}")
    seconds = time.perf_counter() - start
    history, summary = outcome.trainer.history, results.summarize(outcome, labels)
    rows = summary.after.target_rows[:_PLOTTED]
    shown = sampling.stratified_rows(summary.source_labels, _PLOTTED)
    return results.accuracies(outcome, labels) | {
        "seconds": seconds,
        "source_only_selected": outcome.source_only_selected,
        "estimated_accuracy": summary.estimated_accuracy,
        "accuracies": [results.accuracy(classes, labels) for classes in history.predictions],
        **{f"notes/{name}": np.array(notes) for name, notes in history.notes.items()},
        "embedding/source": summary.after.source[shown].astype("float16"),
        "embedding/source_labels": summary.source_labels[shown],
        "embedding/target": summary.after.target[: len(rows)].astype("float16"),
        "embedding/target_labels": labels[rows],
    }
