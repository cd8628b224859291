"""From several sources to the examples that a run trains on."""

from collections.abc import Callable

import numpy as np

from fisher_da_tf import sampling
from fisher_da_tf.adaptation.source_weights import kept_rows, trial_rows, usefulness
from fisher_da_tf.backbones.encoder import Encoder
from fisher_da_tf.data.sources import Sources
from fisher_da_tf.progress import progress_bar
from fisher_da_tf.training.store import Store

_TRIAL_SIZE = 2000  # Examples of each domain: enough to rank the sources.


def weighed(store: Store, encoder_for: Callable[[Sources], Encoder]) -> Store:
    """Returns the store with as much of each source as is of use for the target.

    Args:
        store: A task with any number of sources.
        encoder_for: Gives the encoder for some source examples. A table's scaling follows them.
    """
    task = store.task
    if len(task.source.domains) == 1:
        return store
    taught = np.flatnonzero(task.taught >= 0)[:_TRIAL_SIZE]
    target_rows = np.union1d(np.arange(min(len(task.target), _TRIAL_SIZE)), taught)
    merits = []
    for origin in progress_bar("Weighing", "source", iterable=range(len(task.source.domains))):
        rows = trial_rows(origin, task.source.origins, task.source_labels)
        labels = task.source_labels[rows]
        rows = rows[sampling.stratified_rows(labels, _TRIAL_SIZE, sampling.LEAST_PER_CLASS)]
        trial = store.subset(rows, target_rows)
        source, target = trial.examples(encoder_for(trial.task.source).untrained())
        vectors = [x.arrays.mean(axis=1).reshape(len(x), -1) for x in (source, target)]
        merits.append(
            usefulness(vectors[0], source.labels, vectors[1], target.labels, len(task.class_names))
        )
    rows = kept_rows(task.source.origins, task.source_labels, np.array(merits))
    return Store(task.with_source_rows(rows), store.strategy, store.cache_dir)
