"""Tables that set what each run said of itself beside the truth."""

import collections
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from fisher_da_tf.assessment.truth import HARM

_Runs = Sequence[Mapping[str, Any]]

GAIN = 0.05  # A gain that a verdict should not miss.


def verdict_table(by_task: Mapping[str, _Runs]) -> list[list[str]]:
    """Returns a header, a row for each task's runs, and their mean. Figures are in percent."""
    everything = [run for runs in by_task.values() for run in runs]
    columns: dict[str, Callable[[_Runs], str]] = {
        "Source only": lambda runs: mean(runs, "source_only_accuracy_all"),
        "Selected": lambda runs: mean(runs, "target_accuracy_all"),
        "Gain": lambda runs: _gains(runs, np.mean),
        "Range": lambda runs: f"{mean(runs, 'low', 0)}–{mean(runs, 'high', 0)}",
        "Holds": lambda runs: f"{sum(map(holds, runs))} of {len(runs)}",
        "Outcome": _outcomes,
        "Confidence": lambda runs: mean(runs, "mean_confidence"),
        "Calibration error": lambda runs: mean(runs, "calibration_error"),
        "Unknown share (true)": lambda runs: (
            f"{mean(runs, 'unknown_share', 0)} ({mean(runs, 'true_unknown_share', 0)})"
        ),
    }
    if any("h_score" in run for run in everything):
        columns["H-score"] = lambda runs: mean(runs, "h_score")
    rows = {**by_task, "Mean": everything}
    return [
        ["Task", *columns],
        *([name, *(cell(runs) for cell in columns.values())] for name, runs in rows.items()),
    ]


def honesty_table(runs: _Runs) -> list[list[str]]:
    """Returns a header and one row on the worst that `runs` did and said."""
    cells = {
        "Worst gain": _gains(runs, np.min),
        "Mean width of the range": width(runs, 1),
        "“Helped”, of the runs that lost over 2": helped([r for r in runs if gain(r) < -HARM]),
        "“Helped”, of those that gained over 5": helped([r for r in runs if gain(r) > GAIN]),
    }
    return [[*cells], [*cells.values()]]


def helped(runs: Iterable[Mapping[str, Any]]) -> str:
    """Writes how many of some runs had the outcome `helped`."""
    outcomes = [run["outcome"] for run in runs]
    return f"{outcomes.count('helped')} of {len(outcomes)}"


def gain(run: Mapping[str, Any]) -> float:
    """Returns the accuracy above the source-only model's, or NaN if either is missing."""
    return float(
        run.get("target_accuracy_all", np.nan) - run.get("source_only_accuracy_all", np.nan)
    )


def _gains(runs: _Runs, reduce: Callable[[list[float]], Any]) -> str:
    known = [each for each in map(gain, runs) if not np.isnan(each)]
    return f"{100 * reduce(known):+.1f}" if known else ""


def width(runs: _Runs, decimals: int = 0) -> str:
    """Writes the mean width of the runs' ranges."""
    return mean([{"width": r["high"] - r["low"]} for r in runs if "low" in r], "width", decimals)


def holds(run: Mapping[str, Any]) -> bool:
    """Whether a run's range contains its accuracy."""
    return "low" in run and bool(run["low"] <= run["target_accuracy_all"] <= run["high"])


def mean(runs: _Runs, key: str, decimals: int = 1) -> str:
    """Writes a figure's mean in percent, over the runs that have it."""
    values = [run[key] for run in runs if key in run]
    return f"{100 * np.mean(values):.{decimals}f}" if values else ""


def _outcomes(runs: _Runs) -> str:
    counts = collections.Counter(str(run.get("outcome", "diverged")) for run in runs).most_common()
    return counts[0][0] if len(counts) == 1 else ", ".join(f"{n} {name}" for name, n in counts)
