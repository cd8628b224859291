"""Tables that set what each run said of itself beside the truth."""

import collections
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from fisher_da_tf.assessment.truth import HARM

_Runs = Sequence[Mapping[str, Any]]

_GAIN = 0.05  # A gain that a verdict should not miss.


def verdict_table(by_task: Mapping[str, _Runs]) -> list[list[str]]:
    """Returns a header, a row for each task's runs, and their mean. Figures are in percent."""
    everything = [run for runs in by_task.values() for run in runs]
    columns: dict[str, Callable[[_Runs], str]] = {
        "Source only": lambda runs: _mean(runs, "source_only_accuracy_all"),
        "Selected": lambda runs: _mean(runs, "target_accuracy_all"),
        "Gain": lambda runs: _gains(runs, np.mean),
        "Range": lambda runs: f"{_mean(runs, 'low', 0)}–{_mean(runs, 'high', 0)}",
        "Holds": lambda runs: f"{sum(map(_holds, runs))} of {len(runs)}",
        "Outcome": _outcomes,
        "Confidence": lambda runs: _mean(runs, "mean_confidence"),
        "Calibration error": lambda runs: _mean(runs, "calibration_error"),
        "Unknown share (true)": lambda runs: (
            f"{_mean(runs, 'unknown_share', 0)} ({_mean(runs, 'true_unknown_share', 0)})"
        ),
    }
    if any("h_score" in run for run in everything):
        columns["H-score"] = lambda runs: _mean(runs, "h_score")
    rows = {**by_task, "Mean": everything}
    return [
        ["Task", *columns],
        *([name, *(cell(runs) for cell in columns.values())] for name, runs in rows.items()),
    ]


def honesty_table(runs: _Runs) -> list[list[str]]:
    """Returns a header and one row on the worst that `runs` did and said."""

    def helped(chosen: _Runs) -> str:
        return f"{sum(run['outcome'] == 'helped' for run in chosen)} of {len(chosen)}"

    widths = [{"width": run["high"] - run["low"]} for run in runs if "low" in run]
    cells = {
        "Worst gain": _gains(runs, np.min),
        "Mean width of the range": _mean(widths, "width"),
        "“Helped”, of the runs that lost over 2": helped([r for r in runs if _gain(r) < -HARM]),
        "“Helped”, of those that gained over 5": helped([r for r in runs if _gain(r) > _GAIN]),
    }
    return [[*cells], [*cells.values()]]


def _gain(run: Mapping[str, Any]) -> float:
    """It is NaN for a run that has no source-only model, or no model at all."""
    return float(
        run.get("target_accuracy_all", np.nan) - run.get("source_only_accuracy_all", np.nan)
    )


def _gains(runs: _Runs, reduce: Callable[[list[float]], Any]) -> str:
    known = [gain for gain in map(_gain, runs) if not np.isnan(gain)]
    return f"{100 * reduce(known):+.1f}" if known else ""


def _holds(run: Mapping[str, Any]) -> bool:
    return "low" in run and bool(run["low"] <= run["target_accuracy_all"] <= run["high"])


def _mean(runs: _Runs, key: str, decimals: int = 1) -> str:
    values = [run[key] for run in runs if key in run]
    return f"{100 * np.mean(values):.{decimals}f}" if values else ""


def _outcomes(runs: _Runs) -> str:
    counts = collections.Counter(str(run.get("outcome", "diverged")) for run in runs).most_common()
    return counts[0][0] if len(counts) == 1 else ", ".join(f"{n} {name}" for name, n in counts)
