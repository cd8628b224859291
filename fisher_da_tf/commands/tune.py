"""Searching a grid of settings, without any target label but the taught ones."""

import itertools
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from fisher_da_tf import files
from fisher_da_tf.assessment.selection import run_stages
from fisher_da_tf.assessment.validators import VALIDATORS, best_index
from fisher_da_tf.commands.steps.encoders import EncoderPool
from fisher_da_tf.commands.steps.extensions import Extensions
from fisher_da_tf.commands.steps.sources import inherited_backbone
from fisher_da_tf.commands.steps.stages import plan_stages
from fisher_da_tf.commands.steps.tasks import read_inputs
from fisher_da_tf.errors import UserError
from fisher_da_tf.progress import progress_bar
from fisher_da_tf.runs import parsers
from fisher_da_tf.runs.config import DATA_SETTINGS, Config
from fisher_da_tf.runs.config_files import save_config
from fisher_da_tf.runs.inheritance import check_inherited, inherited_settings
from fisher_da_tf.runs.yaml_files import read_mapping
from fisher_da_tf.training import devices
from fisher_da_tf.training.divergence import DivergedError
from fisher_da_tf.training.store import Store

MAX_TRIALS = 10_000

# Scores can only be compared on the same examples, by the same validator.
_FIXED = (
    *DATA_SETTINGS,
    "workdir",
    "unknown",
    "screen_columns",
    "student",
    "student_steps",
    "calibrate",
    "validator",
    "strategy",
    "cpu_replicas",
    "cache_dir",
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
    points: list[dict[str, object]] = []
    if grid is None:
        grid = paper_grid(config.fisher, config.transfer)
        points.append({name: getattr(config, name) for name in grid})
    if np.prod([float(len(values)) for values in grid.values()]) > MAX_TRIALS:
        raise UserError(f"--grid has more than {MAX_TRIALS:,} points. Search fewer values.")
    points += [dict(zip(grid, point, strict=True)) for point in itertools.product(*grid.values())]
    trials = [config.updated(point) for point in points]
    inherited = inherited_settings(config.source)
    for trial in trials:
        trial.check()
        if trial.screens != config.screens and "mlp" in (trial.backbone, config.backbone):
            raise UserError("--grid cannot mix mlp and .keras files. Search each by itself.")
        check_inherited(inherited, trial.with_full_paths().as_text())
    folder = Path(config.workdir).expanduser()
    winner, table = folder / "best.yaml", folder / "trials.csv"
    if taken := [path for path in (winner, table) if path.exists()]:
        raise UserError(f"{taken[0]} exists and would be overwritten. Use another --workdir.")
    folder.mkdir(parents=True, exist_ok=True)
    tempfile.TemporaryFile(dir=folder).close()  # To fail now, and not after the last trial.
    strategy = devices.get_single_process_strategy(config.strategy, config.cpu_replicas)
    for trial in trials:
        devices.check_batch_size(trial.batch_size, strategy)
    inputs = read_inputs(**config.data_settings())
    task, encoders = (
        inputs.task,
        EncoderPool(inherited_backbone(inputs.sources, extensions.classes)),
    )
    steps, notes = {}, {}
    for index, trial in enumerate(progress_bar("Tuning", "trial", iterable=trials)):
        encoder, store = encoders.prepare(trial, Store(task, strategy, config.cache_dir))
        stages = plan_stages(
            trial, encoder, extensions, with_source_only=False, is_taught=task.is_taught
        )
        try:
            fitted = run_stages(stages, store).selected
        except DivergedError:
            continue
        if not fitted.divergence:
            steps[index] = fitted.selected_step
            notes[index] = fitted.history.notes[config.validator][fitted.history.best]
    if not notes:
        raise UserError("Every trial diverged. Search lower learning rates and weights.")
    scores = VALIDATORS[config.validator].scores(list(notes.values()))
    best, score_of = list(notes)[best_index(scores)], dict(zip(notes, scores, strict=True))
    rows = (
        [
            *map(parsers.as_text, point.values()),
            steps.get(i),
            score_of.get(i, "diverged"),
            i == best,
        ]
        for i, point in enumerate(points)
    )
    files.write_csv(table, [*grid, "selected_step", config.validator, "selected"], rows)
    save_config(trials[best].with_full_paths(), winner)
    return winner
