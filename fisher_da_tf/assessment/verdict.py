"""`assess`: a plain verdict on a run.

The range comes from `estimate.py`, and the outcome from `comparison.py`. This file puts them into
words, and chooses the next step.
"""

import dataclasses
from collections.abc import Mapping
from typing import Literal, Protocol

import numpy as np

from fisher_da_tf.adaptation.ensemble import Ensemble
from fisher_da_tf.assessment.bar import Bar, judge_bar
from fisher_da_tf.assessment.by_class import ClassScore, score_classes
from fisher_da_tf.assessment.checks import Checks
from fisher_da_tf.assessment.comparison import Comparison, Effect, compare_checked
from fisher_da_tf.assessment.estimate import Estimate, estimate_accuracy, measure_accuracy
from fisher_da_tf.assessment.selection import Selection
from fisher_da_tf.assessment.student import Distillation
from fisher_da_tf.assessment.succession import Earlier, Succession, compare_runs
from fisher_da_tf.assessment.warnings import (
    suspicion_of_unknown,
    warnings_about,
    warnings_about_checks,
    warnings_about_majority,
    warnings_about_unknown,
)
from fisher_da_tf.examples import UNLABELLED
from fisher_da_tf.fitted import Predicted

Action = Literal["export", "check", "retrain"]
Advice = Literal["export", "check", "teach_more", "lower_rate", "mend_source", "allow_unknown"]

GOOD_ENOUGH = 0.75  # Unless the user has a bar. A range that reaches lower leaves too much open.
_HEADLINES: dict[Effect, str] = {
    "helped": "Adaptation seems to have helped.",
    "no_difference": "Adaptation made little difference.",
    "harmed": "Adaptation seems to have done harm.",
    "cannot_tell": "We cannot tell whether adaptation helped.",
}
_MEASURED_HEADLINES: dict[Effect, str] = {
    "helped": "Your check rows show that adaptation helped.",
    "no_difference": _HEADLINES["no_difference"],
    "harmed": "Your check rows show that adaptation did harm.",
    "cannot_tell": "Your check rows are too few to show whether adaptation helped.",
}
_NEXT_STEPS: dict[Advice, tuple[Action, str]] = {
    "export": ("export", "If the low end of the range is good enough for you, export the model."),
    "check": (
        "check",
        "Before you rely on it, label a few target examples. Ten minutes' work both teaches the "
        "model and measures it.",
    ),
    "teach_more": (
        "check",
        "If that is not good enough, label some more examples. Your answers so far are kept.",
    ),
    "lower_rate": ("retrain", "Train again at a lower learning rate."),
    "mend_source": (
        "retrain",
        "Check that the source's labels belong to their examples, or choose a stronger --backbone, "
        "and train again.",
    ),
    "allow_unknown": (
        "retrain",
        "Add the missing classes to the source, or run this to let the model answer “unknown”.",
    ),
}


class Labelled(Protocol):
    """What a verdict needs to know of the task. See `data.task.Task`."""

    @property
    def class_names(self) -> tuple[str, ...]: ...

    @property
    def source_counts(self) -> np.ndarray: ...

    @property
    def taught(self) -> np.ndarray: ...


