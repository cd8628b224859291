"""Running a benchmark's trials, and keeping each one's record so that it runs once."""

import dataclasses
import functools
import hashlib
import importlib.metadata
import logging
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias

import keras
import numpy as np
import tensorflow as tf

import fisher_da_tf
from fisher_da_tf import files, sampling
from fisher_da_tf.adaptation.meta_model import MetaModel, packaged
from fisher_da_tf.assessment import drift
from fisher_da_tf.assessment.selection import select_model
from fisher_da_tf.assessment.truth import Truth
from fisher_da_tf.assessment.validators import UNSUPERVISED
from fisher_da_tf.assessment.verdict import Verdict, assess
from fisher_da_tf.backbones.encoder import Encoder
from fisher_da_tf.commands.benchmark.baselines import HAS_SKADA, baseline_classes
from fisher_da_tf.commands.benchmark.batches import hold_back
from fisher_da_tf.commands.benchmark.labels import check_coverage, taught_labels
from fisher_da_tf.commands.benchmark.plan import BASELINES, Plan, Trial
from fisher_da_tf.commands.benchmark.reading import read_named_task
from fisher_da_tf.commands.benchmark.shipping import HAS_CLEANLAB, measure_shipping
from fisher_da_tf.commands.steps import plan as steps
from fisher_da_tf.commands.steps import results
from fisher_da_tf.commands.steps.adapting import adapting
from fisher_da_tf.commands.steps.building import Built, build_model
from fisher_da_tf.commands.steps.encoders import EncoderPool
from fisher_da_tf.commands.steps.extensions import Extensions
from fisher_da_tf.commands.steps.sources import inherited_backbone
from fisher_da_tf.commands.steps.student import distil
from fisher_da_tf.data.classes import check_unknown_name
from fisher_da_tf.data.task import Task
from fisher_da_tf.errors import UserError
from fisher_da_tf.named_arrays import grouped
from fisher_da_tf.progress import progress_bar
from fisher_da_tf.runs.config import Config
from fisher_da_tf.runs.identity import Identity
from fisher_da_tf.runs.inheritance import check_inherited, inherited_settings
from fisher_da_tf.training import devices
from fisher_da_tf.training.divergence import DivergedError
from fisher_da_tf.training.fitting import fit_stages
from fisher_da_tf.training.stage import Stage
from fisher_da_tf.training.store import Store, mean_of_views

Record: TypeAlias = dict[str, Any]

DRIFT_MODELS = "drift"  # Their folder in that of the left-out meta-models.
_LIBRARIES = ("keras", "keras-hub", "numpy", "scikit-learn", "scipy")
_PLOTTED = 400  # Examples per domain in a t-SNE plot.

logger = logging.getLogger(__name__)


def run_benchmark(
    plan: Plan,
    config: Config,
    folder: Path,
    extensions: Extensions,
    meta_models: Path | None = None,
) -> list[tuple[Trial, Record]]:
    """Returns each trial's record: from `folder` if the same run was made before, else by training.

    Target labels thin out the `skew` study's targets and score finished runs. No run sees them,
    but for the few that the `labels` study asks about. `meta_models` is a folder with one for each
    family, fitted without it.
    """
    runner = _Runner(config, folder, extensions, meta_models)
    trials = progress_bar("Benchmark", "run", iterable=plan.trials())
    return [(trial, runner.record(trial)) for trial in trials]


