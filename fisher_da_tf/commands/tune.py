"""Searching a grid of settings, without any target label but the taught ones."""

import functools
import itertools
import math
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import tensorflow as tf

from fisher_da_tf import files
from fisher_da_tf.adaptation.ensemble import Ensemble
from fisher_da_tf.assessment.selection import select_model
from fisher_da_tf.assessment.validators import VALIDATORS, best_index
from fisher_da_tf.commands.steps.adapting import make_ensemble
from fisher_da_tf.commands.steps.encoders import EncoderPool
from fisher_da_tf.commands.steps.extensions import Extensions
from fisher_da_tf.commands.steps.plan import Plan, make_plan
from fisher_da_tf.commands.steps.sources import inherited_backbone
from fisher_da_tf.commands.steps.tasks import read_inputs
from fisher_da_tf.errors import UserError
from fisher_da_tf.fitted import Fitted
from fisher_da_tf.progress import progress_bar
from fisher_da_tf.runs import parsers
from fisher_da_tf.runs.config import DATA_SETTINGS, Config
from fisher_da_tf.runs.config_files import save_config
from fisher_da_tf.runs.inheritance import check_inherited, inherited_settings
from fisher_da_tf.runs.yaml_files import read_mapping
from fisher_da_tf.training import devices
from fisher_da_tf.training.divergence import DivergedError
from fisher_da_tf.training.fitting import fit_stages
from fisher_da_tf.training.store import Store

MAX_TRIALS = 10_000

# Scores can only be compared on the same examples, by the same validator.
_FIXED = (
    *DATA_SETTINGS,
    "workdir",
    "unknown",
    "student",
    "student_steps",
    "validator",
    "strategy",
    "cpu_replicas",
    "cache_dir",
)
# These have no effect on the pseudo-labels.
_TRAINING_ONLY = (
    "learning_rate",
    "entropy_weight",
    "fisher_weight",
    "between_weight",
    "transfer_weight",
    "weight_decay",
    "steps",
)
_FISHER_GRIDS: dict[str, dict[str, Sequence[object]]] = {
    "trace_ratio": {"fisher_weight": (0.1, 1)},
    "trace_difference": {"fisher_weight": (1e-3, 1e-4), "between_weight": (0, 0.5, 1, 5, 10)},
    "none": {},
}


def paper_grid(fisher: str, transfer: Sequence[str]) -> dict[str, Sequence[object]]:
    """Returns the paper's grid for the terms in use."""
    weights = {} if set(transfer) == {"none"} else {"transfer_weight": (0.1, 1, 10)}
    rates = {"learning_rate": (1e-3, 3e-4), "entropy_weight": (0, 0.1)}
    return {**rates, **_FISHER_GRIDS[fisher], **weights}


def read_grid(path: Path) -> dict[str, Sequence[object]]:
    """Reads a YAML file of `setting: [values]`."""
    grid: dict[str, Sequence[object]] = {}
    for name, (line, values) in read_mapping(path).items():
        if name in _FIXED:
            raise UserError(f"{path}, line {line}: {name} must be the same in all trials.")
        grid[name] = [values] if isinstance(values, str) else values
        for value in grid[name] or [""]:
            Config().updated({name: value}, f"{path}, line {line}")
    return grid


