"""Compares methods on pairs of labelled data sets, and writes tables and plots."""

from pathlib import Path

from absl import flags as absl_flags

from fisher_da_tf.cli import flags, process
from fisher_da_tf.commands.benchmark.families import find_families, suite_of
from fisher_da_tf.commands.benchmark.plan import (
    LABEL_COUNTS,
    METHODS,
    PAPER_METHODS,
    STUDIES,
    Plan,
)
from fisher_da_tf.commands.benchmark.tasks import NamedTask, pairs_in, read_tasks
from fisher_da_tf.errors import UserError
from fisher_da_tf.runs.config import INPUT_SETTINGS
from fisher_da_tf.runs.config_files import load_config

# The tasks and the studies decide these for each run.
_SET_BY_THE_PLAN = (*INPUT_SETTINGS, "seed")
_SEEDS = (0, 1, 2)
_MAX_SEED = 10**9
_MAX_LABELS = 1000


def define_flags(values: absl_flags.FlagValues) -> None:
    descriptions = {
        "data": "A folder with a subfolder or a file for each domain, or a folder of such "
        "families. With a file of tasks, the folder that its paths are relative to.",
        "tasks": "A .yaml file of tasks, or SOURCE:TARGET pairs such as amazon:webcam with commas "
        "between. All pairs in --data by default.",
        "studies": f"The experiments to run, with commas between: {', '.join(STUDIES)}. "
        "`suite` by default for a folder of families, and else `methods`.",
        "methods": "What the studies `methods` and `validators` compare, with commas between. "
        "`config` is what `train` would do, and the default for a file of tasks. Otherwise the "
        "default is the paper's methods. +td and +tr add the Fisher loss, as a trace difference or "
        f"a trace ratio, with the entropy term. +e adds that term alone. "
        f"Any of: {', '.join(METHODS)}.",
        "seeds": "Each run is repeated with each of these seeds. By default 0 for a folder of "
        "families, and else 0,1,2.",
        "label_counts": "The numbers of target labels that the study `labels` tries.",
        "meta_models": "A folder with a meta-model for each family, fitted without it and named "
        "after its folder. By default all runs use the package's.",
    }
    defaults = {
        "label_counts": ",".join(map(str, LABEL_COUNTS)),
    }
    for name, description in descriptions.items():
        absl_flags.DEFINE_string(name, defaults.get(name, ""), description, values)
    flags.define_settings(values, without=_SET_BY_THE_PLAN)
    flags.define_extensions(values, for_training=True)
    values["workdir"].help = "The folder for the tables. The same command resumes a benchmark."


def run(values: absl_flags.FlagValues) -> None:
    config = load_config(values.config, flags.given_settings(values))
    folder = Path(flags.required(values, "workdir")).expanduser()
    plan = _read_plan(values)
    process.start_tensorflow()
    from fisher_da_tf.commands.benchmark.runner import run_benchmark
    from fisher_da_tf.commands.benchmark.tables import write_tables
    from fisher_da_tf.commands.outputs import check_benchmark_outputs
    from fisher_da_tf.commands.steps.extensions import Extensions

    check_benchmark_outputs(folder, plan.studies)
    extensions = Extensions(**flags.import_extensions(values))
    meta_models = Path(values.meta_models).expanduser() if values.meta_models else None
    records = run_benchmark(plan, config, folder, extensions, meta_models)
    print(write_tables(plan, records, folder))
    print(f"The tables and plots are in {folder}")


def _read_plan(values: absl_flags.FlagValues) -> Plan:
    has_task_file = values.tasks.lower().endswith((".yaml", ".yml"))
    studies = _choices(values, "studies", STUDIES)
    methods = _choices(values, "methods", tuple(METHODS))
    seeds = _whole_numbers(values, "seeds", 0, _MAX_SEED)
    label_counts = sorted(_whole_numbers(values, "label_counts", 1, _MAX_LABELS))
    if has_task_file:
        usual = Plan(["methods"], ["config"], _read_task_file(values), _SEEDS)
    else:
        usual = _plan_for_folder(values, wants_suite=bool({"suite", "names"} & {*studies}))
    return Plan(
        studies=studies or usual.studies,
        methods=methods or usual.methods,
        tasks=usual.tasks,
        seeds=seeds or usual.seeds,
        label_counts=label_counts,
    )


def _plan_for_folder(values: absl_flags.FlagValues, wants_suite: bool) -> Plan:
    """Returns the suite for a folder of families, and the paper's table for one of domains."""
    data = Path(flags.required(values, "data")).expanduser()
    families = {} if values.tasks else find_families(data)
    # One folder of image domains is an unpacked archive, such as Office-Home's.
    is_archive = len(families) == 1 and all(map(Path.is_dir, *families.values()))
    if families and (wants_suite or not is_archive):
        return Plan(["suite"], ["config"], suite_of(families), [0])
    return Plan(["methods"], PAPER_METHODS, pairs_in(data, _split(values.tasks)), _SEEDS)


def _read_task_file(values: absl_flags.FlagValues) -> list[NamedTask]:
    data = Path(values.data).expanduser() if values.data else None
    return read_tasks(Path(values.tasks).expanduser(), data)


def _choices(values: absl_flags.FlagValues, name: str, allowed: tuple[str, ...]) -> list[str]:
    chosen = _split(str(values[name].value).lower())
    for item in chosen:
        if item not in allowed:
            raise UserError(f"--{name} has {item!r}. Use any of {', '.join(allowed)}.")
    return chosen


def _whole_numbers(values: absl_flags.FlagValues, name: str, low: int, high: int) -> list[int]:
    items = _split(str(values[name].value))
    for item in items:
        if not (item.isdecimal() and low <= float(item) <= high):
            raise UserError(
                f"--{name} has {item!r}. Use whole numbers from {low} to {high:,}, with commas "
                "between."
            )
    return list(dict.fromkeys(map(int, items)))


def _split(text: str) -> list[str]:
    """Returns the distinct items of a comma list, in their order."""
    items = [item.strip() for item in text.split(",") if item.strip()]
    return list(dict.fromkeys(items))
