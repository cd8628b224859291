"""Exports a run's model for TensorFlow Serving, LiteRT or ONNX Runtime."""

from typing import TYPE_CHECKING

from absl import flags as absl_flags

from fisher_da_tf import quiet
from fisher_da_tf.cli import flags, process

if TYPE_CHECKING:
    from fisher_da_tf.commands.export import Exported

_LARGE_MEGABYTES = 50  # Just above a ResNet-18.


def define_flags(values: absl_flags.FlagValues) -> None:
    absl_flags.DEFINE_string("workdir", "", "The folder of a finished run.", values)
    absl_flags.DEFINE_string(
        "export_dir", "", "The folder to write to. WORKDIR/export by default.", values
    )
    absl_flags.DEFINE_enum(
        "format",
        "saved_model",
        ["saved_model", "litert", "onnx"],
        "For TensorFlow Serving, for phones and other devices, or for ONNX Runtime.",
        values,
    )
    absl_flags.DEFINE_enum(
        "quantize",
        "none",
        ["none", "int8"],
        "int8 makes a LiteRT or ONNX file a quarter of the size.",
        values,
    )
    absl_flags.DEFINE_string(
        "input",
        "",
        "Examples on which the export is compared with the trained model, and int8 is "
        "calibrated. The run's target by default.",
        values,
    )
    flags.define_extensions(values)


def run(values: absl_flags.FlagValues) -> None:
    workdir = flags.required(values, "workdir")
    process.start_tensorflow(gpus=False)
    from fisher_da_tf.commands.export import export

    with quiet.without_native_notices():
        exported = export(
            workdir,
            values.export_dir,
            values.format,
            values.quantize,
            values.input,
            **flags.import_extensions(values),
        )
    print("\n".join(describe(exported, values.format, values.quantize)))


def describe(exported: "Exported", format: str, quantize: str) -> list[str]:
    """Returns the lines that say what was exported, and how a large model gets smaller."""
    example = "image" if exported.takes_images else "example"
    lines = [
        f"Exported to {exported.path}, and checked against the trained model.",
        f"Size: {exported.megabytes:.4g} MB.",
        f"Latency: {exported.milliseconds:.4g} ms for one {example} on this CPU.",
    ]
    if exported.compared:
        lines.append(
            f"Agreement with the run: {exported.agreement:.1%} of {exported.compared:,} examples "
            "get the same class."
        )
    if exported.takes_images and exported.megabytes > _LARGE_MEGABYTES:
        lines.append("For a smaller and faster model, train with --student=resnet18.")
        if quantize == "none":
            needed = " and --format=onnx or --format=litert" if format == "saved_model" else ""
            lines.append(f"For a quarter of the size, export with --quantize=int8{needed}.")
    return lines
