"""Labels images or vectors with a run's model or an export, and writes a CSV."""

import dataclasses
from typing import TYPE_CHECKING

from absl import flags as absl_flags

from fisher_da_tf.cli import flags, process
from fisher_da_tf.errors import UserError

if TYPE_CHECKING:
    from fisher_da_tf.workflows.predict import Predictor


def define_flags(values: absl_flags.FlagValues) -> None:
    define_model_and_input(values)
    absl_flags.DEFINE_string("output", "", "The CSV to write, such as predictions.csv.", values)


def run(values: absl_flags.FlagValues) -> None:
    spec, output = flags.required(values, "input"), flags.required(values, "output")
    count = load_predictor(values).predict(spec, output)
    print(f"Wrote {count:,} predictions to {output}")


def define_model_and_input(values: absl_flags.FlagValues) -> None:
    """Defines the flags that `predict` and `evaluate` share."""
    for name, help_text in {
        "workdir": "The folder of a finished run.",
        "export_dir": "In place of --workdir: an export's folder, or one version in it.",
        "input": "A folder, a list, a CSV, an .npz file, one image, or tfds:NAME[:SPLIT].",
    }.items():
        absl_flags.DEFINE_string(name, "", help_text, values)
    flags.define_setting(values, "label_column")
    flags.define_setting(values, "skip_unreadable")
    flags.define_extensions(values)


def load_predictor(values: absl_flags.FlagValues) -> "Predictor":
    """Loads the model that those flags name."""
    if bool(values.workdir) == bool(values.export_dir):
        raise UserError("Give the model by exactly one of --workdir and --export_dir.")
    process.start_tensorflow()
    from fisher_da_tf.workflows.predict import Predictor

    if values.workdir:
        predictor = Predictor.from_run(values.workdir, **flags.import_extensions(values))
    else:
        predictor = Predictor.from_export(values.export_dir)
    return dataclasses.replace(
        predictor, label_column=values.label_column, skip_unreadable=values.skip_unreadable
    )