@dataclasses.dataclass(frozen=True, kw_only=True)
class Verdict:
    """What to make of a run. The terminal, the report and `results.json` all show this.

    Attributes:
        outcome: What adaptation did to the accuracy.
        headline: That in one sentence, unless something graver must be said first.
        reason: The evidence for it.
        accuracy: The model's on the whole target: a range, and a best guess within it.
        source_only_accuracy: That of the source-only model, if it is another model.
        majority_accuracy: The best guess for a model that always gives the commonest class.
        by_class: Each class's recall and precision, if the classes are uneven.
        bar: How the accuracy stands to the user's own bar, if there is one.
        succession: How the model compares with an earlier run's, if it started from one.
        advice: What to do next.
        warnings: Reasons for doubt, each a short paragraph.
        divergence: Why training stopped, if a loss ran away. The headline then says so.
    """

    outcome: Effect
    headline: str
    reason: str
    accuracy: Estimate
    source_only_accuracy: Estimate | None = None
    majority_accuracy: float
    by_class: Mapping[str, ClassScore] = dataclasses.field(default_factory=dict)
    bar: Bar | None = None
    succession: Succession | None = None
    advice: Advice
    warnings: list[str]
    divergence: str | None = None

    @property
    def estimate(self) -> tuple[float, float]:
        """The range in which the accuracy probably lies."""
        return self.accuracy.low, self.accuracy.high

    @property
    def action(self) -> Action:
        """The kind of command that `advice` calls for."""
        return _NEXT_STEPS[self.advice][0]

    @property
    def next_step(self) -> str:
        """`advice` in a sentence or two, which lead up to its command."""
        return _NEXT_STEPS[self.advice][1]

    def as_dict(self) -> dict[str, object]:
        """Returns the verdict as `results.json` has it."""
        names = "outcome headline reason estimate majority_accuracy action next_step advice"
        return {
            "bar": self.bar and self.bar.as_dict(),
            **{name: getattr(self, name) for name in (*names.split(), "warnings", "divergence")},
            "by_class": {name: score._asdict() for name, score in self.by_class.items()},
        }


def assess(
    predicted: Predicted,
    selection: Selection,
    task: Labelled,
    checks: Checks | None = None,
    distillation: Distillation | None = None,
    min_accuracy: float | None = None,
    earlier: Earlier | None = None,
) -> Verdict:
    """Judges a run's finished model.

    Args:
        predicted: Its predictions for the target.
        selection: The stages that it was chosen from, and the evidence on the target's classes.
        task: The classes, and the labels of the teach rows.
        checks: The check rows. With any answer among them, the verdict is a measurement.
        distillation: How the model compares with the selected one, if it is a student of that.
        min_accuracy: The user's own bar, in the place of ours.
        earlier: The answers of the run that this one started from.
    """
    ensemble = selection.ensemble
    source_only = selection.source_only
    answered = checks if checks is not None and not checks.skipped.all() else None

    def accuracy_of(classes: np.ndarray, likeliest: np.ndarray) -> Estimate:
        if answered:
            return measure_accuracy(answered, classes, predicted.confidences, task.taught)
        return estimate_accuracy(ensemble, classes, likeliest, task.taught)

    accuracy = accuracy_of(predicted.classes, predicted.fitted.classes)
    commonest = np.full_like(predicted.classes, np.bincount(predicted.fitted.classes).argmax())
    majority_accuracy = accuracy_of(commonest, commonest).expected
    source_only_accuracy = None
    comparison = selection.comparison
    if source_only:
        # Both models say "unknown" on the same rows, so what differs is adaptation's doing.
        before = predicted.with_classes_of(source_only)
        after = predicted.with_classes_of(selection.adapted)
        if not (selection.keeps_source_only or distillation):
            source_only_accuracy = accuracy_of(before, source_only.classes)
        if answered:
            comparison = compare_checked(answered, after, before)

    succession = None
    if earlier:
        likeliest = np.where(earlier.classes < 0, predicted.fitted.classes, earlier.classes)
        earlier_accuracy = accuracy_of(earlier.classes, likeliest)
        succession = compare_runs(earlier, earlier_accuracy, predicted.classes, answered)
    is_worse = succession is not None and succession.outcome == "worse"

    divergence = selection.adapted.divergence or predicted.fitted.divergence
    outcome, headline, reason = _outcome(selection, comparison, divergence, task, bool(answered))
    labels = np.append(task.taught, checks.labels if checks else [])
    about_unknown = warnings_about_unknown(ensemble, labels)
    about_majority = warnings_about_majority(accuracy.expected, majority_accuracy)
    warnings = [
        *(about_unknown or suspicion_of_unknown(ensemble, labels)),
        *about_majority,
        *warnings_about(predicted.classes, task.source_counts, task.class_names),
        *_warnings_about_source(ensemble),
        *(distillation.warnings if distillation else []),
        *(warnings_about_checks(checks) if checks else []),
        *(["Your check rows prefer the earlier run's model. Keep it for now."] if is_worse else []),
    ]

    bar = None
    if min_accuracy:
        unlabelled = len(task.taught) - int(np.sum(labels != UNLABELLED))
        checked = int(np.sum(~answered.skipped)) if answered else 0
        bar = judge_bar(min_accuracy, accuracy, checked, unlabelled)
    by_class = score_classes(predicted.classes, ensemble, answered, task.source_counts)

    advice: Advice
    is_poor = accuracy.low < (min_accuracy or GOOD_ENOUGH) or accuracy.expected < majority_accuracy
    if is_worse or (outcome == "harmed" and not selection.keeps_source_only):
        is_poor = True
    if divergence:
        advice = "lower_rate"
    elif ensemble.has_nothing_to_learn:
        advice = "mend_source"
    elif about_unknown:
        advice = "allow_unknown"
    elif accuracy.low == accuracy.high and not is_poor:  # Every example has its label.
        advice = "export"
    elif answered:  # Doubts about the estimate are settled.
        advice = "teach_more" if is_poor else "export"
    elif is_poor or warnings or outcome == "cannot_tell":
        advice = "check"
    else:
        advice = "export"
    return Verdict(
        outcome=outcome,
        headline=headline,
        reason=reason,
        accuracy=accuracy,
        source_only_accuracy=source_only_accuracy,
        majority_accuracy=majority_accuracy,
        by_class=dict(zip(task.class_names, by_class, strict=False)),
        bar=bar,
        succession=succession,
        advice=advice,
        warnings=warnings,
        divergence=divergence,
    )


