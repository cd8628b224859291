"""Judges a run's model or an export on a new batch: has it drifted, and what does that cost?"""

from pathlib import Path

from absl import flags as absl_flags

from fisher_da_tf.cli import flags, predict
from fisher_da_tf.cli.summary import summarize_batch
from fisher_da_tf.runs.config_files import load_config


def define_flags(values: absl_flags.FlagValues) -> None:
    predict.define_model_and_input(values)
    help_texts = {
        "output": "The folder for monitor.html and monitor.json.",
        "target_labels": "Answers about the batch, from `label --input`, to measure with.",
        "min_accuracy": "The accuracy that you need. The exit status is 1 unless it is met.",
    }
    for name, help_text in help_texts.items():
        absl_flags.DEFINE_string(name, "", help_text, values)


def run(values: absl_flags.FlagValues) -> int:
    spec = flags.required(values, "input")
    output = flags.required(values, "output")
    bar = min_accuracy(values)
    # Imported here, so that `--help` stays quick.
    from fisher_da_tf.commands.outputs import check_monitor_outputs

    page, _ = check_monitor_outputs(Path(output).expanduser())  # Before the wait for the model.
    classifier = predict.load_classifier(values)
    from fisher_da_tf.commands.monitor import monitor

    summary = monitor(
        classifier,
        spec,
        predict.reading(values),
        output,
        flags=predict.given_flags(values),
        target_labels=values.target_labels,
        min_accuracy=bar,
    )
    print(summarize_batch(summary.as_dict(), summary.about_shares, page))
    return 0 if summary.verdict.passes else 1


def min_accuracy(values: absl_flags.FlagValues) -> float | None:
    """Returns the bar, as `train` reads it."""
    given = {"min_accuracy": values.min_accuracy or None}
    return load_config(flags.DEFAULT_CONFIG, given).min_accuracy