def tune(
    config: Config, grid: Mapping[str, Sequence[object]] | None, extensions: Extensions
) -> Path:
    """Trains on each point of `grid`, and writes `trials.csv` and the winner's config.

    Without a grid, it tries `config` as it is, and then the paper's grid.

    Returns:
        The path of that config.
    """
    if config.validator == "last":
        raise UserError("--validator=last cannot compare trials. Use --validator=information.")
    points = _points(config, grid)
    trials = [config.updated(point) for point in points]
    strategy = devices.get_single_process_strategy(config.strategy, config.cpu_replicas)
    _check_trials(config, trials, strategy)
    folder = Path(config.workdir).expanduser()
    winner = folder / "best.yaml"
    table = folder / "trials.csv"
    _check_outputs(folder, [winner, table])

    inputs = read_inputs(**config.data_settings())
    trials = [trial.for_data(inputs.task.target) for trial in trials]
    preparations = {trial.reading.preparation for trial in (config, *trials)}
    if inputs.task.target.is_vectors and len(preparations) > 1:
        raise UserError("--grid cannot mix mlp and .keras files. Search each by itself.")
    encoders = EncoderPool(inherited_backbone(inputs.sources, extensions.classes))
    steps = {}
    notes = {}
    ensembles: dict[tuple[object, ...], Ensemble] = {}
    for index, trial in enumerate(progress_bar("Tuning", "trial", iterable=trials)):
        encoder, store = encoders.prepare(trial, Store(inputs.task, strategy, config.cache_dir))
        plan = make_plan(trial, encoder, store.task, extensions, with_source_only=False)
        ensemble = functools.partial(_ensemble, trial, plan, store, ensembles)
        try:
            fitted = _fit(plan, store, ensemble)
        except DivergedError:
            continue
        if not fitted.divergence:
            steps[index] = fitted.selected_step
            notes[index] = fitted.history.notes[config.validator][fitted.history.best]
    if not notes:
        raise UserError("Every trial diverged. Search lower learning rates and weights.")

    scores = VALIDATORS[config.validator].scores(list(notes.values()))
    best = list(notes)[best_index(scores)]
    score_of = dict(zip(notes, scores, strict=True))
    rows = []
    for index, point in enumerate(points):
        values = map(parsers.as_text, point.values())
        rows.append([*values, steps.get(index), score_of.get(index, "diverged"), index == best])
    files.write_csv(table, [*points[0], "selected_step", config.validator, "selected"], rows)
    save_config(trials[best].with_full_paths(), winner)
    return winner


def _points(config: Config, grid: Mapping[str, Sequence[object]] | None) -> list[dict[str, object]]:
    points = []
    if grid is None:
        grid = paper_grid(config.fisher, config.transfer)
        points.append({name: getattr(config, name) for name in grid})
    if math.prod(map(len, grid.values())) > MAX_TRIALS:
        raise UserError(f"--grid has more than {MAX_TRIALS:,} points. Search fewer values.")
    for values in itertools.product(*grid.values()):
        points.append(dict(zip(grid, values, strict=True)))
    return points


def _check_trials(
    config: Config, trials: Sequence[Config], strategy: tf.distribute.Strategy
) -> None:
    inherited = inherited_settings(config.source)
    for trial in trials:
        trial.check()
        check_inherited(inherited, trial.with_full_paths().as_text())
        devices.check_batch_size(trial.batch_size, strategy)


def _check_outputs(folder: Path, outputs: Sequence[Path]) -> None:
    for path in outputs:
        if path.exists():
            raise UserError(f"{path} exists and would be overwritten. Use another --workdir.")
    folder.mkdir(parents=True, exist_ok=True)
    tempfile.TemporaryFile(dir=folder).close()  # To fail now, and not after the last trial.


def _fit(plan: Plan, store: Store, ensemble: Callable[[], Ensemble]) -> Fitted:
    """Trains a trial, and returns its refined stage if `train` would keep that."""
    stages = fit_stages(plan.stages, store, lambda: ensemble().pseudo_labels)
    return select_model(stages, ensemble()).adapted if "refined" in stages else stages["adapted"]


def _ensemble(
    trial: Config, plan: Plan, store: Store, ensembles: dict[tuple[object, ...], Ensemble]
) -> Ensemble:
    """Returns a trial's. Consecutive trials that differ in `_TRAINING_ONLY` alone share it."""
    key = tuple(text for name, text in trial.as_text().items() if name not in _TRAINING_ONLY)
    if key not in ensembles:
        ensembles.clear()
        ensembles[key] = make_ensemble(plan, store)
    return ensembles[key]
