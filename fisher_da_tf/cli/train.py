"""Trains a classifier for an unlabelled target from a labelled source."""

from collections.abc import Iterator
from typing import Any

from absl import flags as absl_flags

from fisher_da_tf.cli import console, flags, process
from fisher_da_tf.errors import UserError
from fisher_da_tf.runs.request import Request

_COLOURS = {"helped": "green", "harmed": "red"}


def define_flags(values: absl_flags.FlagValues) -> None:
    flags.define_settings(values)
    flags.define_extensions(values, for_training=True)


def run(values: absl_flags.FlagValues) -> None:
    settings = flags.given_settings(values)
    config = Request.of(values.config, settings).config  # Before TensorFlow takes seconds to load.
    process.start_tensorflow()
    from fisher_da_tf.commands.train import train

    try:
        results = train(values.config, **flags.import_extensions(values), **settings)
    except UserError as error:
        if diverged := getattr(error, "results", None):
            print(_summary(diverged))
        raise
    if results:
        print(_summary(results))
        print(f"The model, predictions and report.html are in {config.workdir}")


def _summary(results: dict[str, Any]) -> str:
    verdict, (low, high) = results["verdict"], results["verdict"]["estimate"]
    model = "the source-only model" if results["source_only_selected"] else "the adapted model"
    labels = results.get("labels", {})
    count = labels.get("teach", 0)
    used = f"with {count:,} teach row{'s' * (count > 1)}" if count else "without target labels"
    accuracy = f"Estimated target accuracy: {low:.0%} to {high:.0%}."
    if labels and labels["check"] > labels["check_skipped"]:
        accuracy = (
            f"Measured target accuracy: {low:.0%} to {high:.0%}, a 90% interval from "
            f"{labels['check_right']:,} right of {labels['check']:,} check rows."
        )
    weights = [f"{name} {share:.0%}" for name, share in results.get("source_weights", {}).items()]
    headline = console.styled(verdict["headline"], _COLOURS.get(verdict["outcome"]))
    lines = [
        f"\nSelected {model} at step {results['selected_step']}, {used}.",
        *([f"Weights of the sources: {' | '.join(weights)}"] if weights else []),
        *_later_stages(results),
        f"{headline} {verdict['reason']}",
        console.styled(accuracy),
        *(f"{console.styled('Warning:', 'yellow')} {warning}" for warning in verdict["warnings"]),
    ]
    if step := results["resumed_from_step"]:
        more = "went on from there" if step < results["steps"] else "had no more steps to take"
        lines.insert(0, f"\nThe run's folder held step {step}, and training {more}.")
    columns = {
        "source only": "source_only_accuracy",
        "adapted (last step)" if results["adapted"] else "last step": "target_accuracy_last",
        **{name: f"{name}_accuracy" for name in ("frozen", "refined", "teacher")},
        "selected": "target_accuracy",
    }
    if found := [f"{name} {results[key]:.1%}" for name, key in columns.items() if key in results]:
        lines.append(f"Target accuracy: {' | '.join(found)}")
    if results.get("target_accuracy_all") != results.get("target_accuracy"):
        lines.append(
            "That leaves out examples of classes that the source lacks. "
            f"With them, {results['target_accuracy_all']:.1%} are right."
        )
    if (untaught := results.get("target_accuracy_untaught")) is not None:
        lines.append(f"Of all examples but the teach rows, {untaught:.1%} are right.")
    if warning := results.get("measured_warning"):
        lines.append(f"{console.styled('Warning:', 'yellow')} {warning}")
    return "\n".join([*lines, f"Next: {verdict['next_step']}", f"  {results['next_command']}"])


def _later_stages(results: dict[str, Any]) -> Iterator[str]:
    if "refined_kept" in results:
        yield f"The refined network was {'kept' if results['refined_kept'] else 'dropped'}."
    if likeness := results.get("student"):
        sizes = [likeness[role]["megabytes"] for role in ("student", "teacher")]
        yield (
            f"Its student takes its place, at {sizes[0]:g} MB against {sizes[1]:g}, and agrees "
            f"with it on {likeness['agreement']:.0%} of {likeness['held_out']:,} held-out examples."
        )
