"""What the report says first, and what it tells the user to do next.

That is the verdict, unless the target has labels of its own. The verdict never sees those, so here
they overrule it. They change nothing but the page and the terminal.
"""

from typing import NamedTuple

import numpy as np

from fisher_da_tf.assessment.bar import Bar
from fisher_da_tf.assessment.comparison import Effect
from fisher_da_tf.assessment.truth import HARM, Measured
from fisher_da_tf.assessment.verdict import GOOD_ENOUGH
from fisher_da_tf.report.formats import counted
from fisher_da_tf.report.summary import RunSummary

FEW_OTHERS = 0.05  # A smaller share of other classes is not worth training again for.
LOW_RECALL = 0.5
FEWEST_EXAMPLES = 10  # A class with fewer can have a low recall by chance.
NAMES_LISTED = 3

# By the key of its command in `RunSummary.commands`: a tone, a status, and the step in words.
_STEPS = {
    "export": (
        "clear",
        "Ready to export",
        "If the measured accuracy is good enough for you, export the model.",
    ),
    "check": (
        "wait",
        "Check it first",
        "The labels that the target has do not settle it. Label some more examples, which both "
        "teaches the model and measures it.",
    ),
    "source_only": (
        "stop",
        "Use the source-only model",
        "The run does not keep the source-only model for export. This trains it again in a new "
        "folder. Export that run.",
    ),
    "keep_adapted": (
        "wait",
        "Use the adapted model",
        "This trains again in a new folder, and keeps the adapted model. Export that run.",
    ),
    "allow_unknown": (
        "stop",
        "Train again first",
        "The target has classes that the source lacks. Add them to the source, or run this to let "
        "the model answer “unknown”.",
    ),
    "learn_target": (
        "stop",
        "Not accurate enough",
        "Let the model learn from the target's labels: this adds them to the source. They then no "
        "longer test it, so judge that model on new examples.",
    ),
}


class Conclusion(NamedTuple):
    """The words of the first screen.

    Attributes:
        is_measured: Whether they come from the target's own labels, and not from the verdict.
        outcome: What adaptation did to the accuracy.
        headline: That in one sentence.
        reason: The evidence for it.
        action: The key of the next command in `RunSummary.commands`.
        tone: `clear`, `wait` or `stop`.
        status: The answer to "Can I ship it?".
        next_step: A sentence or two, which lead up to the command.
        warning: What the target's labels show that the accuracy hides, if anything.
        bar: How the model stands to the user's own bar, if there is one.
    """

    is_measured: bool
    outcome: Effect
    headline: str
    reason: str
    action: str
    tone: str
    status: str
    next_step: str
    warning: str = ""
    bar: Bar | None = None


def conclude(summary: RunSummary) -> Conclusion:
    """Returns what the best evidence says: the target's labels, or else the verdict."""
    verdict = summary.verdict
    is_broken = verdict.divergence or verdict.advice == "mend_source"
    answered_checks = summary.labels.check - summary.labels.check_skipped if summary.labels else 0
    if summary.measured and not is_broken and summary.labelled_count >= answered_checks:
        return _by_labels(summary, summary.measured)
    tone, status = _status(summary)
    return Conclusion(
        is_measured=False,
        outcome=verdict.outcome,
        headline=verdict.headline,
        reason=verdict.reason,
        action=verdict.action,
        tone=tone,
        status=status,
        next_step=verdict.next_step,
        bar=verdict.bar,
    )


def _status(summary: RunSummary) -> tuple[str, str]:
    verdict = summary.verdict
    if verdict.divergence:
        return "stop", "Training diverged"
    if verdict.action == "retrain":
        return "stop", "Train again first"
    if summary.measured_warning:
        return "stop", "The labels show a problem"
    if verdict.bar and verdict.bar.is_met is False:
        return "stop", "Not accurate enough"
    if verdict.action == "check":
        return "wait", "Check it first"
    if len(verdict.warnings) > 1:
        return "wait", "Read the warnings first"
    if verdict.warnings:
        return "wait", "Read the warning first"
    return "clear", "Ready to export"


