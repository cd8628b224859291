"""The sides that a run adds to its training: the suspects, and the certified threshold."""

import numpy as np

from benchmarks import workload
from fisher_da_tf.assessment.acceptance import find_acceptance
from fisher_da_tf.assessment.checks import Checks
from fisher_da_tf.assessment.suspects import find_suspects


def suspects_and_threshold(count: str) -> workload.Work:
    """Finds both, for a source and a target of that size."""
    x, y = workload.rows(int(count))
    confidences = np.random.default_rng(0).uniform(0.8, 1, len(y))
    checks = Checks(np.arange(200), y[:200])
    keys = np.arange(len(y))
    return lambda: (find_suspects(x, y, keys), find_acceptance(0.95, y, confidences, checks))
