"""Whether adaptation helped, judged from two models' answers and no label but the taught ones."""

from typing import Literal, NamedTuple

import numpy as np
from scipy import stats

from fisher_da_tf.adaptation.committee.consensus import Consensus
from fisher_da_tf.adaptation.confidence import calibrate
from fisher_da_tf.adaptation.graph import consistency
from fisher_da_tf.adaptation.guided.guidance import Guidance

SMALL_CHANGE = 0.03  # Models that differ in fewer answers cannot differ by more in accuracy.
_LEAST_EVIDENCE = 0.04  # In shares of all rows. Less was also seen in tasks that lost accuracy.
_STANDARD_ERRORS = 2.5  # Asked for on top, so that a small target cannot show it by luck.
_BLIND_CHANGES = 0.3  # Asked for on top, per answer changed far from the source in mixed clusters.
_MOST_BLIND_CHANGE = 0.3  # Changed answers times blindness. More may be classes that swapped.
_LEAST_BACKED = 0.01  # Tidier answers alone are no evidence: any smoothing gives them.
_LEAST_COHERENCE = 0.35  # Below this, tidier answers are as often worse as better.
_LUCK = 0.05  # A lead among labelled rows counts if luck gives it less often than this.
_COHERENCE_PER_GAP = 0.3  # The further apart the domains, the more the target must bear out.


Effect = Literal["helped", "no_difference", "harmed", "cannot_tell"]


class Comparison(NamedTuple):
    """What adaptation did to the accuracy, and the evidence in words."""

    outcome: Effect
    reason: str


def compare(teaching: Consensus, adapted: np.ndarray, source_only: np.ndarray) -> Comparison:
    """Compares two models by their answers [N].

    The adapted model was trained on the committee's labels, so agreeing with them proves nothing.
    The evidence is the changed answers that all three teachers that never refit to the target
    back, and half of the rise in agreement among neighbours.
    """
    if not teaching.learnable:
        return Comparison("cannot_tell", "The source's own classes cannot be told apart.")
    differ = adapted != source_only
    changed = differ.mean()
    said = f"Adaptation changed {changed:.0%} of the answers"
    if changed <= SMALL_CHANGE:
        return Comparison("no_difference", f"{said}.")
    chances, rows = calibrate(teaching), np.arange(len(adapted))
    expected_gain = np.mean(chances[rows, adapted] - chances[rows, source_only])
    luck = _STANDARD_ERRORS * np.sqrt(changed / len(adapted))
    if expected_gain < -SMALL_CHANGE - luck:
        return Comparison("harmed", f"{said}, and other classifiers prefer the old ones.")
    if teaching.coherence < _LEAST_COHERENCE:
        reason = f"{said}, but target examples that look alike do not seem to share a class."
        return Comparison("cannot_tell", reason)
    far = teaching.coherence < _COHERENCE_PER_GAP * np.log1p(teaching.gap)
    if far or changed * teaching.blindness > _MOST_BLIND_CHANGE:
        reason = f"{said}, but the domains are too far apart to tell the target's class shares."
        return Comparison("cannot_tell", reason)
    backed = np.mean(differ & (teaching.votes == adapted).all(axis=0))
    tidier = consistency(teaching.graph, adapted) - consistency(teaching.graph, source_only)
    risk = _BLIND_CHANGES * changed * (1 - teaching.coherence) * np.log1p(teaching.gap)
    enough = backed > _LEAST_BACKED and backed + tidier / 2 > _LEAST_EVIDENCE + luck + risk
    if enough and expected_gain > 0:
        reason = f"{said}. Other classifiers and the target's own clusters back the changes."
        return Comparison("helped", reason)
    return Comparison("cannot_tell", f"{said}, with too little evidence either way.")


def compare_taught(
    guidance: Guidance,
    taught: np.ndarray,
    adapted: np.ndarray,
    source_only: np.ndarray,
    unguided: Comparison,
) -> Comparison:
    """Does the same with the help of `taught` labels [N], given the verdict without them.

    The adapted model has seen those labels. So it gets credit only for the ones that its teacher
    gets right when they are withheld.
    """
    changed, rows = np.mean(adapted != source_only), np.flatnonzero(taught >= 0)
    said = f"Adaptation changed {changed:.0%} of the answers"
    if changed <= SMALL_CHANGE:
        return Comparison("no_difference", f"{said}.")
    theirs, ours = source_only[rows] == taught[rows], adapted[rows] == taught[rows]
    if leads(np.sum(theirs & ~ours), np.sum(ours & ~theirs)):
        return Comparison("harmed", f"{said}, and your teach rows prefer the old ones.")
    ours &= guidance.held_out == taught[rows]
    wins, losses = np.sum(ours & ~theirs), np.sum(theirs & ~ours)
    if leads(wins, losses):
        return Comparison("helped", f"{said}, and cross-validation on your teach rows backs that.")
    if unguided.outcome == "helped" and wins >= losses:
        return unguided
    return Comparison("cannot_tell", f"{said}, with too little evidence either way.")


def leads(wins: int, losses: int) -> bool:
    """Whether one model is right alone so much more often than another that it is hardly luck."""
    return bool(stats.binom.cdf(losses, wins + losses, 0.5) < _LUCK)
