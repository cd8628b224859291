"""python -m benchmarks.meta_model --data=FAMILIES --workdir=FOLDER"""

import argparse
import logging
from collections.abc import Sequence
from pathlib import Path

import joblib

from benchmarks.meta_model import ablation, fitting
from benchmarks.meta_model.collecting import collect_cases
from fisher_da_tf import adaptation, files
from fisher_da_tf.adaptation.geometry import on_one_thread
from fisher_da_tf.commands.benchmark.families import find_families, suite_of
from fisher_da_tf.commands.benchmark.plan import Plan
from fisher_da_tf.commands.benchmark.runner import run_benchmark
from fisher_da_tf.commands.benchmark.tables import markdown, write_tables
from fisher_da_tf.commands.steps.extensions import Extensions
from fisher_da_tf.runs.config_files import load_config

_PACKAGED = Path(adaptation.__file__).with_name("meta_model.json")


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description="Fits the meta-model, and scores the method.")
    parser.add_argument(
        "--data", type=Path, required=True, help="A folder of three or more families."
    )
    parser.add_argument("--workdir", type=Path, required=True, help="For caches and tables.")
    parser.add_argument("--output", type=Path, default=_PACKAGED)
    parser.add_argument(
        "--configs", nargs="+", default=["accurate", "fast", "best"], help="Their backbones."
    )
    parser.add_argument("--suite", type=Path, help="The families to train on. --data by default.")
    parser.add_argument("--no_training", action="store_true", help="Score the pseudo-labels alone.")
    parser.add_argument("--jobs", type=int, default=-1)
    flags = parser.parse_args(arguments)
    families = find_families(flags.data)
    if len(families) < 3:
        parser.error(f"{flags.data} holds {len(families)} families, and three are needed.")

    parallel = joblib.Parallel(flags.jobs)
    configs = [load_config(name, {"workdir": str(flags.workdir)}) for name in flags.configs]
    cases = collect_cases(families, configs, flags.workdir / "cases", parallel)
    fit = on_one_thread(fitting.fit)
    files.write_text(flags.output, fit(cases).to_json())
    left_out = {name: fit([case for case in cases if case.family != name]) for name in families}
    for name, meta_model in left_out.items():
        files.write_text(flags.workdir / "left_out" / f"{name}.json", meta_model.to_json())

    tables = ablation.left_out_table(cases, left_out), ablation.ablation_table(cases)
    text = "\n".join(map(markdown, tables))
    files.write_text(flags.workdir / "pseudo_labels.md", text)
    print(text)
    if not flags.no_training:
        tasks = suite_of(find_families(flags.suite or flags.data))
        plan = Plan(["suite", "names"], ["config"], tasks, [0])
        folder = flags.workdir / "suite"
        records = run_benchmark(plan, configs[0], folder, Extensions(), flags.workdir / "left_out")
        print(write_tables(plan, records, folder))


if __name__ == "__main__":
    logging.disable(logging.WARNING)  # Of how each table is read, a few hundred times.
    main()