def _by_labels(summary: RunSummary, measured: Measured) -> Conclusion:
    outcome, headline = _outcome(summary, measured)
    action = _action(summary, measured, outcome)
    reason = _reason(summary, measured)
    tone, status, next_step = _STEPS[action]
    warning = _missed_classes(summary, measured) if action == "export" else ""
    if warning:
        tone = "wait"
        status = "Read the warning first"
    bar = summary.verdict.bar
    if bar and summary.has_enough_labels:
        bar = Bar(bar.min_accuracy, is_met=measured.selected.of_all >= bar.min_accuracy)
    return Conclusion(
        True, outcome, headline, reason, action, tone, status, next_step, warning, bar
    )


def _missed_classes(summary: RunSummary, measured: Measured) -> str:
    score = measured.selected
    is_missed = (score.by_class < LOW_RECALL) & (score.counts >= FEWEST_EXAMPLES)
    missed = [label for label in score.worst_first if is_missed[label]]
    if not missed:
        return ""
    found = []
    for label in missed[:NAMES_LISTED]:
        name = summary.class_name(label)
        found.append(f"{score.right[label]:,} of {score.counts[label]:,} of “{name}”")
    classes = counted(len(missed), "class", "classes")
    return f"The model misses most examples of {classes}. It finds {', '.join(found)}."


def _outcome(summary: RunSummary, measured: Measured) -> tuple[Effect, str]:
    accuracy = measured.selected.of_all
    if not summary.has_enough_labels:
        labels = counted(summary.labelled_count, "label")
        return "cannot_tell", f"The target has only {labels}, by which {accuracy:.0%} are right."

    if measured.source_only:
        gain = accuracy - measured.source_only.of_all
        figures = f"{accuracy:.1%} are right, and {measured.source_only.of_all:.1%} without it"
    elif summary.rejected_accuracy is not None:
        gain = summary.rejected_accuracy - accuracy
        figures = f"{summary.rejected_accuracy:.1%} are right with it, and {accuracy:.1%} without"
    else:
        return "cannot_tell", f"The target's labels show that {accuracy:.1%} are right."

    if gain > HARM:
        return "helped", f"The target's labels show that adaptation helped: {figures}."
    if gain < -HARM:
        return "harmed", f"The target's labels show that adaptation did harm: {figures}."
    return "no_difference", f"By the target's labels, adaptation made little difference: {figures}."


def _reason(summary: RunSummary, measured: Measured) -> str:
    sentences = []
    if summary.source_only_selected:
        sentences.append("This run's model is the source-only one.")
    if summary.source_only_predictions is not None:
        is_right = summary.is_right(summary.predictions)
        was_right = summary.is_right(summary.source_only_predictions)
        gained = counted(np.sum(is_right & ~was_right), "wrong prediction")
        lost = counted(np.sum(was_right & ~is_right), "right one")
        sentences.append(f"Adaptation made {gained} right, and {lost} wrong.")
    if measured.selected.of_all <= summary.majority_accuracy:
        sentences.append("The model does not beat always answering the commonest class.")
    if summary.labelled_count < len(summary.predictions):
        sentences.append("The examples without a label may be harder than those with one.")
    sentences.append("The target's own labels played no part in training or in choosing the model.")
    return " ".join(sentences)


def _action(summary: RunSummary, measured: Measured, outcome: Effect) -> str:
    score = measured.selected
    if not summary.has_enough_labels:
        return "check"
    if outcome == "harmed" and not summary.source_only_selected:
        return "source_only"
    if outcome == "helped" and summary.source_only_selected:
        return "keep_adapted"
    if score.others > FEW_OTHERS * summary.labelled_count and not summary.unknown_name:
        return "allow_unknown"
    is_perfect = score.of_all == 1
    bar = summary.verdict.bar.min_accuracy if summary.verdict.bar else GOOD_ENOUGH
    if is_perfect or (score.of_all >= bar and score.of_all > summary.majority_accuracy):
        return "export"
    # A source needs a class for every example.
    return "learn_target" if score.counts.sum() == len(summary.predictions) else "check"
