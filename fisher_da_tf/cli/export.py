"""Exports a run's model for TensorFlow Serving, for devices, or as ONNX."""

from absl import flags as absl_flags

from fisher_da_tf.cli import flags, process


def define_flags(values: absl_flags.FlagValues) -> None:
    absl_flags.DEFINE_string("workdir", "", "The folder of a finished run.", values)
    absl_flags.DEFINE_string("export_dir", "", "Where to write. WORKDIR/export by default.", values)
    for name, choices, help_text in (
        ("format", ["saved_model", "litert", "onnx"], "For Serving, LiteRT or ONNX Runtime."),
        ("quantize", ["none", "int8"], "int8 makes a LiteRT or ONNX file a quarter of the size."),
    ):
        absl_flags.DEFINE_enum(name, choices[0], choices, help_text, values)
    help_text = "Examples to calibrate and compare on. The run's target by default."
    absl_flags.DEFINE_string("input", "", help_text, values)
    flags.define_extensions(values)


def run(values: absl_flags.FlagValues) -> None:
    workdir = flags.required(values, "workdir")
    process.start_tensorflow(gpus=False)
    from fisher_da_tf.commands.export import export

    options = values.export_dir, values.format, values.quantize, values.input
    with process.without_native_notices():
        made = export(workdir, *options, **flags.import_extensions(values))
    print(f"Exported to {made.path}, and checked against the trained model.")
    figures = f"Size: {made.megabytes:.3g} MB."
    if made.compared:
        figures += (
            f" Latency: {made.milliseconds:.4g} ms for one example on this CPU. Agreement with the "
            f"run: {made.agreement:.1%} of {made.compared:,} examples."
        )
    print(figures)