class _Runner:
    def __init__(
        self, config: Config, folder: Path, extensions: Extensions, meta_models: Path | None
    ) -> None:
        self._meta_models = meta_models
        self._config = config
        self._folder = folder
        self._extensions = extensions
        self._strategy = devices.get_single_process_strategy(config.strategy, config.cpu_replicas)
        self._encoders = EncoderPool()
        self._code = _code_fingerprint(extensions)
        self._read = functools.lru_cache(1)(read_named_task)

    def record(self, trial: Trial) -> Record:
        config = self._config_of(trial)
        inputs = self._read(trial.task, config.reading, trial.from_names)
        config = config.for_data(inputs.task.target)
        assert inputs.truth
        task, truth = _thin_out(trial, inputs.task, inputs.truth)
        check_unknown_name(config.unknown, task.class_names)
        path = self._path(trial, config, task, truth)
        if not path.exists():
            inherited = inherited_backbone(inputs.sources, self._extensions.classes)
            encoders = EncoderPool(inherited) if inherited else self._encoders
            record = self._train(trial, config, encoders, task, truth)
            record["is_table"] = task.target.is_vectors
            with files.atomic_path(path) as partial:
                np.savez(partial, allow_pickle=False, **record)
            keras.backend.clear_session()
        record = dict(np.load(path, allow_pickle=False))
        if trial.ships:
            left_out = self._left_out(trial, DRIFT_MODELS)
            record["drift_model"] = left_out or drift.packaged().to_json()
        return record

    def _config_of(self, trial: Trial) -> Config:
        named = trial.task
        data = {"source": named.sources, "target": named.targets[0], "seed": trial.seed}
        config = self._config.updated({**dict(named.settings), **trial.settings, **data})
        config.check()
        check_inherited(inherited_settings(config.source), config.with_full_paths().as_text())
        devices.check_batch_size(config.batch_size, self._strategy)
        return config

    def _path(self, trial: Trial, config: Config, task: Task, truth: Truth) -> Path:
        """Names a record by all that decides it."""
        identity = (
            Identity.of(config, self._extensions.names, task.fingerprint()),
            truth.fingerprint(),
            (config.steps, config.refine_steps, config.student_steps, config.patience),
            (config.precision, config.min_accuracy),
            self._code,
            trial.with_baseline,
            (trial.all_validators, trial.fisher_on_target),
            trial.keeps_out,
            trial.ships and (HAS_CLEANLAB, *trial.task.targets),
            self._meta_model(trial).to_json(),
            trial.row == BASELINES and (BASELINES, HAS_SKADA),
            trial.taught and (trial.taught, trial.chosen),
        )
        name = hashlib.sha256(repr(identity).encode()).hexdigest()[:20]
        return self._folder / "trials" / f"{name}.npz"

    def _train(
        self, trial: Trial, config: Config, encoders: EncoderPool, task: Task, truth: Truth
    ) -> Record:
        after = None
        if trial.ships:
            rng = np.random.default_rng([trial.seed, *str(trial.task).encode()])
            task, truth, fresh = hold_back(task, truth, rng)
            after = functools.partial(measure_shipping, trial, config, fresh, rng)
        encoder, store = encoders.prepare(config, Store(task, self._strategy, config.cache_dir))
        if trial.row == BASELINES:
            return _baselines(store, encoder, truth)
        first_run = self.record(dataclasses.replace(trial, taught=0)) if trial.taught else {}
        if "classes" in first_run:  # Unless it diverged.
            labels = taught_labels(trial, first_run, store, encoder, truth)
            taught = task.with_taught(labels[task.input_order])
            truth = truth.take(task.input_order[np.argsort(taught.input_order)])
            store = Store(taught, self._strategy, config.cache_dir)
            encoder, store = encoders.prepare(config, store)
        plan = steps.make_plan(
            config,
            encoder,
            store.task,
            self._extensions,
            with_source_only=trial.with_baseline,
            more_validators=UNSUPERVISED if trial.all_validators else (),
            meta_model=self._meta_model(trial),
        )
        if not trial.fisher_on_target:
            plan = dataclasses.replace(plan, stages=[*map(_on_the_source_alone, plan.stages)])
        return _run(trial, plan, store, truth, after)

    def _meta_model(self, trial: Trial) -> MetaModel:
        if self._meta_models is None:
            return packaged()
        text = self._left_out(trial)
        if text is None:
            source = trial.task.sources[0]
            raise UserError(f"--meta_models has no file named after a folder that holds {source}.")
        return MetaModel.from_json(text)

    def _left_out(self, trial: Trial, kind: str = "") -> str | None:
        """Returns the text of any model that was fitted without the trial's family."""
        families = Path(trial.task.sources[0]).parents if self._meta_models else ()
        paths = (Path(self._meta_models or "", kind, f"{family.name}.json") for family in families)
        return next((path.read_text("utf-8") for path in paths if path.is_file()), None)


