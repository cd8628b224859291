"""Looking for wrong labels in a run's sources."""

import numpy as np

from fisher_da_tf.adaptation.ensemble import Ensemble
from fisher_da_tf.assessment.suspects import Suspects, find_suspects
from fisher_da_tf.commands.steps.plan import Plan
from fisher_da_tf.data.domain import SyntheticSource
from fisher_da_tf.training.store import Store, mean_of_views


def suspect_labels(plan: Plan, store: Store, ensemble: Ensemble) -> Suspects:
    """Returns the suspects among the task's real source examples.

    Where the backbone trains from the first step, only the ensemble's sample has vectors.
    """
    task = store.task
    is_synthetic = np.array([isinstance(each, SyntheticSource) for each in task.source.domains])
    rows = np.flatnonzero(~is_synthetic[task.source.origins])
    if not len(rows):
        return Suspects(rows, rows, np.empty(0))
    stage = plan.stage("adapted")
    if stage.changes_vectors:
        sample = ensemble.spaces[0].source
        places = {key: place for place, key in enumerate(sample.keys)}
        rows = rows[np.isin(task.source_keys[rows], sample.keys)]
        vectors = sample.arrays[[places[key] for key in task.source_keys[rows]]]
    else:
        source, _ = store.examples(stage.encoder)
        vectors = mean_of_views(source, rows).arrays
    found = find_suspects(vectors, task.source_labels[rows], task.source_keys[rows])
    return found._replace(rows=rows[found.rows])
