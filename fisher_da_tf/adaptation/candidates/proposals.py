"""The candidates, under the names that the meta-model knows them by."""

import numpy as np

from fisher_da_tf.adaptation.candidates import alignment, gaussian, source_only
from fisher_da_tf.adaptation.candidates.label_shift import at_own_shares
from fisher_da_tf.adaptation.candidates.neighbours import match
from fisher_da_tf.adaptation.geometry import as_shares
from fisher_da_tf.adaptation.graph import smooth
from fisher_da_tf.adaptation.problem import MANY_CLASSES, Problem

SOURCE_ONLY = "logistic regression"
TREES = "extra trees"


def propose(problem: Problem) -> dict[str, np.ndarray]:
    """Returns each candidate's probabilities [N, K] for the target."""
    target = problem.target
    even = as_shares(np.ones_like(problem.counts))
    regression = source_only.logistic_regression(problem.source, problem.labels)
    proposals = {
        SOURCE_ONLY: regression(target),
        "nearest mean": gaussian.nearest_mean(problem),
        "mutual neighbours": match(problem, alignment.quantile_mapped(problem)).labels,
        "discriminant": gaussian.discriminant(problem, even),
    }
    if problem.num_classes > MANY_CLASSES:
        return proposals

    trees = source_only.extra_trees(problem.source, problem.labels)
    by_trees = trees(target)
    standardised = alignment.standardised(problem)
    start = (regression(standardised) + trees(standardised)) / 2
    return proposals | {
        "logistic regression, label shift": at_own_shares(proposals[SOURCE_ONLY], problem.shares),
        TREES: smooth(problem.graph, by_trees),
        "extra trees, label shift": at_own_shares(by_trees, problem.shares),
        "extra trees, matched": trees(target - match(problem, target).shift),
        "Gaussian mixture": gaussian.mixture(problem, start),
    }