def _code_fingerprint(extensions: Extensions) -> list[str]:
    """Stands for the method: a record is stale once our code, the user's or a library changes."""
    package = Path(fisher_da_tf.__file__).parent
    ours = sorted([*package.rglob("*.py"), *package.rglob("*.json")])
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
    task = task.subset(source_rows, target_rows)
    if trial.keeps_out:
        task = task.keeping_out(np.arange(0, len(target_rows), 3))
    return task, truth.take(target_rows)


def _on_the_source_alone(stage: Stage) -> Stage:
    options = {**stage.objective.options, "fisher_target_confidence": None}
    return dataclasses.replace(
        stage, objective=dataclasses.replace(stage.objective, options=options)
    )


def _baselines(store: Store, encoder: Encoder, truth: Truth) -> Record:
    """Scores other tools on the vectors that a run adapts on."""
    stored = store.examples(encoder.untrained())
    source, target = (mean_of_views(each, np.arange(len(each))) for each in stored)
    answers = baseline_classes(source, target.arrays, store.task.target.is_vectors)
    return grouped("baselines", {name: truth.score(classes).of_all for name, classes in answers})


def _kept_out_accuracies(task: Task, classes: np.ndarray, truth: Truth) -> Record:
    if task.kept_out is None:
        return {}
    parts = {
        "kept_out": np.flatnonzero(task.kept_out),
        "adapted_to": np.flatnonzero(~task.kept_out),
    }
    return {name: truth.take(rows).score(classes[rows]).of_all for name, rows in parts.items()}


def _run(
    trial: Trial,
    plan: steps.Plan,
    store: Store,
    truth: Truth,
    after: Callable[[Built, Verdict, Store], Record] | None,
) -> Record:
    """Does what `train` does, without a folder. `after` may measure more of its model."""
    task = store.task
    for stage in plan.stages:
        store.examples(stage.encoder)
    start = time.perf_counter()
    try:
        with adapting(plan, store) as ensemble:
            fitted = fit_stages(plan.stages, store, lambda: ensemble().pseudo_labels)
    except DivergedError as error:
        logger.warning(f"{trial.row} on {trial.task}: {error}")
        return {"target_accuracy": np.nan, "seconds": time.perf_counter() - start}
    selection = select_model(fitted, ensemble())
    built = build_model(selection.best, selection.ensemble, plan, task)
    if plan.student_stages:
        built = distil(built, selection.ensemble, plan, store)
    verdict = assess(built.predicted, selection, task, None, built.distillation, plan.min_accuracy)
    seconds = time.perf_counter() - start
    if verdict.divergence:
        logger.warning(f"{trial.row} on {trial.task} ended early: {verdict.divergence}")

    best, classes, confidences = built.predicted
    history = selection.adapted.history
    measured = truth.measure(classes, confidences, None)
    labelled = measured.selected.counts.sum() + measured.selected.others
    source_labels = best.source.pooled.labels
    shown = sampling.stratified_rows(source_labels, _PLOTTED)
    return {
        **results.accuracies(truth, selection, built, task.taught),
        **(check_coverage(built.decision, task.taught, truth) if trial.taught else {}),
        **_kept_out_accuracies(task, classes, truth),
        **(after(built, verdict, store) if after else {}),
        "classes": classes,
        "confidences": confidences,
        "taught": task.taught,
        "true_classes": measured.true_classes,
        "seconds": seconds,
        "source_only_selected": selection.keeps_source_only,
        "refined_kept": selection.adapted.stage == "refined",
        "estimated_accuracy": verdict.accuracy.expected,
        "low": verdict.accuracy.low,
        "high": verdict.accuracy.high,
        "outcome": verdict.outcome,
        "advice": verdict.advice,
        "mean_confidence": confidences.mean(),
        "unknown_share": selection.ensemble.unknown.mean(),
        "true_unknown_share": measured.selected.others / labelled,
        "accuracies": [truth.score(each).overall for each in history.predictions],
        **grouped("notes", history.notes),
        "embedding/source": best.source.features[shown].astype("float16"),
        "embedding/source_labels": source_labels[shown],
        "embedding/target": best.target.features[:_PLOTTED].astype("float16"),
        "embedding/target_labels": measured.true_classes[:_PLOTTED],
    }
