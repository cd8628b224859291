"""Searches a grid of settings without target labels, and writes the best ones as a config file."""

import shlex
from pathlib import Path

from absl import flags as absl_flags

from fisher_da_tf.cli import flags, process
from fisher_da_tf.runs.config_files import load_config
from fisher_da_tf.runs.inheritance import inherited_settings


def define_flags(values: absl_flags.FlagValues) -> None:
    absl_flags.DEFINE_string(
        "grid",
        "",
        "A YAML file with lines such as `learning_rate: [0.001, 0.003]`. Every combination is "
        "trained. By default, a grid of learning rates and loss weights from the paper.",
        values,
    )
    flags.define_settings(values)
    flags.define_extensions(values, for_training=True)
    values["workdir"].help = "The folder for the table of trials and the best config."


def run(values: absl_flags.FlagValues) -> None:
    settings = flags.given_settings(values)
    inherited = inherited_settings(load_config(values.config, settings).source)
    config = load_config(values.config, settings, defaults=inherited)
    config.check()
    process.start_tensorflow()
    from fisher_da_tf.commands.steps.extensions import Extensions
    from fisher_da_tf.commands.tune import read_grid, tune

    grid = read_grid(Path(values.grid).expanduser()) if values.grid else None
    best_config = tune(config, grid, Extensions(**flags.import_extensions(values)))
    config_flag = shlex.quote(f"--config={best_config}")
    print(f"The trials are in {best_config.with_name('trials.csv')}. To train the best one:")
    print(f"  fisher-da train {config_flag} --workdir=NEW_FOLDER")
