"""Tells unknown from known with one example alone, as an export must.

The gate is a small regression that imitates the odds that were found with the whole target in
view. It also turns away whatever is far from everything known, which the target need not show.
"""

import dataclasses

import numpy as np
from scipy import special
from sklearn import linear_model
from sklearn.preprocessing import normalize

from fisher_da_tf.adaptation.clusters import clusters
from fisher_da_tf.adaptation.geometry import (
    lift_of,
    membership,
    on_one_thread,
    on_sphere,
    principal_axes,
)

_TARGET_PROTOTYPES = 256
_SOURCE_PROTOTYPES = 128
_ROWS_A_PROTOTYPE = 4  # With fewer, a prototype remembers rows instead of describing them.
_CLUSTER_DIMENSIONS = 128  # Finds much the same clusters as all columns, faster.
_SOURCE_ROWS = 1500  # The source only has to stay known, which a sample ensures.
_CENTRING = 0.99  # Short of 1, so that a row at the very centre keeps a direction.
_SURE = 6.0  # Log-odds beyond this are all the same answer, and not worth imitating.
_FOCUS = 20.0  # A prototype that is one typical gap further than the nearest weighs e ** -_FOCUS.
_RIDGE = 0.1  # Light, because the odds are already smooth over neighbours.
_FAMILIAR = 0.99  # The share of new known examples that must count as near a known prototype.
_MARGIN = 1.05  # Puts the edge just beyond them, in case many rows are the same.
_STEEPNESS = 20.0  # In log-odds, from the edge to a typical known example.


@dataclasses.dataclass(frozen=True, eq=False)
class Gate:
    """The weights of an `UnknownGate`."""

    lift: float  # A constant column, which keeps a vector's length in its direction.
    centre: np.ndarray  # [D + 1]
    prototypes: np.ndarray  # [M, D + 1], unit rows
    focus: float  # How much more a nearer prototype counts.
    weights: np.ndarray  # [D + 1]
    prototype_weights: np.ndarray  # [M]
    bias: float
    known: np.ndarray  # [M], 1 for a prototype of known examples, else 0
    edge: float  # Below this cosine to the nearest known prototype, an example is unknown.
    steepness: float  # Of the log-odds at that edge.


@on_one_thread
def fit_gate(source: np.ndarray, target: np.ndarray, unknown: np.ndarray) -> Gate:
    """Distils the target's probabilities into a gate.

    Args:
        source: Pooled vectors [Ns, D] from the network that is exported.
        target: Its vectors [N, D].
        unknown: [N], from `Unknowns.if_expected`.
    """
    lift = lift_of(source)
    source = source[np.random.default_rng(0).permutation(len(source))[:_SOURCE_ROWS]]
    source = on_sphere(source, lift)
    target = on_sphere(target, lift)
    centre = _CENTRING * (source.mean(axis=0) + target.mean(axis=0)) / 2
    rows = normalize(np.concatenate([source, target]) - centre)
    odds = np.clip(special.logit(np.r_[np.zeros(len(source)), unknown]), -_SURE, _SURE)
    first = _prototype_ids(rows[: len(source)], _SOURCE_PROTOTYPES)
    groups = np.r_[first, first.max() + 1 + _prototype_ids(rows[len(source) :], _TARGET_PROTOTYPES)]
    members = membership(groups, groups.max() + 1)
    sums = members.T @ rows
    prototypes = normalize(sums)
    known = members.T @ odds < 0
    cosines = rows @ prototypes.T

    # The cosines that a new example would have: its own prototype is made without it.
    fresh = cosines.copy()
    fresh[np.arange(len(rows)), groups] = (rows * normalize(sums[groups] - rows)).sum(axis=1)
    nearest = fresh[odds < 0][:, known].max(axis=1)
    furthest, typical = np.quantile(nearest, [1 - _FAMILIAR, 0.5])
    focus = _FOCUS / max(1 - typical, 1e-3)
    spread = _MARGIN * max(typical - furthest, 1e-3)

    features = np.c_[rows, special.softmax(focus * cosines, axis=1)].astype("float32")
    model = linear_model.Ridge(_RIDGE).fit(features, odds)
    weights, prototype_weights = np.split(model.coef_.astype("float32"), [rows.shape[1]])
    return Gate(
        lift=lift,
        centre=centre,
        prototypes=prototypes,
        focus=float(focus),
        weights=weights,
        prototype_weights=prototype_weights,
        bias=float(model.intercept_),
        known=known.astype("float32"),
        edge=float(typical - spread),
        steepness=float(_STEEPNESS / spread),
    )


def _prototype_ids(rows: np.ndarray, most: int) -> np.ndarray:
    count = min(most, -(-len(rows) // _ROWS_A_PROTOTYPE))
    return clusters(rows @ principal_axes(rows - rows.mean(axis=0), _CLUSTER_DIMENSIONS), count)