def _outcome(
    selection: Selection,
    comparison: Comparison | None,
    divergence: str | None,
    task: Labelled,
    is_measured: bool,
) -> tuple[Effect, str, str]:
    """Returns the outcome, the headline and the reason. The gravest finding comes first."""
    if divergence:
        kept = "only the last good model"
        if selection.keeps_source_only:
            kept = "the source-only model"
        return "cannot_tell", f"Training diverged, so this is {kept}.", divergence
    if selection.ensemble.has_nothing_to_learn:
        headline = "The source cannot be learnt: do not use this model."
        return "cannot_tell", headline, _source_accuracy(selection.ensemble)
    if not selection.adapted.uses_target:
        headline = "These settings leave the target out, so this is a source-only model."
        return "cannot_tell", headline, "Nothing was adapted, so there is nothing to compare."

    if comparison is None:
        comparison = Comparison("cannot_tell", "The run has no source-only model to compare with.")
        headlines = _HEADLINES
    else:
        headlines = _MEASURED_HEADLINES if is_measured else _HEADLINES
    outcome, reason, _ = comparison
    if not selection.keeps_source_only:
        has_labels = is_measured or (task.taught != UNLABELLED).any()
        if outcome == "cannot_tell" and not has_labels:
            return outcome, "Without labels, we cannot tell whether adaptation helped.", reason
        return outcome, headlines[outcome], reason

    if outcome == "harmed":
        headline = "Adaptation seems to have done harm, so the source-only model was kept."
    elif outcome == "helped" and is_measured:
        headline = (
            "Your check rows show that adaptation helped, but they select nothing, and the "
            "source-only model was kept."
        )
    elif outcome == "no_difference":
        headline = "Adaptation made little difference, so the source-only model was kept."
    else:
        headline = "Nothing speaks clearly for adaptation, so the source-only model was kept."
        if outcome == "helped":
            outcome = "cannot_tell"
    return outcome, headline, reason


def _warnings_about_source(ensemble: Ensemble) -> list[str]:
    if ensemble.source_is_learnable or ensemble.has_nothing_to_learn:
        return []
    return [f"The source cannot be learnt, so only your labels teach. {_source_accuracy(ensemble)}"]


def _source_accuracy(ensemble: Ensemble) -> str:
    held_out = ensemble.spaces[0].consensus.votes.held_out
    assert held_out is not None
    return (
        f"A classifier gets {held_out.balanced:.0%} of held-out source examples right, where "
        f"chance gets {held_out.chance:.0%}."
    )
