"""The chance that an answer is right, from the committee's evidence and no target label."""

import numpy as np
from scipy import special

from fisher_da_tf.adaptation.committee.consensus import Consensus
from fisher_da_tf.adaptation.geometry import as_shares

# A logistic regression on `signals`, fitted to the tasks that `docs/results.md` names.
_WEIGHTS = (0.42, 0.24, 0.41, 0.41, -0.7, -0.56)
_OUTLINED_WEIGHTS = (0.5, 0.0, 0.9, 0.25, 0.0, -0.56)  # Such labels already allow for blindness.
_SURE = 0.98  # Beyond this, a share or a probability is no further evidence.
_FLATTENING = 0.7  # When the committee is wrong, its second choice is less sure than it thinks.


def signals(teaching: Consensus) -> np.ndarray:
    """Returns [N, 6]: three signals of each row, two of the whole task, and a constant."""
    answers = teaching.labels.argmax(axis=1)
    columns = (
        _log_odds(teaching.labels.max(axis=1)),
        _log_odds(teaching.backing),
        teaching.support,
        _log_odds(np.mean((teaching.votes == answers).all(axis=0))),
        teaching.blindness,
        1.0,
    )
    return np.stack(np.broadcast_arrays(*columns), axis=1)


def calibrate(teaching: Consensus) -> np.ndarray:
    """Returns [N, K]: the chance that each class is the right answer for each row."""
    if not teaching.learnable:
        return as_shares(np.ones_like(teaching.labels) * teaching.known)
    shifted = under_shift(teaching)
    return shifted + np.float32(teaching.sameness) * (teaching.unshifted - shifted)


def under_shift(teaching: Consensus) -> np.ndarray:
    """Returns the chances [N, K] if the shift is real, so that the source cannot calibrate them."""
    labels, chance = teaching.labels, 1 / teaching.known.sum()
    best = np.arange(len(labels)), labels.argmax(axis=1)
    weights = _OUTLINED_WEIGHTS if teaching.is_outlined else _WEIGHTS
    right = np.maximum(special.expit(signals(teaching) @ weights), chance)
    others = (labels + (1e-3 * chance * teaching.known).astype("float32")) ** _FLATTENING
    others[best] = 0
    chances = as_shares(others) * (1 - right[:, None]).astype("float32")
    chances[best] = right
    return chances


def _log_odds(share: np.ndarray | float) -> np.ndarray:
    return special.logit(np.clip(share, 1 - _SURE, _SURE))
