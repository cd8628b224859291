"""Trains a classifier for unlabelled data (the target) from similar labelled data (the source)."""

from absl import flags as absl_flags

from fisher_da_tf.cli import flags, process
from fisher_da_tf.cli.summary import summarize
from fisher_da_tf.errors import UserError
from fisher_da_tf.runs.request import Request


def define_flags(values: absl_flags.FlagValues) -> None:
    flags.define_settings(values)
    flags.define_extensions(values, for_training=True)


def run(values: absl_flags.FlagValues) -> None:
    settings = flags.given_settings(values)
    # Mistakes in the settings are found before TensorFlow takes seconds to load.
    config = Request.of(values.config, settings).config
    process.start_tensorflow()
    from fisher_da_tf.commands.train import train

    try:
        results = train(values.config, **flags.import_extensions(values), **settings)
    except UserError as error:
        # A run that diverged still has the results of its best checkpoint.
        partial_results = getattr(error, "results", None)
        if partial_results:
            print(f"\n{summarize(partial_results)}")
        raise
    if results:  # Of several workers, only the first has results.
        print(f"\n{summarize(results)}")
        print(f"The model, predictions and report.html are in {config.workdir}")
