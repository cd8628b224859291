"""python -m benchmarks.curves RUN... --output=FILE.png

Plots the accuracy of finished runs against their steps. Their targets must have labels.
"""

import argparse
from collections.abc import Sequence
from pathlib import Path

from fisher_da_tf.commands.steps.tasks import read_inputs
from fisher_da_tf.fitted import History
from fisher_da_tf.named_arrays import Layout
from fisher_da_tf.report.figures import plot_curves
from fisher_da_tf.runs.folder import RunFolder


def curve(run: RunFolder) -> dict[float, float]:
    """Returns the accuracy in percent at each checkpoint of the adapted model."""
    truth = read_inputs(**run.read_config().data_settings()).truth
    arrays = run.checkpoints.load("adapted", Layout([], [], []))
    if truth is None or arrays is None:
        raise SystemExit(f"{run.path} has no checkpoint, or its target has no labels.")
    history = History.from_arrays(arrays)
    scores = map(truth.score, history.predictions)
    return {step: 100 * score.overall for step, score in zip(history.steps, scores, strict=True)}


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description="Plots accuracy against steps.")
    parser.add_argument("runs", nargs="+", type=Path)
    parser.add_argument("--output", type=Path, required=True)
    flags = parser.parse_args(arguments)
    curves = {path.name: curve(RunFolder(path)) for path in flags.runs}
    plot_curves(flags.output, curves, "Step")
    for name, accuracies in curves.items():
        print(name, *(f"{accuracy:.1f}" for accuracy in accuracies.values()))


if __name__ == "__main__":
    main()
