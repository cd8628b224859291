"""Shows a few examples' likeliest classes, each with its nearest labelled examples."""

from absl import flags as absl_flags

from fisher_da_tf.cli import flags, predict, process


def define_flags(values: absl_flags.FlagValues) -> None:
    predict.define_model_and_input(values)
    del values.export_dir  # An export holds no labelled example.
    help_text = "The HTML page to write. It replaces only an earlier page of `explain`."
    absl_flags.DEFINE_string("output", "", help_text, values)


def run(values: absl_flags.FlagValues) -> None:
    workdir = flags.required(values, "workdir")
    spec = flags.required(values, "input")
    output = flags.required(values, "output")
    process.start_tensorflow()
    from fisher_da_tf.commands.explain import explain

    code = flags.import_extensions(values)
    count = explain(workdir, spec, predict.reading(values), output, **code)
    print(f"Wrote {count:,} explanation{'s' * (count != 1)} to {output}")
