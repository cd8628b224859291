"""Choosing the vectors by which a run is judged."""

import contextlib
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from threadpoolctl import threadpool_limits

from fisher_da_tf.adaptation.committee.consensus import find_consensus
from fisher_da_tf.adaptation.committee.teacher import Committee
from fisher_da_tf.adaptation.ensemble import FALSE_ALARM, Evidence, Panel
from fisher_da_tf.adaptation.unknown.finding import find_unknowns
from fisher_da_tf.assessment.selection import Outcome
from fisher_da_tf.backbones.encoder import Encoder
from fisher_da_tf.sampling import LEAST_PER_CLASS, SAMPLE_SIZE, stratified_rows
from fisher_da_tf.training.stage import Stage
from fisher_da_tf.training.store import Store


def gather_evidence(outcome: Outcome, store: Store, expects_unknown: bool) -> Panel:
    """Weighs the first rows of the target, which are a random sample, against the source."""
    task, source_rows = store.task, outcome.last.source.rows
    labels, num_classes = task.source_labels[source_rows], len(task.class_names)
    taught = task.taught[:SAMPLE_SIZE]
    # A small network that has seen nothing else finds more of a shifted target strange.
    encoder = outcome.last_stage.encoder
    false_alarm = FALSE_ALARM * (1 if encoder.backbone.pretrained or encoder.stores_columns else 2)
    return Panel(
        [
            Evidence.of(source, labels, target, num_classes, expects_unknown, false_alarm, taught)
            for source, target in _vectors(outcome, store)
        ]
    )


@contextlib.contextmanager
def thinking_ahead(stages: Sequence[Stage], store: Store) -> Iterator[None]:
    """Has another core work out what the committee and the verdict will ask, while heads train.

    They find it remembered. That holds for the usual run: frozen vectors, in one lesson.
    """
    stage, task = stages[-1], store.task
    is_usual = (
        stage.encoder.is_frozen
        and type(stage.teacher) is Committee
        and stage.validators == ("information",)
        and len(task.target) <= SAMPLE_SIZE
    )
    if not is_usual:
        yield
        return
    rows = stratified_rows(task.source_labels, SAMPLE_SIZE, LEAST_PER_CLASS)
    source, target = _stored(store, stage.encoder, rows, slice(None))
    # The limit is the process's, so one thread must not lift it while the other relies on it.
    with threadpool_limits(1, "blas"), ThreadPoolExecutor(1) as pool:
        pool.submit(find_consensus, source, task.source_labels[rows], target, len(task.class_names))
        pool.submit(find_unknowns, source, task.source_labels[rows], target)
        try:
            yield
        except BaseException:
            pool.shutdown(cancel_futures=True)
            raise


def _vectors(outcome: Outcome, store: Store) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yields a table's columns, or the model's vectors after any that it had before tuning."""
    encoder, last = outcome.last_stage.encoder, outcome.last
    rows = last.source.rows, np.arange(min(len(store.task.target), SAMPLE_SIZE))
    if encoder.stores_columns:
        yield _stored(store, encoder, *rows)
        return
    if not encoder.is_frozen and encoder.backbone.pretrained:
        yield _stored(store.subset(*rows), encoder.untrained(), slice(None), slice(None))
    yield last.source.pooled, last.target.pooled[:SAMPLE_SIZE]


def _stored(
    store: Store, encoder: Encoder, source_rows: np.ndarray | slice, target_rows: np.ndarray | slice
) -> tuple[np.ndarray, np.ndarray]:
    source, target = store.examples(encoder)
    return source.arrays[source_rows].mean(axis=1), target.arrays[target_rows].mean(axis=1)
