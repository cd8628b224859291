"""Running `adapt` on a run's stored examples, beside training where that is safe."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from threadpoolctl import threadpool_limits

from fisher_da_tf.adaptation.ensemble import Ensemble, adapt
from fisher_da_tf.commands.steps.plan import Plan
from fisher_da_tf.examples import Vectors
from fisher_da_tf.sampling import LEAST_PER_CLASS, SAMPLE_SIZE, stratified_rows
from fisher_da_tf.training.store import Store, mean_of_views


@contextlib.contextmanager
def adapting(
    plan: Plan, store: Store, then: Callable[[Ensemble], object] | None = None
) -> Iterator[Callable[[], Ensemble]]:
    """Yields a function that returns the run's ensemble, once it is made.

    In the usual run, another core makes it while the source-only model trains. Otherwise it is made
    at the first call: a user's code may not expect a thread, and Ctrl-C would wait for a large one.
    That core goes on to `then`, which must remember its result, as it may not be called at all.
    """
    stage = plan.stage("adapted")
    if plan.method.teacher or stage.changes_vectors or len(store.task.target) > SAMPLE_SIZE:
        yield functools.cache(lambda: make_ensemble(plan, store))
        return
    store.examples(stage.encoder)  # TensorFlow's part, which stays in this thread.
    # The limit is the process's, so one thread must not lift it while the other relies on it.
    with threadpool_limits(1, "blas"), ThreadPoolExecutor(1) as pool:
        ensemble = pool.submit(make_ensemble, plan, store)
        pool.submit(lambda: ensemble.result().unknown)  # The verdict will ask for this.
        if then:
            pool.submit(lambda: then(ensemble.result()))
        try:
            yield ensemble.result
        except BaseException:
            pool.shutdown(cancel_futures=True)
            raise


def make_ensemble(plan: Plan, store: Store) -> Ensemble:
    """Adapts on the vectors that the stored examples have before any training."""
    stage = plan.stage("adapted")
    ensemble = Ensemble(plan.method)
    if not stage.changes_vectors:
        source, target = store.examples(stage.encoder)
        vectors = Vectors(source, np.flatnonzero(~stage.held_out(source)), target, mean_of_views)
        if stage.uses_pseudo_labels:
            return adapt(vectors, plan.method)
        return ensemble.with_space(vectors.source, vectors.target_sample())

    # Such a stage makes its own pseudo-labels, so these vectors only serve as evidence.
    if not stage.encoder.backbone.pretrained:
        return ensemble
    source_rows = stratified_rows(store.task.source_labels, SAMPLE_SIZE, LEAST_PER_CLASS)
    target_rows = np.arange(min(len(store.task.target), SAMPLE_SIZE))
    source, target = store.subset(source_rows, target_rows).examples(stage.encoder.untrained())
    return ensemble.with_space(
        mean_of_views(source, np.arange(len(source))), mean_of_views(target, target_rows)
    )
