"""The summaries that `train` and `monitor` print."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, TypeAlias

from fisher_da_tf.cli.console import styled

_Results: TypeAlias = Mapping[str, Any]

_OUTCOME_COLOURS = {"helped": "green", "harmed": "red"}
_BAR_COLOURS = {True: "green", False: "red", None: "yellow"}
_CLASSES_SHOWN = 5
_COLUMNS_SHOWN = 3


def summarize(results: _Results) -> str:
    """Returns the selected model, the verdict, any measured accuracy and the next step, as text.

    Args:
        results: A run's results, as `results.json` holds them.
    """
    by_verdict = {**results["verdict"], "next_command": results["next_command"]}
    advice = results.get("measured_advice", by_verdict)
    lines = [
        *_resumption(results),
        *_selected_model(results),
        *_bar(advice["bar"]),
        *_verdict(results),
        *_true_accuracies(results),
        f"Next: {advice['next_step']}",
        f"  {advice['next_command']}",
    ]
    return "\n".join(lines)


def summarize_batch(results: _Results, about_shares: str, page: Path) -> str:
    """Does the same for a batch, from what `monitor.json` holds."""
    headline = styled(results["headline"], "red" if results["drifted"] else "green")
    basis = "Measured" if results["is_measured"] else "Estimated"
    now, before = ("{:.0%} to {:.0%}".format(*results[x]) for x in ("estimate", "estimate_before"))
    lines = [
        *_bar(results["bar"]),
        f"{headline} {results['reason']}",
        styled(f"{basis} accuracy: {now}.") + f" On the run's target it was {before}.",
        f"Always answering the commonest class would get about {results['majority_accuracy']:.0%}.",
        *_by_class(results["by_class"], is_measured=True, file="monitor.json"),
        about_shares,
        *(
            f"The column {column['name']!r} went from {column['before']} to {column['now']}."
            for column in results["moved_columns"][:_COLUMNS_SHOWN]
        ),
        *map(_warning, results["warnings"]),
        f"{page} shows what moved.",
        f"Next: {results['next_step']}",
        f"  {results['next_command']}",
    ]
    return "\n".join(lines)


def _resumption(results: _Results) -> Iterator[str]:
    step = results["resumed_from_step"]
    if not step:
        return
    if step < results["steps"]:
        yield f"The run's folder held step {step}, and training resumed from there."
    else:
        yield f"The run's folder held step {step}, and training had no more steps to take."


def _selected_model(results: _Results) -> Iterator[str]:
    model = "source-only" if results["source_only_selected"] else "adapted"
    label_count = results.get("labels", {}).get("teach", 0)
    if label_count == 0:
        labels = "without target labels"
    elif label_count == 1:
        labels = "with 1 target label"
    else:
        labels = f"with {label_count:,} target labels"
    yield f"Selected the {model} model at step {results['selected_step']}, {labels}."

    if results.get("source_weights"):
        weights = [f"{name} {weight:.0%}" for name, weight in results["source_weights"].items()]
        yield f"Weights of the sources: {' | '.join(weights)}"

    if "refined_kept" in results:
        fate = "kept" if results["refined_kept"] else "dropped"
        yield f"The fine-tuned network (--refine) was {fate}."

    distillation = results.get("student")
    if distillation:
        small = distillation["student"]["megabytes"]
        large = distillation["teacher"]["megabytes"]
        yield (
            f"The saved model is the student: {small:g} MB in place of {large:g} MB. The two agree "
            f"on {distillation['agreement']:.0%} of {distillation['held_out']:,} held-out examples."
        )


def _bar(bar: _Results | None) -> Iterator[str]:
    if bar:
        yield styled(bar["sentence"], _BAR_COLOURS[bar["is_met"]])


def _verdict(results: _Results) -> Iterator[str]:
    verdict = results["verdict"]
    headline = styled(verdict["headline"], _OUTCOME_COLOURS.get(verdict["outcome"]))
    yield f"{headline} {verdict['reason']}"

    low, high = verdict["estimate"]
    labels = results.get("labels")
    is_measured = bool(labels and labels["check"] > labels["check_skipped"])
    if labels and is_measured:
        yield styled(
            f"Measured target accuracy: {low:.0%} to {high:.0%} (a 90% interval). The model is "
            f"right on {labels['check_right']:,} of {labels['check']:,} check rows."
        )
    else:
        yield styled(f"Estimated target accuracy: {low:.0%} to {high:.0%}.")
    majority = verdict["majority_accuracy"]
    yield f"Always answering the commonest class would get about {majority:.0%}."
    yield from _by_class(verdict["by_class"], is_measured)
    if "earlier_run" in results:
        yield results["earlier_run"]["reason"]
    if "acceptance" in results:
        yield results["acceptance"]["sentence"]

    for warning in verdict["warnings"]:
        yield _warning(warning)


def _by_class(scores: _Results, is_measured: bool, file: str = "results.json") -> Iterator[str]:
    """Yields the recall and precision of the classes that the model finds least often."""
    names = [name for name in scores if scores[name]["recall"] is not None]
    if names:
        basis = "On the check rows" if is_measured else "By our estimate"
        yield f"The classes are uneven. {basis}:"
    for name in sorted(names, key=lambda name: scores[name]["recall"])[:_CLASSES_SHOWN]:
        score = scores[name]
        precision = score["precision"]
        given = "never predicted" if precision is None else f"precision {precision:.0%}"
        yield f"  {name} ({score['share']:.0%} of all): recall {score['recall']:.0%}, {given}"
    if len(names) > _CLASSES_SHOWN:
        yield f"  {file} has the other {len(names) - _CLASSES_SHOWN:,}."


def _true_accuracies(results: _Results) -> Iterator[str]:
    """Yields the figures that a run has only if its target came with labels."""
    titles = {
        "source_only_accuracy": "source only",
        "target_accuracy_last": "adapted (last step)" if results["adapted"] else "last step",
        "frozen_accuracy": "frozen backbone",
        "refined_accuracy": "fine-tuned",
        "teacher_accuracy": "before distillation",
        "target_accuracy": "selected",
    }
    accuracies = [f"{title} {results[key]:.1%}" for key, title in titles.items() if key in results]
    if accuracies:
        yield f"Target accuracy: {' | '.join(accuracies)}"

    if results.get("target_accuracy_all") != results.get("target_accuracy"):
        yield (
            "That leaves out examples of classes that the source lacks. "
            f"With them, the accuracy is {results['target_accuracy_all']:.1%}."
        )
    if results.get("target_accuracy_untaught") is not None:
        yield (
            "Without the examples whose labels it trained on, the accuracy is "
            f"{results['target_accuracy_untaught']:.1%}."
        )
    if results.get("measured_warning"):
        yield _warning(results["measured_warning"])


def _warning(text: str) -> str:
    return f"{styled('Warning:', 'yellow')} {text}"
