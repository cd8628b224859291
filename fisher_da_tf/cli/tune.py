"""Searches a grid of settings without target labels, and writes the winning config."""

import shlex
from pathlib import Path

from absl import flags as absl_flags

from fisher_da_tf.cli import flags, process
from fisher_da_tf.runs.config_files import load_config
from fisher_da_tf.runs.inheritance import inherited_settings


def define_flags(values: absl_flags.FlagValues) -> None:
    help_text = "A YAML file of `setting: [values]`. The paper's grid by default."
    absl_flags.DEFINE_string("grid", "", help_text, values)
    flags.define_settings(values)
    flags.define_extensions(values, for_training=True)


def run(values: absl_flags.FlagValues) -> None:
    settings = flags.given_settings(values)
    inherited = inherited_settings(load_config(values.config, settings).source)
    config = load_config(values.config, settings, inherited=inherited)
    config.check()
    process.start_tensorflow()
    from fisher_da_tf.commands.steps.extensions import Extensions
    from fisher_da_tf.commands.tune import read_grid, tune

    grid = read_grid(Path(values.grid).expanduser()) if values.grid else None
    winner = tune(config, grid, Extensions(**flags.import_extensions(values)))
    print(f"The trials are in {winner.with_name('trials.csv')}. To train the winner:")
    print(f"  fisher-da train {shlex.quote(f'--config={winner}')} --workdir=NEW_FOLDER")
