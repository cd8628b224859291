"""From a benchmark's records to its tables and plots."""

import collections
import itertools
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TypeAlias

import numpy as np

from fisher_da_tf import files
from fisher_da_tf.assessment.validators import UNSUPERVISED, VALIDATORS, best_index
from fisher_da_tf.commands.benchmark.plan import BASELINES, SENSITIVITY, Plan, Trial
from fisher_da_tf.commands.benchmark.published import published
from fisher_da_tf.commands.benchmark.runner import Record
from fisher_da_tf.commands.benchmark.shipping_table import shipping_table
from fisher_da_tf.commands.benchmark.suite import suite_table
from fisher_da_tf.commands.benchmark.tasks import NamedTask
from fisher_da_tf.commands.benchmark.verdicts import honesty_table, mean, verdict_table
from fisher_da_tf.fitted import replaces_best
from fisher_da_tf.named_arrays import group
from fisher_da_tf.report import figures

Records: TypeAlias = Sequence[tuple[Trial, Record]]
Table: TypeAlias = list[list[str]]  # The first row is the header.

_COLUMNS = (
    "target_accuracy",
    "target_accuracy_last",
    "target_accuracy_oracle",
    "source_only_accuracy",
    "source_only_selected",
    "estimated_accuracy",
    "seconds",
    "target_accuracy_all",
    "source_only_accuracy_all",
    "low",
    "high",
    "outcome",
    "mean_confidence",
    "calibration_error",
    "unknown_share",
    "true_unknown_share",
    "h_score",
    "target_accuracy_untaught",
    "coverage",
    "width",
    "wilson_width",
    "frozen_accuracy",
    "refined_accuracy",
    "refined_kept",
    "teacher_accuracy",
)


def write_tables(plan: Plan, records: Records, folder: Path) -> str:
    """Writes each study's Markdown and CSV files and its plots, and returns all the Markdown."""
    texts = []
    for study in plan.studies:
        own = [(trial, record) for trial, record in records if trial.study == study]
        tables = _TABLES[study](own, folder)
        texts.append("".join(f"## {title}\n\n{markdown(rows)}\n" for title, rows in tables.items()))
        files.write_text(folder / f"{study}.md", texts[-1])
        runs = (
            [t.row, t.value, t.task, t.seed, published(t.row, t.task), *map(r.get, _COLUMNS)]
            for t, r in own
            if t.row != BASELINES
        )
        header = ("method", "value", "task", "seed", "paper_percent", *_COLUMNS)
        cells = (
            [str(cell) if isinstance(cell, NamedTask) else cell for cell in run] for run in runs
        )
        files.write_csv(folder / f"{study}.csv", header, cells)
    return "".join(texts)


def _suite(records: Records, folder: Path) -> dict[str, Table]:
    baselines = [record for trial, record in records if trial.row == BASELINES]
    by_task: dict[str, list[Record]] = collections.defaultdict(list)
    for trial, record in records:
        if trial.row != BASELINES:
            by_task[str(trial.task)].append(record)
    runs = [run for runs in by_task.values() for run in runs]
    return {"Each task": verdict_table(by_task), "The suite": suite_table(runs, baselines)}


def _names(records: Records, folder: Path) -> dict[str, Table]:
    return {f"{title}, from names": table for title, table in _suite(records, folder).items()}


def _kept_out(records: Records, folder: Path) -> dict[str, Table]:
    runs = [record for _, record in records]
    cells = [mean(runs, "adapted_to"), mean(runs, "kept_out")]
    return {"Examples that a run never saw": [["Adapted to", "A third kept out"], cells]}


def _shipping(records: Records, _: Path) -> dict[str, Table]:
    table = shipping_table([record for _, record in records])
    return {"After a run, in percent (and of how many cases)": table}


def _methods(records: Records, folder: Path) -> dict[str, Table]:
    tables = {"Target accuracy (the paper's in brackets)": _by_task(records)}
    means = {
        row: {str(task): float(np.mean(runs)) for task, runs in by_task.items()}
        for row, by_task in _accuracies(records).items()
    }
    pairs = {row: row.rpartition("+")[0] for row in means} | {"config": "config-fisher"}
    gains = {
        row: {task: means[row][task] - means[plain][task] for task in means[row]}
        for row, plain in pairs.items()
        if row in means and plain in means and not row.endswith("+e")
    }
    if gains:
        figures.plot_gains(folder / "fisher_gain.png", gains)
        tables["Gain from the Fisher loss, with any entropy term, in points"] = [
            ["Method", *next(iter(gains.values())), "Mean"],
            *(
                [row, *(f"{gain:+.1f}" for gain in (*own.values(), np.mean([*own.values()])))]
                for row, own in gains.items()
            ),
        ]
    return tables | _fishers_own_part(records) | _verdicts(records)


