"""Runs a file of tasks, or the paper's studies on a folder of domains, and writes tables."""

from pathlib import Path

from absl import flags as absl_flags

from fisher_da_tf.cli import flags, process
from fisher_da_tf.commands.benchmark.plan import (
    LABEL_COUNTS,
    METHODS,
    PAPER_METHODS,
    STUDIES,
    Plan,
)
from fisher_da_tf.commands.benchmark.tasks import pairs_in, read_tasks
from fisher_da_tf.errors import UserError
from fisher_da_tf.runs import parsers
from fisher_da_tf.runs.config_files import load_config


def define_flags(values: absl_flags.FlagValues) -> None:
    define = absl_flags.DEFINE_string
    define(
        "data",
        "",
        "A folder with a subfolder or an .npz file per domain, or where a file's tasks are.",
        values,
    )
    define("studies", "methods", f"A comma list of: {', '.join(STUDIES)}.", values)
    define(
        "methods",
        "",
        "The rows of the `methods` study: by default the paper's, or `config` for a file of "
        f"tasks. Any of: {', '.join(METHODS)}.",
        values,
    )
    define(
        "tasks",
        "",
        "A .yaml file of tasks, or pairs such as amazon:webcam with commas between. "
        "All pairs by default.",
        values,
    )
    counts = parsers.as_text(LABEL_COUNTS)
    define("label_counts", counts, "How many target labels the `labels` study gives.", values)
    define("seeds", "0,1,2", "A comma list.", values)
    flags.define_settings(
        values, without=("source", "target", "target_labels", "new_classes", "seed")
    )
    flags.define_extensions(values, for_training=True)


def run(values: absl_flags.FlagValues) -> None:
    def listed(name: str, parser: parsers.Parser) -> tuple:
        text = values[name].value
        try:
            return parsers.several(parser)(text) if text else ()
        except ValueError as error:
            raise UserError(f"--{name} must be {error}, not {text!r}.") from error

    config = load_config(values.config, flags.given_settings(values))
    folder = Path(flags.required(values, "workdir")).expanduser()
    if is_file := values.tasks.lower().endswith((".yaml", ".yml")):
        data = Path(values.data).expanduser() if values.data else None
        tasks = read_tasks(Path(values.tasks).expanduser(), data)
    else:
        tasks = pairs_in(
            Path(flags.required(values, "data")).expanduser(), listed("tasks", str.strip)
        )
    plan = Plan(
        studies=listed("studies", parsers.choice(*STUDIES)),
        methods=listed("methods", parsers.choice(*METHODS))
        or (["config"] if is_file else PAPER_METHODS),
        tasks=tasks,
        seeds=list(dict.fromkeys(listed("seeds", parsers.whole(0)) or (0,))),
        label_counts=sorted(set(listed("label_counts", parsers.whole(1, 1000)))),
    )
    process.start_tensorflow()
    from fisher_da_tf.commands.benchmark.runner import run_benchmark
    from fisher_da_tf.commands.benchmark.tables import write_tables
    from fisher_da_tf.commands.steps.extensions import Extensions

    records = run_benchmark(plan, config, folder, Extensions(**flags.import_extensions(values)))
    print(write_tables(plan, records, folder))
    print(f"The tables and plots are in {folder}")
