"""Exports a run's model for TensorFlow Serving or for devices."""

from absl import flags as absl_flags

from fisher_da_tf.cli import flags, process


def define_flags(values: absl_flags.FlagValues) -> None:
    absl_flags.DEFINE_string("workdir", "", "The folder of a finished run.", values)
    absl_flags.DEFINE_string("export_dir", "", "Where to write. WORKDIR/export by default.", values)
    formats = ["saved_model", "litert"]
    absl_flags.DEFINE_enum("format", formats[0], formats, "For Serving, or for devices.", values)
    flags.define_extensions(values)


def run(values: absl_flags.FlagValues) -> None:
    workdir = flags.required(values, "workdir")
    process.start_tensorflow()
    from fisher_da_tf.workflows.export import export

    path = export(workdir, values.export_dir, values.format, **flags.import_extensions(values))
    print(f"Exported to {path}, and checked against the trained model.")