def _fishers_own_part(records: Records) -> dict[str, Table]:
    """Splits each Fisher row's gain over all tasks, seed by seed, where a row has entropy alone."""
    means = {
        row: np.mean([*own.values()], axis=0)
        for row, own in _accuracies(records).items()
        if ":" not in row
    }
    table = [["Method", "The entropy term adds", "The Fisher loss then adds"]]
    for row in means:
        plain, _, form = row.rpartition("+")
        if form in ("td", "tr") and {plain, f"{plain}+e"} <= means.keys():
            with_entropy = means[f"{plain}+e"]
            table.append(
                [row, _spread(with_entropy - means[plain]), _spread(means[row] - with_entropy)]
            )
    return {"Each term's own part, in points": table} if table[1:] else {}


def _refining(records: Records, _: Path) -> dict[str, Table]:
    return {"Refining all layers: before, after, and as each run chose": _by_task(records)}


def _verdicts(records: Records) -> dict[str, Table]:
    """Sets what each whole recipe said of itself beside the truth, task by task."""
    rows: dict[str, dict[str, list[Record]]] = collections.defaultdict(dict)
    for trial, record in records:
        if trial.with_baseline:
            rows[trial.row].setdefault(str(trial.task), []).append(record)
    tables = {}
    for row, by_task in rows.items():
        tables[f"{row}: each verdict beside the truth"] = verdict_table(by_task)
        tables[f"{row}: over all runs"] = honesty_table([*itertools.chain(*by_task.values())])
    return tables


def _ablation(records: Records, folder: Path) -> dict[str, Table]:
    panels = {
        trial.row: tuple(group(record, "embedding").values())
        for trial, record in records
        if trial.seed == records[0][0].seed and group(record, "embedding")
    }
    if panels:
        figures.plot_embeddings(folder / "ablation.png", panels)  # type: ignore[arg-type]
    return {"Ablation (the paper's in brackets)": _by_task(records)}


def _source_fraction(records: Records, folder: Path) -> dict[str, Table]:
    label = "Share of the source"
    return {label: _curves(records, folder / "source_fraction.png", label)}


def _sensitivity(records: Records, folder: Path) -> dict[str, Table]:
    return {
        f"Sensitivity to {setting}": _curves(
            [(trial, record) for trial, record in records if trial.row == row],
            folder / f"sensitivity_{setting}.png",
            setting,
            log_x=min(values) > 0,
        )
        for row, (setting, values) in SENSITIVITY.items()
    }


def _skew(records: Records, _: Path) -> dict[str, Table]:
    return {"Target accuracy on skewed targets": _by_task(records)} | _verdicts(records)


def _labels(records: Records, folder: Path) -> dict[str, Table]:
    """Accuracy is on the examples that were not labelled."""
    runs: dict[tuple[str, float], dict[NamedTask, list[Record]]] = collections.defaultdict(dict)
    for trial, record in records:
        runs[trial.row, trial.value].setdefault(trial.task, []).append(record)
    accuracy = [["Labels", *map(str, next(iter(runs.values()))), "Mean"]]
    honesty = [
        [
            "Labels",
            "Interval holds",
            "Its width",
            "Wilson's",
            "Without checks, range holds",
            "Its width",
            "Calibration error",
        ]
    ]
    curves: dict[str, dict[float, float]] = collections.defaultdict(dict)
    for (row, count), by_task in runs.items():
        key = "target_accuracy_untaught" if count else "target_accuracy_all"
        scores = 100 * np.array([[run.get(key, np.nan) for run in own] for own in by_task.values()])
        curves[row][count] = float(scores.mean())
        if count or row == "chosen":
            name = f"{count:g} {row}" if count else "none"
            accuracy.append([name, *map(_spread, [*scores, scores.mean(axis=0)])])
        checked = [run for own in by_task.values() for run in own if "coverage" in run]
        if checked:
            figures_of_runs = [
                [
                    *(run[key] for key in ("coverage", "width", "wilson_width")),
                    run["low"] <= run["target_accuracy_all"] <= run["high"],
                    run["high"] - run["low"],
                    run["calibration_error"],
                ]
                for run in checked
            ]
            honesty.append([name, *(f"{x:.1f}" for x in 100 * np.mean(figures_of_runs, axis=0))])
    figures.plot_curves(folder / "labels.png", curves, "Target labels", False)
    return {
        "Accuracy on the examples without a label": accuracy,
        "Repeated draws of 50 check rows, and the run's own range, in percent": honesty,
    }


