"""Whether adaptation helped, judged from the predictions of two models."""

from typing import Literal, NamedTuple

import numpy as np
from scipy import stats

from fisher_da_tf.adaptation.committee.consensus import Consensus
from fisher_da_tf.adaptation.confidence import calibrate
from fisher_da_tf.adaptation.ensemble import Ensemble
from fisher_da_tf.adaptation.feature_space import FeatureSpace
from fisher_da_tf.adaptation.graph import consistency
from fisher_da_tf.adaptation.guided.guidance import Guidance
from fisher_da_tf.assessment.checks import Checks

SMALL_CHANGE = 0.03  # Models that differ in fewer predictions cannot differ by more in accuracy.
_LEAST_EVIDENCE = 0.04  # In shares of all rows. Less was also seen in tasks that lost accuracy.
_STANDARD_ERRORS = 2.5  # Asked for on top, so that a small target cannot show it by luck.
_AMBIGUOUS_CHANGES = 0.3  # Asked for on top, per change far from the source in mixed clusters.
_MOST_AMBIGUOUS_CHANGE = 0.3  # Changes times ambiguity. More may be classes that swapped.
_LEAST_BACKED = 0.01  # Tidier predictions alone are no evidence: any smoothing gives them.
_LEAST_AGREEMENT = 0.35  # Among neighbours. Below it, tidier ones are as often worse as better.
_LUCK = 0.05  # A lead among labelled rows counts if luck gives it less often than this.
_AGREEMENT_PER_GAP = 0.3  # The further apart the domains, the more the target must bear out.


Effect = Literal["helped", "no_difference", "harmed", "cannot_tell"]


class Comparison(NamedTuple):
    """What adaptation did to the accuracy, and the evidence in words."""

    outcome: Effect
    reason: str


def compare(ensemble: Ensemble, adapted: np.ndarray, source_only: np.ndarray) -> Comparison:
    """Compares two models by their classes [N], with no label but those of the teach rows."""
    space = ensemble.spaces[-1]
    adapted = adapted[space.known_rows]
    source_only = source_only[space.known_rows]
    unlabelled = _compare_unlabelled(space.consensus, adapted, source_only)
    if space.guidance is None:
        return unlabelled
    return _compare_taught(space, space.guidance, adapted, source_only, unlabelled)


def compare_checked(checks: Checks, adapted: np.ndarray, source_only: np.ndarray) -> Comparison:
    """Compares two models' classes [N] by a sign test. Skipped check rows count against a lead."""
    changed = np.mean(adapted != source_only)
    wins, losses, undecided = checks.compare(adapted, source_only)
    reason = (
        f"{_changed(changed)}. Among the {len(checks.rows):,} check rows, it made {wins:,} wrong "
        f"predictions right, and {losses:,} right ones wrong."
    )
    if leads(wins, losses + undecided):
        return Comparison("helped", reason)
    if leads(losses, wins + undecided):
        return Comparison("harmed", reason)
    return Comparison("no_difference" if changed <= SMALL_CHANGE else "cannot_tell", reason)


def _compare_unlabelled(
    consensus: Consensus, adapted: np.ndarray, source_only: np.ndarray
) -> Comparison:
    """Compares without any label.

    The adapted model was trained on the pseudo-labels, so agreeing with them proves nothing. The
    evidence is the changed predictions that all three voters back, which never refit to the target,
    and half of the rise in agreement among neighbours.
    """
    if not consensus.learnable:
        return Comparison("cannot_tell", "The source's own classes cannot be told apart.")
    differ = adapted != source_only
    changed = differ.mean()
    said = _changed(changed)
    if changed <= SMALL_CHANGE:
        return Comparison("no_difference", f"{said}.")

    probabilities = calibrate(consensus)
    rows = np.arange(len(adapted))
    expected_gain = np.mean(probabilities[rows, adapted] - probabilities[rows, source_only])
    luck = _STANDARD_ERRORS * np.sqrt(changed / len(adapted))
    if expected_gain < -SMALL_CHANGE - luck:
        return Comparison("harmed", f"{said}, and other classifiers prefer the old ones.")

    agreement = consensus.neighbour_agreement
    if agreement < _LEAST_AGREEMENT:
        reason = f"{said}, but target examples that look alike do not seem to share a class."
        return Comparison("cannot_tell", reason)
    is_far = agreement < _AGREEMENT_PER_GAP * np.log1p(consensus.gap)
    if is_far or changed * consensus.ambiguity > _MOST_AMBIGUOUS_CHANGE:
        reason = f"{said}, but the domains are too far apart to tell the target's class shares."
        return Comparison("cannot_tell", reason)

    backed = np.mean(differ & (consensus.votes == adapted).all(axis=0))
    tidier = consistency(consensus.graph, adapted) - consistency(consensus.graph, source_only)
    risk = _AMBIGUOUS_CHANGES * changed * (1 - agreement) * np.log1p(consensus.gap)
    is_enough = backed > _LEAST_BACKED and backed + tidier / 2 > _LEAST_EVIDENCE + luck + risk
    if is_enough and expected_gain > 0:
        reason = f"{said}. Other classifiers and the target's own clusters back the changes."
        return Comparison("helped", reason)
    return Comparison("cannot_tell", f"{said}, with too little evidence either way.")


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
    changed = np.mean(adapted != source_only)
    said = _changed(changed)
    if changed <= SMALL_CHANGE:
        return Comparison("no_difference", f"{said}.")
    rows = np.flatnonzero(space.known_target.labels >= 0)
    labels = space.known_target.labels[rows]
    right_before = source_only[rows] == labels
    right_after = adapted[rows] == labels
    if leads(np.sum(right_before & ~right_after), np.sum(right_after & ~right_before)):
        return Comparison("harmed", f"{said}, and your teach rows prefer the old ones.")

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
