"""The tables of the study `suite`: many families of data, with tables and images apart."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from fisher_da_tf.assessment.truth import HARM
from fisher_da_tf.commands.benchmark.baselines import HAS_SKADA
from fisher_da_tf.commands.benchmark.verdicts import GAIN, gain, helped, holds, mean, width
from fisher_da_tf.named_arrays import group

_Runs = Sequence[Mapping[str, Any]]


def suite_table(runs: _Runs, baselines: _Runs) -> list[list[str]]:
    """Returns a header, and a row for each figure. Accuracies count every target example."""
    ours: dict[str, Callable[[_Runs], str]] = {
        "Runs": lambda runs: str(len(runs)),
        "Source only": lambda runs: mean(runs, "source_only_accuracy_all"),
        "Adapted": lambda runs: mean(runs, "target_accuracy_all"),
        "Over 5 points below source only": lambda runs: str(sum(gain(r) < -GAIN for r in runs)),
        "The worst gain": lambda runs: f"{100 * np.nanmin([*map(gain, runs), np.inf]):+.1f}",
        "“Helped”, after a loss of over 2": lambda runs: helped(r for r in runs if gain(r) < -HARM),
        "“Helped”, after a gain of over 5": lambda runs: helped(r for r in runs if gain(r) > GAIN),
        "The range holds": lambda runs: f"{sum(map(holds, runs))} of {len(runs)}",
        "Its mean width": width,
        "Calibration error": lambda runs: mean(runs, "calibration_error"),
        "Advice about unknown classes where there are none": _false_alarms,
    }
    kinds = by_kind(runs)
    table = [["", *kinds], *([name, *map(cell, kinds.values())] for name, cell in ours.items())]
    for name in group(baselines[0], "baselines") if baselines else ():
        table.append([name, *(mean(r, f"baselines/{name}") for r in by_kind(baselines).values())])
    if baselines and not HAS_SKADA:
        table.append(["skada", *["not installed"] * len(kinds)])
    return table


def by_kind(runs: _Runs) -> dict[str, _Runs]:
    """Returns all runs, after those on tables and on images if there are both."""
    tables = [run for run in runs if run["is_table"]]
    images = [run for run in runs if not run["is_table"]]
    return {"Tables": tables, "Images": images, "All": runs} if tables and images else {"All": runs}


def _false_alarms(runs: _Runs) -> str:
    advised = [run for run in runs if run.get("advice") == "allow_unknown"]
    return str(sum(not run["true_unknown_share"] for run in advised))
