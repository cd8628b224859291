"""Each target row's chance of belonging to no source class, and the share of such rows.

Nothing here splits the target in two. The signs are added up as log-odds on a fixed scale, so a
target without unknown classes can come out as one. The weights are a logistic model's, fitted to
about a hundred open and closed tasks and then rounded.
"""

import dataclasses

import numpy as np
from scipy import linalg, special
from sklearn.preprocessing import normalize

from fisher_da_tf.adaptation.geometry import on_one_thread
from fisher_da_tf.adaptation.graph import links
from fisher_da_tf.adaptation.unknown.signals import Signals, measure
from fisher_da_tf.adaptation.unknown.space import Space, embed, smooth

UNKNOWN_ABOVE = 0.43  # Under a half, since the other answer can be the wrong class as well.

_SIGN_WEIGHTS = np.array([0.8, 3.0, 1.8, 0.4, 1.6])  # In the order of `Signals.rows`.
_SIGN_BIAS = -2.4
_LIKENESS_WEIGHT = 7.0
_RIDGE_PER_ROW = 0.01  # Leaves only the directions in which many rows vary.
_LIKENESS_REACH = (0.7, 4)
# The prior log-odds rise with the mean doubt and with the share that the source leaves uncovered.
_DOUBT_WEIGHT = 3.0
_UNCOVERED_WEIGHT = 2.0
_PRIOR_BIAS = -0.2
_DOUBT_LIMITS = (0.03, 0.6)  # The prior must never outweigh a row's own evidence altogether.

_COMPANY = 10
_SOURCE_DENSITY = (0.4, 0.8)  # Among that many neighbours, of what it would be without a shift.

_SURE = 0.82  # Hard rows of known classes seldom get this probability.
_SURE_SHARE = 0.03  # With this share of sure rows, unknown classes are as likely as not.
_USABLE_MATCH = (0.1, 0.25)  # Below these cosines even known rows hardly resemble their class.


@dataclasses.dataclass(frozen=True, eq=False)
class Unknowns:
    """What the vectors say of unknown classes in the target."""

    if_expected: np.ndarray  # [N], each row's probability if the user expects unknown classes.
    presence: float  # The chance that there are any, if the user has said nothing.

    @property
    def probabilities(self) -> np.ndarray:
        """Each row's probability [N] if the user has said nothing."""
        return self.presence * self.if_expected

    @property
    def called_unknown(self) -> np.ndarray:
        """Which rows [N] `--unknown` leaves out. Never all, so that there is something to adapt."""
        return (self.if_expected > UNKNOWN_ABOVE) & (self.if_expected > self.if_expected.min())


@on_one_thread
def find_unknowns(source: np.ndarray, source_labels: np.ndarray, target: np.ndarray) -> Unknowns:
    """Judges the target's rows together, without their labels.

    Args:
        source: A backbone's vectors, or a table's standardised columns [Ns, D].
        source_labels: [Ns].
        target: [N, D].
    """
    space = embed(source, source_labels, target)
    signals = measure(space)
    odds = signals.rows @ _SIGN_WEIGHTS + _SIGN_BIAS
    odds += _LIKENESS_WEIGHT * _likeness_to_doubted(space, special.expit(odds))
    probabilities = special.expit(odds + _prior(signals, special.expit(odds).mean()))
    probabilities *= _beyond_source(space)
    sure = (probabilities > _SURE).mean()
    usable = np.interp(signals.clear_match, _USABLE_MATCH, (0, 1))
    return Unknowns(probabilities, float(usable * sure / (sure + _SURE_SHARE)))


def _likeness_to_doubted(space: Space, doubt: np.ndarray) -> np.ndarray:
    """Predicts each row's doubt, less the mean, by a ridge regression on all the other rows.

    Unknown classes have directions of their own, so their doubt carries over. Scattered hard rows
    of known classes have none, and theirs does not.
    """
    rows = normalize(space.target - space.target.mean(axis=0))
    doubt = doubt - doubt.mean()
    ridge = max(_RIDGE_PER_ROW * len(rows), 1) * np.eye(rows.shape[1])
    solved = linalg.solve(rows.T @ rows + ridge, rows.T, assume_a="pos").T
    leverage = (solved * rows).sum(axis=1)
    left_out = (solved @ (rows.T @ doubt) - leverage * doubt) / (1 - leverage)
    return smooth(space.neighbours, left_out, _LIKENESS_REACH)


def _beyond_source(space: Space) -> np.ndarray:
    """Returns 0 for a row where the source is about as dense as the target, and 1 where it is not.

    The signs compare target rows with each other, so without a shift they would doubt the rows
    between two classes, although the source is there too.
    """
    sizes = len(space.source), len(space.target)
    near = links(None, np.concatenate([space.source, space.target]), _COMPANY)
    # Only mutual links count: a tight source lies near everything, without being among it.
    mutual = (near * near.T)[sizes[0] :]
    counts = (mutual[:, : sizes[0]].sum(axis=1), mutual.sum(axis=1))
    with_source, with_any = (smooth(space.neighbours, count) for count in counts)
    sources = with_source / np.maximum(with_any, 1e-6)
    # Against its share of all rows. Of a tiny source, one neighbour is no evidence.
    density = sources / max(sizes[0] / sum(sizes), 0.1)
    return np.interp(density, _SOURCE_DENSITY, (1, 0))


def _prior(signals: Signals, mean_doubt: float) -> float:
    doubt = special.logit(np.clip(mean_doubt, *_DOUBT_LIMITS))
    return _DOUBT_WEIGHT * doubt + _UNCOVERED_WEIGHT * signals.uncovered + _PRIOR_BIAS
