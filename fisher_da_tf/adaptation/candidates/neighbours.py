"""Mutual nearest neighbours between the domains (Haghverdi et al., 2018)."""

from typing import NamedTuple

import numpy as np

from fisher_da_tf.adaptation.geometry import as_shares, lift_of, membership, on_sphere
from fisher_da_tf.adaptation.graph import links, spread
from fisher_da_tf.adaptation.problem import Problem

_MATCHES = 10  # The nearest rows of the other domain that a row looks at.
_ALIGNMENTS = 3
_ONE_SIDED = 0.1  # The weight of a match that is not mutual.
_REACH = (0.9, 20)  # The neighbours' part in a spread label, and the steps that it takes.


class Matches(NamedTuple):
    """What the matched rows say."""

    labels: np.ndarray  # [N, K], their classes, spread over the target's neighbours
    shift: np.ndarray  # [d], from the source's matched rows to the target's


def match(problem: Problem, target: np.ndarray) -> Matches:
    """Pairs rows of the source and of `target` [N, d] that are among each other's nearest.

    The domains are aligned on those pairs alone, so a class that one of them lacks does not count.
    It fails where the shift reorders neighbours.
    """
    source = problem.source
    lift = lift_of(source @ problem.whiten)
    source_centre = source.mean(axis=0)
    target_centre = target.mean(axis=0)
    for _ in range(_ALIGNMENTS):
        ours = on_sphere((source - source_centre) @ problem.whiten, lift)
        theirs = on_sphere((target - target_centre) @ problem.whiten, lift)
        found = links(theirs, ours, _MATCHES)
        mutual = found * links(ours, theirs, _MATCHES).T
        source_centre = as_shares(mutual.sum(axis=0) + 1e-6) @ source
        target_centre = as_shares(mutual.sum(axis=1) + 1e-6) @ target
    ballots = membership(problem.labels, problem.num_classes) * problem.counts**-0.5
    votes = spread(problem.graph, ((mutual + _ONE_SIDED * found) @ ballots).toarray(), *_REACH)
    labels = as_shares((as_shares(votes) + 0.01 / problem.num_classes) ** 2)
    return Matches(labels, target_centre - source_centre)
