"""The table of the study `shipping`."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from fisher_da_tf.assessment.drift import LARGE_LOSS, Change, Drift, DriftModel, judge_change
from fisher_da_tf.assessment.estimate import Estimate
from fisher_da_tf.assessment.truth import HARM
from fisher_da_tf.commands.benchmark.batches import FRESH, LARGE, SKEWED, SMALL
from fisher_da_tf.commands.benchmark.shipping import CHECK_ROWS, PRECISION
from fisher_da_tf.commands.benchmark.suite import by_kind

_Run = Mapping[str, Any]
_LEARNABLE = 0.85
_MEASURED = 0.05  # About what 150 check rows leave open, each way.


class Monitored(NamedTuple):
    """A batch, with the model's true accuracy on it, and how far that is below its target's."""

    kind: str
    change: Change
    accuracy: float
    loss: float


def monitored(run: _Run) -> Iterator[Monitored]:
    """Yields the batches of a record. One whose run diverged has none."""
    columns = (run.get(f"batches/{name}", ()) for name in ("kinds", "changes", "accuracies"))
    for kind, change, accuracy in zip(*columns, strict=True):
        yield Monitored(str(kind), Change(*change), accuracy, run["target_accuracy_all"] - accuracy)


def shipping_table(runs: Sequence[_Run]) -> list[list[str]]:
    """Returns a header, and a row for each figure. A record's `drift_model` judges its batches."""
    kinds = by_kind(runs)
    columns = [_of_monitor(own) | _of_thresholds(own) | _of_suspects(own) for own in kinds.values()]
    names = dict.fromkeys(name for column in reversed(columns) for name in column)
    return [["", *kinds], *([name, *(each.get(name, "") for each in columns)] for name in names)]


def _of_monitor(runs: Sequence[_Run]) -> dict[str, str]:
    judged: list[tuple[Monitored, Drift]] = []
    holds_if_measured = []
    for run in runs:
        for batch in monitored(run):
            model = DriftModel.from_json(str(run["drift_model"]))
            before = Estimate(run["low"], run["estimated_accuracy"], run["high"])
            judged.append((batch, judge_change(batch.change, before, model)))
            measured = Estimate(*run["target_accuracy_all"] + _MEASURED * np.array([-1, 0, 1]))
            low, _, high = judge_change(batch.change, measured, model).accuracy
            if batch.loss > LARGE_LOSS and batch.kind not in (FRESH, SKEWED):
                holds_if_measured.append(low <= batch.accuracy <= high)
    fresh = [each for each in judged if each[0].kind == FRESH]
    others = [each for each in judged if each[0].kind not in (FRESH, SKEWED)]
    harmful = [each for each in others if each[0].loss > LARGE_LOSS]
    groups = {
        f"a fresh sample of {SMALL}": [x for x in fresh if x[0].change.size == SMALL],
        f"a fresh sample of {LARGE:,}": [x for x in fresh if x[0].change.size == LARGE],
        "a loss of over 10 points": harmful,
        **{
            f"… by {kind}": [x for x in harmful if x[0].kind == kind]
            for kind in sorted({x[0].kind for x in harmful})
        },
        "a change that lost under 2": [x for x in others if x[0].loss < HARM],
        SKEWED: [x for x in judged if x[0].kind == SKEWED],
    }
    cells = {f"Drifted: {name}": _mean(x.drifted for _, x in own) for name, own in groups.items()}
    for name, own in {"fresh": fresh, "changed": others, "harmful": harmful}.items():
        ranges = [(batch.accuracy, drift.accuracy) for batch, drift in own]
        cells[f"The range holds: {name}"] = _mean(x.low <= true <= x.high for true, x in ranges)
        cells[f"Its width: {name}"] = _mean(x.high - x.low for _, x in ranges)
    return cells | {"It holds for harmful ones, after a measured run": _mean(holds_if_measured)}


def _of_thresholds(runs: Sequence[_Run]) -> dict[str, str]:
    draws = [
        (holds, share, run["accept/hindsight"])
        for run in runs
        if "accept/holds" in run
        for holds, share in zip(run["accept/holds"], run["accept/shares"], strict=True)
    ]
    kept = (min(share / hindsight, 1) for _, share, hindsight in draws if hindsight >= 0.5)
    return {
        f"Draws of {CHECK_ROWS} check rows that keep {PRECISION:.0%}": _mean(x[0] for x in draws),
        "… of those that certify": _mean(holds for holds, share, _ in draws if share),
        "Accepted, of what hindsight allows": _mean(kept),
    }


def _of_suspects(runs: Sequence[_Run]) -> dict[str, str]:
    learnable = [run for run in runs if run.get("suspects/source_accuracy", 0) >= _LEARNABLE]
    keys = {"Flipped labels found": "suspects/found", "… by cleanlab": "suspects/found_by_cleanlab"}
    return {name: _mean(x[key] for x in learnable if key in x) for name, key in keys.items()}


def _mean(shares: Iterable[float]) -> str:
    """Writes a mean in percent, and how many cases it is of."""
    listed = list(shares)
    return f"{100 * np.mean(listed):.1f} ({len(listed):,})" if listed else "no case"
