"""Labels images or vectors with a run's model or an export, and writes a CSV."""

from pathlib import Path
from typing import TYPE_CHECKING

from absl import flags as absl_flags

from fisher_da_tf import quiet
from fisher_da_tf.cli import flags, process
from fisher_da_tf.data.readers.options import Reading
from fisher_da_tf.errors import UserError
from fisher_da_tf.runs import parsers

if TYPE_CHECKING:
    from fisher_da_tf.serving.classifier import Classifier


def define_flags(values: absl_flags.FlagValues) -> None:
    define_model_and_input(values)
    help_text = "The CSV to write. It replaces only an earlier, unedited file of predictions."
    absl_flags.DEFINE_string("output", "", help_text, values)


def run(values: absl_flags.FlagValues) -> None:
    spec = flags.required(values, "input")
    output = flags.required(values, "output")
    # Imported here, so that `--help` stays quick.
    from fisher_da_tf.commands.outputs import check_predictions_output

    check_predictions_output(Path(output).expanduser(), spec)  # Before the wait for the model.
    classifier = load_classifier(values)
    from fisher_da_tf.commands.predict import predict

    count = predict(classifier, spec, reading(values), output)
    print(f"Wrote {count:,} predictions to {output}")


def define_model_and_input(values: absl_flags.FlagValues, for_training: bool = False) -> None:
    """Defines the flags of every command that runs a model over an input."""
    help_texts = {
        "workdir": "The folder of a finished run.",
        "export_dir": "In place of --workdir: any export's folder, one version, or one file.",
        "input": "A folder, a list, a table, an .npz file, one image, or tfds:NAME[:SPLIT].",
    }
    for name, help_text in help_texts.items():
        absl_flags.DEFINE_string(name, "", help_text, values)
    flags.define_setting(values, "label_column")
    flags.define_setting(values, "ignore_columns")
    flags.define_setting(values, "skip_unreadable")
    flags.define_extensions(values, for_training)


def load_classifier(values: absl_flags.FlagValues) -> "Classifier":
    """Loads the model that those flags name."""
    if bool(values.workdir) == bool(values.export_dir):
        raise UserError("Give the model by exactly one of --workdir and --export_dir.")
    process.start_tensorflow()
    from fisher_da_tf.commands.loading import load_export, load_workdir

    if values.workdir:
        return load_workdir(values.workdir, **flags.import_extensions(values))
    with quiet.without_native_notices():
        return load_export(Path(values.export_dir).expanduser())


def given_flags(values: absl_flags.FlagValues) -> dict[str, object]:
    """Returns those of them that were given, but for `--input`."""
    shared = absl_flags.FlagValues()
    define_model_and_input(shared)
    names = [name for name in shared if name != "input" and values[name].present]
    return {name: values[name].value for name in names if values[name].value}


def reading(values: absl_flags.FlagValues) -> Reading:
    """Returns how those flags ask for the input to be read."""
    return Reading(
        label_column=values.label_column,
        ignore_columns=parsers.names(values.ignore_columns),
        skip_unreadable=values.skip_unreadable,
    )
