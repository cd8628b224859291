"""python -m benchmarks.drift_model --data=FAMILIES --workdir=FOLDER

Fits `drift_model.json`, and scores `monitor` with each family left out. `FOLDER` is the one in
which `benchmarks.meta_model` left its own left-out models.
"""

import argparse
import collections
import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from sklearn.linear_model import LinearRegression, QuantileRegressor

from benchmarks.meta_model.regressions import Sample, fit_linear, quantile
from fisher_da_tf import assessment, files
from fisher_da_tf.adaptation.meta_model import Linear, apply
from fisher_da_tf.assessment.drift import LARGE_LOSS, DriftModel
from fisher_da_tf.commands.benchmark.batches import FRESH
from fisher_da_tf.commands.benchmark.families import find_families, suite_of
from fisher_da_tf.commands.benchmark.plan import Plan
from fisher_da_tf.commands.benchmark.runner import DRIFT_MODELS, run_benchmark
from fisher_da_tf.commands.benchmark.shipping_table import Monitored, monitored, shipping_table
from fisher_da_tf.commands.benchmark.tables import markdown
from fisher_da_tf.commands.steps.extensions import Extensions
from fisher_da_tf.runs.config_files import load_config

_PACKAGED = Path(assessment.__file__).with_name("drift_model.json")
_TAIL = 0.05
_OF_THE_RANGE = ("root_of_offset", "root_of_confidence_drop", "root_of_share_shift")
_MISSED = 0.04  # Of the changed batches with a large loss. Half that flags most harmless ones too.


def fit(batches: Mapping[str, Sequence[Monitored]]) -> DriftModel:
    """Fits on the batches that changed, by family. Each kind of each family weighs the same."""
    weighed = []
    for own in batches.values():
        counts = collections.Counter(batch.kind for batch in own)
        weighed += [(batch, 1 / counts[batch.kind]) for batch in own if batch.change.offset]

    def regression(estimator: Any, floor: float, *names: str) -> Linear:
        samples = [
            Sample({name: x.change.signals[name] for name in names}, max(x.loss, floor), weight)
            for x, weight in weighed
        ]
        return fit_linear(estimator, samples)

    # No gain is expected: most are of a batch from the source itself.
    loss = regression(LinearRegression(positive=True), 0, "confidence_drop", "share_shift")
    least, most = (
        regression(QuantileRegressor(quantile=level, alpha=0), -1, *_OF_THE_RANGE)
        for level in (_TAIL, 1 - _TAIL)
    )
    harmful = [x for x, _ in weighed if x.loss > LARGE_LOSS and x.kind != FRESH]
    expected = [apply(loss, x.change.signals) for x in harmful]
    return DriftModel(loss, least, most, quantile(expected, [1] * len(harmful), _MISSED))


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description="Fits the drift model, and scores `monitor`.")
    parser.add_argument("--data", type=Path, required=True, help="A folder of families.")
    parser.add_argument("--workdir", type=Path, required=True)
    parser.add_argument("--output", type=Path, default=_PACKAGED)
    parser.add_argument("--configs", nargs="+", default=["accurate", "fast"], help="For images.")
    parser.add_argument("--suite", type=Path, help="The families to score. --data by default.")
    flags = parser.parse_args(arguments)
    families = find_families(flags.data)
    meta_models = flags.workdir / "left_out"

    runs = collections.defaultdict(list)
    batches = collections.defaultdict(list)
    for name in flags.configs:
        config = load_config(name, {"workdir": str(flags.workdir)})
        plan = Plan(["shipping"], ["config"], suite_of(families), [0])
        folder = flags.workdir / "shipping"
        for trial, record in run_benchmark(plan, config, folder, Extensions(), meta_models):
            if name == flags.configs[0] or not record["is_table"]:
                family = Path(trial.task.sources[0]).parent.name
                runs[name].append((family, record))
                batches[family] += monitored(record)

    files.write_text(flags.output, fit(batches).to_json())
    left_out = {}
    for family in families:
        left_out[family] = fit({x: own for x, own in batches.items() if x != family}).to_json()
        files.write_text(meta_models / DRIFT_MODELS / f"{family}.json", left_out[family])
    scored = find_families(flags.suite or flags.data)
    for name, own in runs.items():
        records = [record | {"drift_model": left_out[x]} for x, record in own if x in scored]
        print(f"## {name}\n\n{markdown(shipping_table(records))}")


if __name__ == "__main__":
    logging.disable(logging.WARNING)  # Of how each table is read, a few hundred times.
    main()
