"""Chooses a few target examples for you to label, which teach the model and measure it."""

from absl import flags as absl_flags

from fisher_da_tf.cli import flags, process
from fisher_da_tf.runs import parsers
from fisher_da_tf.runs.shell import CHECK_COUNT, TEACH_COUNT


def define_flags(values: absl_flags.FlagValues) -> None:
    def define_text(name: str, help_text: str) -> None:
        absl_flags.DEFINE_string(name, "", help_text, values)

    def define_count(name: str, default: int, help_text: str) -> None:
        absl_flags.DEFINE_integer(name, default, help_text, flag_values=values)

    define_text("workdir", "The folder of a finished run.")
    define_count("count", TEACH_COUNT, "How many teach rows to choose. The model learns from them.")
    define_count("check", CHECK_COUNT, "How many check rows to draw. They measure the accuracy.")
    define_text("output", "The CSV to write, with its page beside it. WORKDIR/ask.csv by default.")
    define_text("target_labels", "Earlier answers to keep. By default those that the run used.")
    define_text("new_classes", "A comma list of classes in those answers that the run lacks.")
    flags.define_extensions(values, for_training=True)


def run(values: absl_flags.FlagValues) -> None:
    workdir = flags.required(values, "workdir")
    process.start_tensorflow()
    from fisher_da_tf.commands.label import label

    questions = label(
        workdir,
        values.output,
        count=values.count,
        check=values.check,
        target_labels=values.target_labels,
        new_classes=parsers.names(values.new_classes),
        **flags.import_extensions(values),
    )
    summary = (
        f"{questions.table} asks about {questions.teach:,} examples to teach with and "
        f"{questions.check:,} to check with."
    )
    if questions.kept:
        summary += f" It keeps {questions.kept:,} earlier rows."
    print(summary)
    print(f"Answer in {questions.page}, and move the file that it saves to {questions.table}.")
    print("Or fill in the label column in a spreadsheet. Then train with the answers:")
    print(f"  {questions.next_command}")
