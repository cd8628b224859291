"""Whether adaptation helped, judged from the predictions of two models."""

from typing import Literal, NamedTuple

import numpy as np
from scipy import stats

from fisher_da_tf.adaptation.ensemble import Ensemble
from fisher_da_tf.adaptation.feature_space import FeatureSpace
from fisher_da_tf.adaptation.guided.guidance import Guidance
from fisher_da_tf.adaptation.meta_model import apply
from fisher_da_tf.assessment.checks import Checks, PairedCounts

SMALL_CHANGE = 0.03  # Models that differ in fewer predictions cannot differ by more in accuracy.
_LUCK = 0.05  # A lead among labelled rows counts if luck gives it less often than this.


Effect = Literal["helped", "no_difference", "harmed", "cannot_tell"]


class Comparison(NamedTuple):
    """What adaptation did to the accuracy, and the evidence in words.

    Attributes:
        is_wanted: Whether the adapted model is the better bet, however slightly.
    """

    outcome: Effect
    reason: str
    is_wanted: bool = True


def compare(ensemble: Ensemble, adapted: np.ndarray, source_only: np.ndarray) -> Comparison:
    """Compares two models by their classes [N], with no label but those of the teach rows."""
    space = ensemble.spaces[-1]
    unlabelled = _compare_unlabelled(space, adapted, source_only)
    if space.guidance is None:
        return unlabelled
    return _compare_taught(space, space.guidance, adapted, source_only, unlabelled)


def is_clearly_better(ensemble: Ensemble, after: np.ndarray, before: np.ndarray) -> bool:
    """Whether the meta-model expects a gain from new classes [N], even at its margin's low end."""
    return _compare_unlabelled(ensemble.spaces[-1], after, before).outcome == "helped"


def compare_checked(checks: Checks, adapted: np.ndarray, source_only: np.ndarray) -> Comparison:
    """Compares two models' classes [N] by a sign test. Skipped check rows count against a lead."""
    changed = np.mean(adapted != source_only)
    counts = checks.compare(adapted, source_only)
    wins, losses, _ = counts
    reason = (
        f"{_changed(changed)}. Among the {len(checks.rows):,} check rows, it made {wins:,} wrong "
        f"predictions right, and {losses:,} right ones wrong."
    )
    return Comparison(sign_test(counts, changed), reason)


def sign_test(counts: PairedCounts, changed: float) -> Effect:
    """Says what a change of that share of the answers did. Undecided rows count against a lead."""
    wins, losses, undecided = counts
    if leads(wins, losses + undecided):
        return "helped"
    if leads(losses, wins + undecided):
        return "harmed"
    return "no_difference" if changed <= SMALL_CHANGE else "cannot_tell"


def _compare_unlabelled(
    space: FeatureSpace, adapted: np.ndarray, source_only: np.ndarray
) -> Comparison:
    """Compares by the gain that the meta-model expects, and by how far that has been off."""
    adapted = adapted[space.known_rows]
    source_only = source_only[space.known_rows]
    consensus = space.consensus
    if not consensus.is_learnable:
        return Comparison("cannot_tell", "The source's own classes cannot be told apart.", False)
    changed = np.mean(adapted != source_only)
    said = _changed(changed)
    if not changed:
        return Comparison("no_difference", f"{said}.")

    meta_model = space.method.meta_model
    signals = consensus.gain_signals(consensus.calibrated(meta_model.right), adapted, source_only)
    gain = float(apply(meta_model.gain, signals))
    low, high = meta_model.gain_margin.around(gain, consensus.task_signals)
    if changed <= SMALL_CHANGE:
        return Comparison("no_difference", f"{said}.", gain > 0)
    if low > 0:
        reason = f"{said}. Other classifiers and the target's own clusters back the changes."
        return Comparison("helped", reason)
    if high < 0:
        return Comparison("harmed", f"{said}, and other classifiers prefer the old ones.", False)
    return Comparison("cannot_tell", f"{said}, with too little evidence either way.", gain > 0)


def _compare_taught(
    space: FeatureSpace,
    guidance: Guidance,
    adapted: np.ndarray,
    source_only: np.ndarray,
    unlabelled: Comparison,
) -> Comparison:
    """Compares by the teach rows, given the comparison without them.

    The adapted model has seen their labels. So it gets credit only for the ones that its
    pseudo-labeller gets right when they are withheld, and for none if it had no pseudo-labeller.
    """
    adapted = adapted[space.known_rows]
    source_only = source_only[space.known_rows]
    changed = np.mean(adapted != source_only)
    said = _changed(changed)
    if changed <= SMALL_CHANGE:
        return Comparison("no_difference", f"{said}.")
    rows = np.flatnonzero(space.known_target.labels >= 0)
    labels = space.known_target.labels[rows]
    right_before = source_only[rows] == labels
    right_after = adapted[rows] == labels
    if leads(np.sum(right_before & ~right_after), np.sum(right_after & ~right_before)):
        return Comparison("harmed", f"{said}, and your teach rows prefer the old ones.", False)

    wins = 0
    losses = 0
    if space.method.guesses:
        right_after &= guidance.held_out == labels
        wins = np.sum(right_after & ~right_before)
        losses = np.sum(right_before & ~right_after)
    if leads(wins, losses):
        return Comparison("helped", f"{said}, and cross-validation on your teach rows backs that.")
    if unlabelled.outcome == "helped" and wins >= losses:
        return unlabelled
    return Comparison("cannot_tell", f"{said}, with too little evidence either way.")


def _changed(share: float) -> str:
    return f"Adaptation changed {share:.0%} of the predictions"


def leads(wins: int, losses: int) -> bool:
    """Whether one model is right alone so much more often than another that it is hardly luck."""
    return bool(stats.binom.cdf(losses, wins + losses, 0.5) < _LUCK)
