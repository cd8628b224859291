"""Chooses a few examples for you to label, which teach the model and measure it."""

from typing import TYPE_CHECKING

from absl import flags as absl_flags

from fisher_da_tf.cli import flags, monitor, predict, process
from fisher_da_tf.errors import UserError
from fisher_da_tf.runs import parsers
from fisher_da_tf.runs.shell import CHECK_COUNT, TEACH_COUNT

if TYPE_CHECKING:
    from fisher_da_tf.commands.steps.asking import Questions

_OF_A_BATCH = ("export_dir", "label_column", "ignore_columns", "skip_unreadable", "min_accuracy")


def define_flags(values: absl_flags.FlagValues) -> None:
    def define_text(name: str, help_text: str) -> None:
        absl_flags.DEFINE_string(name, "", help_text, values)

    def define_count(name: str, default: int | None, help_text: str) -> None:
        absl_flags.DEFINE_integer(name, default, help_text, flag_values=values)

    predict.define_model_and_input(values, for_training=True)
    values["input"].help = "A new batch to draw check rows from, in the place of the run's target."
    values["export_dir"].help = "With --input, an export in the place of --workdir."
    define_count("count", TEACH_COUNT, "How many teach rows to choose. The model learns from them.")
    define_count("check", CHECK_COUNT, "How many check rows to draw. They measure the accuracy.")
    define_count("suspects", None, "In their place, how many suspect source labels to review.")
    define_text("output", "The CSV to write, with its page beside it. WORKDIR/ask.csv by default.")
    define_text("target_labels", "Earlier answers to keep. By default those that the run used.")
    define_text("new_classes", "A comma list of classes in those answers that the run lacks.")
    define_text("min_accuracy", "With --input, your bar for the `monitor` command that follows.")


def run(values: absl_flags.FlagValues) -> None:
    if values.suspects is not None:
        questions = _about_suspects(values)
        asked = f"{questions.teach:,} source examples"
    elif values.input:
        questions = _about_a_batch(values)
        asked = f"{questions.check:,} examples to check with"
    else:
        questions = _about_the_target(values)
        asked = f"{questions.teach:,} examples to teach with and {questions.check:,} to check with"
    kept = f" It keeps {questions.kept:,} earlier rows." if questions.kept else ""
    print(f"{questions.table} asks about {asked}.{kept}")
    print(f"Answer in {questions.page}, and move the file that it saves to {questions.table}.")
    verb = "measure" if values.input else "train"
    print(f"Or fill in the label column in a spreadsheet. Then {verb} with the answers:")
    print(f"  {questions.next_command}")


def _about_the_target(values: absl_flags.FlagValues) -> "Questions":
    _refuse(values, _OF_A_BATCH, "needs --input")
    workdir = flags.required(values, "workdir")
    process.start_tensorflow()
    from fisher_da_tf.commands.label import label

    return label(
        workdir,
        values.output,
        count=values.count,
        check=values.check,
        target_labels=values.target_labels,
        new_classes=parsers.names(values.new_classes),
        **flags.import_extensions(values),
    )


def _about_a_batch(values: absl_flags.FlagValues) -> "Questions":
    _refuse(
        values, ("count", "new_classes"), "is for a run's own target, so first train on --input"
    )
    min_accuracy = monitor.min_accuracy(values)
    classifier = predict.load_classifier(values)
    from fisher_da_tf.commands.label_batch import label_batch

    return label_batch(
        classifier,
        values.input,
        predict.reading(values),
        values.output,
        flags=predict.given_flags(values),
        check=values.check,
        target_labels=values.target_labels,
        min_accuracy=min_accuracy,
    )


def _about_suspects(values: absl_flags.FlagValues) -> "Questions":
    others = ("input", "count", "check", "target_labels", "new_classes", *_OF_A_BATCH)
    _refuse(values, others, "does not go with --suspects")
    workdir = flags.required(values, "workdir")
    process.start_tensorflow()
    from fisher_da_tf.commands.label_suspects import label_suspects

    code = flags.import_extensions(values)
    return label_suspects(workdir, values.suspects, values.output, **code)


def _refuse(values: absl_flags.FlagValues, names: tuple[str, ...], why: str) -> None:
    for name in names:
        if values[name].present and values[name].value:
            raise UserError(f"--{name} {why}.")
