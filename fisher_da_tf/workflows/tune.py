"""Searching a grid of settings, without target labels."""

import itertools
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from fisher_da_tf import files
from fisher_da_tf.errors import UserError
from fisher_da_tf.progress import progress_bar
from fisher_da_tf.selection.validators import VALIDATORS, best_index
from fisher_da_tf.training import devices
from fisher_da_tf.workflows.adaptation import adapt
from fisher_da_tf.workflows.domains import read_domains, with_full_paths
from fisher_da_tf.workflows.inputs import InputsPool
from fisher_da_tf.workflows.models import Extensions
from fisher_da_tf.workflows.settings import parsers
from fisher_da_tf.workflows.settings.config import Config
from fisher_da_tf.workflows.settings.config_files import read_mapping, save_config
from fisher_da_tf.workflows.trainer import DivergedError

MAX_TRIALS = 10_000

# Scores can only be compared on the same examples, by the same validator.
_FIXED = (
    *("source", "target", "workdir", "label_column", "skip_unreadable"),
    *("validator", "strategy", "cpu_replicas", "cache_dir"),
)
_FISHER_GRIDS: dict[str, dict[str, Sequence[object]]] = {
    "trace_ratio": {"fisher_weight": (0.1, 1)},
    "trace_difference": {"fisher_weight": (1e-3, 1e-4), "between_weight": (0, 0.5, 1, 5, 10)},
    "none": {},
}


def paper_grid(config: Config) -> dict[str, Sequence[object]]:
    """Returns the paper's grid for the terms that `config` uses."""
    transfer = {} if config.transfer == ("none",) else {"transfer_weight": (0.1, 1, 10)}
    rates = {"learning_rate": (1e-3, 3e-4), "entropy_weight": (0, 0.1)}
    return {**rates, **_FISHER_GRIDS[config.fisher], **transfer}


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
        grid = paper_grid(config)
        points.append({name: getattr(config, name) for name in grid})
    if np.prod([float(len(values)) for values in grid.values()]) > MAX_TRIALS:
        raise UserError(f"--grid has more than {MAX_TRIALS:,} points. Search fewer values.")
    points += [dict(zip(grid, point, strict=True)) for point in itertools.product(*grid.values())]
    trials = [config.updated(point) for point in points]
    for trial in trials:
        trial.check()
    folder = Path(config.workdir).expanduser()
    winner, table = folder / "best.yaml", folder / "trials.csv"
    if taken := [path for path in (winner, table) if path.exists()]:
        raise UserError(f"{taken[0]} exists and would be overwritten. Use another --workdir.")
    folder.mkdir(parents=True, exist_ok=True)
    tempfile.TemporaryFile(dir=folder).close()  # To fail now, and not after the last trial.
    strategy = devices.get_single_process_strategy(config)
    domains, _ = read_domains(config)
    pool = InputsPool(strategy)
    steps, notes = {}, {}
    for index, trial in enumerate(progress_bar("Tuning", "trial", iterable=trials)):
        try:
            inputs = pool.get(trial, domains)
            outcome = adapt(trial, inputs, strategy, extensions=extensions, with_baseline=False)
        except DivergedError:
            continue
        if not outcome.divergence:
            history = outcome.trainer.history
            steps[index] = outcome.selected_step
            notes[index] = history.notes[config.validator][history.best]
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
    save_config(with_full_paths(trials[best]), winner)
    return winner
