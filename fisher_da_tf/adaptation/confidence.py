"""The probability that a prediction is right, from the committee's evidence and no target label."""

import numpy as np
from scipy import special

from fisher_da_tf.adaptation.committee.consensus import Consensus
from fisher_da_tf.adaptation.geometry import as_shares

# A logistic regression on `signals`, fitted to the tasks that `docs/results.md` names.
_WEIGHTS = (0.42, 0.24, 0.41, 0.41, -0.7, -0.56)
_OUTLINED_WEIGHTS = (0.5, 0.0, 0.9, 0.25, 0.0, -0.56)  # Such labels already allow for ambiguity.
_SURE = 0.98  # Beyond this, a share or a probability is no further evidence.
_FLATTENING = 0.7  # When the committee is wrong, its second choice is less sure than it thinks.


def signals(consensus: Consensus) -> np.ndarray:
    """Returns [N, 6]: three signals of each row, two of the whole task, and a constant."""
    answers = consensus.labels.argmax(axis=1)
    columns = (
        _log_odds(consensus.labels.max(axis=1)),
        _log_odds(consensus.backing),
        consensus.support,
        _log_odds(np.mean((consensus.votes == answers).all(axis=0))),
        consensus.ambiguity,
        1.0,
    )
    return np.stack(np.broadcast_arrays(*columns), axis=1)


def calibrate(consensus: Consensus) -> np.ndarray:
    """Returns [N, K]: the probability that each class is the right answer for each row."""
    if not consensus.learnable:
        return as_shares(np.ones_like(consensus.labels) * consensus.known)
    shifted = under_shift(consensus)
    return shifted + np.float32(consensus.label_shift_alone) * (consensus.unshifted - shifted)


def under_shift(consensus: Consensus) -> np.ndarray:
    """Returns the same if the shift is real, so that the source cannot calibrate them."""
    labels = consensus.labels
    chance = 1 / consensus.known.sum()
    best = np.arange(len(labels)), labels.argmax(axis=1)
    weights = _OUTLINED_WEIGHTS if consensus.is_outlined else _WEIGHTS
    right = special.expit(signals(consensus) @ weights)
    if not consensus.has_teacher:  # The committee is no worse than chance, but a teacher can be.
        right = np.maximum(right, chance)
    others = (labels + (1e-3 * chance * consensus.known).astype("float32")) ** _FLATTENING
    others[best] = 0
    probabilities = as_shares(others) * (1 - right[:, None]).astype("float32")
    probabilities[best] = right
    return probabilities


def _log_odds(share: np.ndarray | float) -> np.ndarray:
    return special.logit(np.clip(share, 1 - _SURE, _SURE))
