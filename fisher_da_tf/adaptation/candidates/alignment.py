"""Moving the target onto the source, column by column. This assumes equal class shares."""

import numpy as np
from scipy import stats

from fisher_da_tf.adaptation.problem import Problem

_LEAST_VARIANCE = 0.02  # Of the mean column's, so that a nearly constant one is not blown up.


def standardised(problem: Problem) -> np.ndarray:
    """Returns the target with the source's means and variances, as in AdaBN (Li et al., 2017)."""
    wanted = problem.source.var(axis=0)
    found = problem.target.var(axis=0)
    if problem.is_wide:  # No principal component has a scale of its own.
        wanted = wanted.mean()
        found = found.mean()
    least = _LEAST_VARIANCE / problem.source.shape[1]
    centred = problem.target - problem.target.mean(axis=0)
    return centred * np.sqrt((wanted + least) / (found + least))


def quantile_mapped(problem: Problem) -> np.ndarray:
    """Returns the target with each value replaced by the source's of the same rank."""
    ranks = (stats.rankdata(problem.target, axis=0) - 0.5) / len(problem.target)
    places = (ranks * len(problem.source)).astype(int)
    return np.take_along_axis(np.sort(problem.source, axis=0), places, axis=0)