def _validators(records: Records, _: Path) -> dict[str, Table]:
    """Regret is the best accuracy on offer minus that of the validator's choice."""
    records = [(trial, record) for trial, record in records if "accuracies" in record]
    table = [["Validator", "Across checkpoints", "Worst", "Across methods", "Worst"]]
    for name in UNSUPERVISED:
        validator = VALIDATORS[name]
        within = []
        finalists = collections.defaultdict(list)
        for trial, record in records:
            notes = record[f"notes/{name}"]
            accuracies = 100 * record["accuracies"]
            best = 0
            for index in range(len(notes)):
                best = index if replaces_best(validator.scores(notes[: index + 1]), best) else best
            within.append(accuracies.max() - accuracies[best])
            finalists[trial.task, trial.seed].append(
                (notes[best], accuracies[best], accuracies.max())
            )
        across = []
        for runs in finalists.values():
            notes, chosen, oracles = zip(*runs, strict=True)
            across.append(max(oracles) - chosen[best_index(validator.scores(notes))])
        table.append([name, *(f"{f(r):.2f}" for r in (within, across) for f in (np.mean, np.max))])
    errors = [100 * abs(r["estimated_accuracy"] - r["target_accuracy"]) for _, r in records]
    return {
        f"Mean regret in points, over {len(records)} runs": table,
        "Error of the accuracy estimate, in points": [
            ["Mean absolute", "Worst"],
            [f"{np.mean(errors):.1f}", f"{np.max(errors):.1f}"],
        ],
    }


_TABLES: dict[str, Callable[[Records, Path], dict[str, Table]]] = {
    "suite": _suite,
    "names": _names,
    "kept_out": _kept_out,
    "methods": _methods,
    "ablation": _ablation,
    "source_fraction": _source_fraction,
    "sensitivity": _sensitivity,
    "skew": _skew,
    "validators": _validators,
    "labels": _labels,
    "shipping": _shipping,
    "refining": _refining,
}


def _accuracies(records: Records) -> Mapping[str, Mapping[NamedTask, list[float]]]:
    """Returns percentages by row, task and seed. A run's other models get rows too."""
    found: dict[str, dict[NamedTask, list[float]]] = collections.defaultdict(dict)
    for trial, record in records:
        earlier = ("source_only", "frozen", "refined", "teacher")
        rows = {f"{trial.row}: {name.replace('_', ' ')}": f"{name}_accuracy" for name in earlier}
        rows[trial.row] = "target_accuracy"
        for row, key in rows.items():
            if key in record:
                found[row].setdefault(trial.task, []).append(100 * float(record[key]))
    return found


def _by_task(records: Records) -> Table:
    tasks = list(dict.fromkeys(trial.task for trial, _ in records))
    table = [["Method", *map(str, tasks), "Mean", "Seconds a run"]]
    for row, by_task in _accuracies(records).items():
        if len({len(by_task.get(task, ())) for task in tasks}) > 1:
            continue  # A run that diverged left no source-only figure.
        runs = np.array([by_task[task] for task in tasks])
        theirs = [published(row, task) for task in tasks]
        known = [figure for figure in theirs if figure is not None]
        theirs.append(float(np.mean(known)) if len(known) == len(tasks) else None)
        cells = [
            _spread(ours) + ("" if figure is None else f" ({figure:.1f})")
            for ours, figure in zip([*runs, runs.mean(axis=0)], theirs, strict=True)
        ]
        seconds = [record["seconds"] for trial, record in records if trial.row == row]
        table.append([row, *cells, f"{np.mean(seconds):.0f}" if seconds else ""])
    return table


def _curves(records: Records, path: Path, label: str, log_x: bool = False) -> Table:
    runs: dict[str, dict[float, list[float]]] = collections.defaultdict(dict)
    for trial, record in records:
        runs[trial.row].setdefault(trial.value, []).append(100 * float(record["target_accuracy"]))
    means = {row: {x: float(np.mean(ys)) for x, ys in own.items()} for row, own in runs.items()}
    figures.plot_curves(path, means, label, log_x)
    header = [str(records[0][0].task), *(f"{x:g}" for x in next(iter(runs.values())))]
    return [header, *([row, *map(_spread, own.values())] for row, own in runs.items())]


def _spread(runs: Sequence[float] | np.ndarray) -> str:
    """Writes the mean over seeds and, with several, their standard deviation."""
    if np.isnan(runs).any():
        return "diverged"
    return f"{np.mean(runs):.1f}" + (f" ± {np.std(runs, ddof=1):.1f}" if len(runs) > 1 else "")


def markdown(table: Table) -> str:
    """Writes a header and its rows."""
    header, *rows = ([re.sub(r"([\\`*<>\[\]|&])", r"\\\1", cell) for cell in row] for row in table)
    return "".join(f"| {' | '.join(row)} |\n" for row in (header, ["---"] * len(header), *rows))
