"""Chooses a few target examples for you to label, which teach the model and measure it."""

from absl import flags as absl_flags

from fisher_da_tf.cli import flags, process
from fisher_da_tf.runs import parsers
from fisher_da_tf.runs.shell import CHECK_COUNT, TEACH_COUNT


def define_flags(values: absl_flags.FlagValues) -> None:
    absl_flags.DEFINE_string("workdir", "", "The folder of a finished run.", values)
    for name, default, help_text in (
        ("count", TEACH_COUNT, "How many examples to choose for teaching."),
        ("check", CHECK_COUNT, "How many to draw at random, for measuring."),
    ):
        absl_flags.DEFINE_integer(name, default, help_text, flag_values=values)
    for name, help_text in {
        "output": "The CSV to write, with its page beside it. WORKDIR/ask.csv by default.",
        "target_labels": "Earlier answers to keep. By default those that the run trained with.",
        "new_classes": "Classes among those answers that the run lacks, with commas between.",
    }.items():
        absl_flags.DEFINE_string(name, "", help_text, values)
    flags.define_extensions(values, for_training=True)


def run(values: absl_flags.FlagValues) -> None:
    workdir = flags.required(values, "workdir")
    process.start_tensorflow()
    from fisher_da_tf.commands.label import label

    asked = label(
        *(workdir, values.output),
        count=values.count,
        check=values.check,
        target_labels=values.target_labels,
        new_classes=parsers.names(values.new_classes),
        **flags.import_extensions(values),
    )
    kept = f" It keeps {asked.kept:,} earlier rows." if asked.kept else ""
    print(
        f"{asked.table} asks about {asked.teach:,} examples to teach with and {asked.check:,} to "
        f"check with.{kept}",
        f"Open {asked.page} in a browser, and put the file that it saves in that one's place.",
        "Or fill in the label column in a spreadsheet. Then:",
        f"  {asked.next_command}",
        sep="\n",
    )
