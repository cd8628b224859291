"""A plain verdict on a run."""

import dataclasses
from typing import Literal

from fisher_da_tf.assessment.comparison import Comparison, Effect
from fisher_da_tf.assessment.estimate import Estimate

Action = Literal["export", "check", "retrain"]
Advice = Literal["export", "check", "teach_more", "lower_rate", "mend_source", "allow_unknown"]

_GOOD_ENOUGH = 0.75  # A range that reaches lower leaves too much open to ship on.
_SUSPECT = 0.6  # Of a large unknown share. One such class that is found may hide another.
_HEADLINES: dict[Effect, str] = {
    "helped": "Adaptation seems to have helped.",
    "no_difference": "Adaptation made little difference.",
    "harmed": "Adaptation seems to have done harm.",
    "cannot_tell": "Without labels, we cannot tell whether adaptation helped.",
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
        "Add the missing classes to the source or, as here, let the model answer “unknown”.",
    ),
}


@dataclasses.dataclass(frozen=True, kw_only=True)
class Verdict:
    """What to make of a run. The terminal, the report and `results.json` all show this.

    Attributes:
        outcome: What adaptation did to the accuracy.
        headline: That in one sentence, unless something graver must be said first.
        reason: The evidence for it.
        estimate: The range in which the accuracy on the whole target probably lies.
        action: What to do next.
        advice: The same, in more detail.
        next_step: That in a sentence or two, which lead up to its command.
        warnings: Reasons for doubt, each a short paragraph.
        divergence: Why training stopped, if a loss ran away. The headline then says so.
    """

    outcome: Effect
    headline: str
    reason: str
    estimate: tuple[float, float]
    action: Action
    next_step: str
    advice: Advice = "check"
    warnings: list[str]
    divergence: str | None = None


@dataclasses.dataclass(frozen=True, kw_only=True)
class Findings:
    """What a verdict rests on.

    Attributes:
        comparison: Of the adapted with the source-only model, if there are both.
        adapted: Whether the settings made any use of the target.
        source_only_kept: Whether the source-only model replaced the adapted one.
        estimate: Of the run's model.
        unlearnable: Why the source's classes cannot be told apart, if they cannot.
        unhandled_share: The estimated share of unknown classes that the model cannot answer.
        large_share: The share above which that is hardly a false alarm.
        warnings: Other reasons for doubt.
        divergence: Why training stopped, if a loss ran away.
        is_taught: Whether the run had `teach` rows.
        unanswerable: Those of them that are of no class, if the model cannot say so.
        is_measured: Whether `check` rows gave the estimate and the comparison.
    """

    comparison: Comparison | None
    adapted: bool
    source_only_kept: bool
    estimate: Estimate
    unlearnable: str | None
    unhandled_share: float
    large_share: float
    warnings: list[str]
    divergence: str | None
    is_taught: bool = False
    unanswerable: int = 0
    is_measured: bool = False


def judge(findings: Findings) -> Verdict:
    """Puts the findings into words, the gravest first."""
    outcome, headline, reason = _outcome(findings)
    warnings = list(findings.warnings)
    share = findings.unhandled_share
    if count := findings.unanswerable:
        warnings.insert(
            0,
            f"You answered “none of these” for {count:,} of the teach rows. Without --unknown, "
            "this model gives each such example a class.",
        )
    elif share > findings.large_share:
        warnings.insert(
            0,
            f"About {share:.0%} of the target seems to belong to none of the source's classes, or "
            "to have changed beyond recognition. This model gives each of those examples a class.",
        )
    elif share > _SUSPECT * findings.large_share and not findings.is_measured:
        warnings.append(
            f"About {share:.0%} of the target may belong to none of the source's classes, or only "
            "look strange. If there are such classes, the range is too high."
        )
    advice = _advice(findings, outcome, warnings)
    return Verdict(
        outcome=outcome,
        headline=headline,
        reason=reason,
        estimate=(findings.estimate.low, findings.estimate.high),
        action=_NEXT_STEPS[advice][0],
        advice=advice,
        next_step=_NEXT_STEPS[advice][1],
        warnings=warnings,
        divergence=findings.divergence,
    )


def _outcome(findings: Findings) -> tuple[Effect, str, str]:
    if findings.divergence:
        kept = "the source-only model" if findings.source_only_kept else "only the last good model"
        headline = f"Training diverged, so this is {kept}."
        return "cannot_tell", headline, findings.divergence
    if findings.unlearnable:
        return (
            "cannot_tell",
            "The source cannot be learnt: do not use this model.",
            findings.unlearnable,
        )
    if not findings.adapted:
        headline = "These settings leave the target out, so this is a source-only model."
        return "cannot_tell", headline, "Nothing was adapted, so there is nothing to compare."
    headlines = _HEADLINES
    if findings.is_taught or findings.is_measured:
        headlines = headlines | {"cannot_tell": "We cannot tell whether adaptation helped."}
    if findings.comparison is None:
        reason = "The run has no source-only model to compare with."
        return "cannot_tell", headlines["cannot_tell"], reason
    outcome, reason = findings.comparison
    if not findings.source_only_kept:
        return (
            outcome,
            (_MEASURED_HEADLINES if findings.is_measured else headlines)[outcome],
            reason,
        )
    if outcome == "harmed":
        return (
            outcome,
            "Adaptation seems to have done harm, so the source-only model was kept.",
            reason,
        )
    if outcome == "helped" and findings.is_measured:
        headline = (
            "Your check rows show that adaptation helped, but they select nothing, and the "
            "validator kept the source-only model."
        )
        return outcome, headline, reason
    headline = "Adaptation did not win over the validator, so the source-only model was kept."
    return "cannot_tell" if outcome == "helped" else outcome, headline, reason


def _advice(findings: Findings, outcome: Effect, warnings: list[str]) -> Advice:
    if findings.divergence:
        return "lower_rate"
    if findings.unlearnable:
        return "mend_source"
    if findings.unanswerable or findings.unhandled_share > findings.large_share:
        return "allow_unknown"
    if findings.estimate.low == findings.estimate.high:  # Every example has its label.
        return "export"
    is_poor = findings.estimate.low < _GOOD_ENOUGH
    is_poor |= outcome == "harmed" and not findings.source_only_kept
    if findings.is_measured:  # Doubts about the estimate are then settled.
        return "teach_more" if is_poor else "export"
    return "check" if is_poor or warnings or outcome == "cannot_tell" else "export"
