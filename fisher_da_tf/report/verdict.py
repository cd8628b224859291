"""A plain verdict on a run, reached without target labels."""

import dataclasses
import math

import numpy as np
from scipy import stats

from fisher_da_tf.report.summary import RunSummary

# The thresholds are rules of thumb.
SMALLEST_GAIN = 0.01  # Estimated accuracies closer than this are a tie.
COLLAPSED_SPREAD = 0.4  # Classes in effective use beyond the first, relative to the source.
ABSENT_SHARE = 0.1  # A class's share of the target, relative to its share of the source.
FEWEST_EXPECTED = 5  # A class expected fewer times than this can be missing by chance.
LOWEST_SKILL = 0.5  # Estimated accuracy, on a scale from chance (0) to perfect (1).
MOST_CHANGED = 0.4  # The share of predictions that adaptation changed.
FEWEST_ROWS = 50  # A smaller target says little about accuracy or class shares.
NAMES_LISTED = 5


@dataclasses.dataclass(frozen=True)
class Verdict:
    """What to make of a run.

    Args:
        headline: One sentence on whether adaptation seems to have helped.
        estimate: The range in which target accuracy probably lies, as fractions.
        warnings: Reasons for doubt, each a short paragraph.
    """

    headline: str
    estimate: tuple[float, float]
    warnings: list[str]


def judge(summary: RunSummary) -> Verdict:
    """Judges a run. Never reads `summary.measured`."""
    if not (math.isfinite(summary.estimated_accuracy) and np.isfinite(summary.confidences).all()):
        advice = "The model's outputs are not finite. Train again with a lower learning rate."
        return Verdict("Training diverged: do not use this model.", (0.0, 1.0), [advice])
    collapse = _collapse(summary)
    warnings = [collapse, _absent_classes(summary), _large_shift(summary), _small_target(summary)]
    return Verdict(
        # A collapsed model is confident, so its estimated gain is no evidence.
        headline="Check this model before use: it predicts few of the classes."
        if collapse
        else _headline(summary),
        estimate=_range(summary.estimated_accuracy, summary.estimate_margin),
        warnings=[warning for warning in warnings if warning],
    )


def source_only_estimate(summary: RunSummary) -> tuple[float, float] | None:
    """The range of accuracy without adaptation, unless it is unknown or is the verdict's own."""
    accuracy = summary.source_only_estimated_accuracy
    if accuracy is None or math.isnan(accuracy) or summary.source_only_selected:
        return None
    return _range(accuracy, summary.estimate_margin)


def _range(accuracy: float, margin: float) -> tuple[float, float]:
    low, high = np.clip([accuracy - margin, accuracy + margin], 0.0, 1.0)
    return float(low), float(high)


def _headline(summary: RunSummary) -> str:
    if not summary.adapted:
        return "These settings leave the target out, so this is a source-only model."
    if summary.source_only_selected:
        return "Adaptation does not seem to have helped, so the source-only model was kept."
    baseline = summary.source_only_estimated_accuracy
    if baseline is None or math.isnan(baseline):
        return "There is no source-only model to tell whether adaptation helped."
    gain = summary.estimated_accuracy - baseline
    if abs(gain) < SMALLEST_GAIN:
        return "Adaptation seems to have made little difference."
    if gain < 0:
        return "Adaptation may have done harm."
    if gain < summary.estimate_margin:
        return "Adaptation may have helped a little."
    return "Adaptation seems to have helped."


def _collapse(summary: RunSummary) -> str | None:
    rows, shares = len(summary.predictions), summary.predicted_shares
    expected = min(_effective_classes(summary.source_shares), rows)
    if rows < FEWEST_ROWS or _effective_classes(shares) - 1 >= COLLAPSED_SPREAD * (expected - 1):
        return None
    order = np.argsort(-shares, kind="stable")
    largest = order[: np.searchsorted(shares[order].cumsum(), 0.8) + 1]
    return (
        f"{shares[largest].sum():.0%} of the predictions fall in {len(largest):,} of the "
        f"{len(shares):,} classes: {_names(summary, largest)}. Unless the target really is that "
        "uneven, the model has collapsed and the accuracy estimate is too high."
    )


def _absent_classes(summary: RunSummary) -> str | None:
    # One more of each class, since the source sample may have missed some.
    counts = np.bincount(summary.source_labels, minlength=len(summary.class_names)) + 1
    expected = counts / counts.sum()
    absent = np.flatnonzero(
        (summary.class_shares < ABSENT_SHARE * expected)
        & (expected * len(summary.predictions) >= FEWEST_EXPECTED)
    )
    if not len(absent):
        return None
    subject = "1 class seems" if len(absent) == 1 else f"{len(absent):,} classes seem"
    return (
        f"{subject} absent from the target: {_names(summary, absent)}. Adaptation can push "
        "examples into classes that are not there. Remove from the source any class that you "
        "know the target lacks, and train again."
    )


def _large_shift(summary: RunSummary) -> str | None:
    chance = 1 / len(summary.class_names)
    changed = len(summary.changed_rows) / len(summary.predictions)
    if summary.estimated_accuracy < chance + LOWEST_SKILL * (1 - chance):
        sign = f"estimated accuracy is only about {summary.estimated_accuracy:.0%}"
    elif changed > MOST_CHANGED:
        sign = f"adaptation changed {changed:.0%} of the predictions"
    else:
        return None
    return (
        f"The shift between the domains may be too large: {sign}. The estimate is least reliable "
        "here. Label some target examples to check it, or try a stronger backbone."
    )


def _small_target(summary: RunSummary) -> str | None:
    if len(summary.predictions) >= FEWEST_ROWS:
        return None
    return f"The target has fewer than {FEWEST_ROWS} examples, too few for a reliable estimate."


def _effective_classes(shares: np.ndarray) -> float:
    """The number of equally common classes that would have the same entropy."""
    return math.exp(stats.entropy(shares))


def _names(summary: RunSummary, classes: np.ndarray) -> str:
    listed = ", ".join(summary.class_names[index] for index in classes[:NAMES_LISTED])
    rest = len(classes) - NAMES_LISTED
    return f"{listed} and {rest:,} more" if rest > 0 else listed
