"""Choosing the vectors by which a run is judged."""

from collections.abc import Iterator

import numpy as np

from fisher_da_tf.backbones.encoder import Encoder
from fisher_da_tf.data.sampling import SAMPLE_SIZE
from fisher_da_tf.selection.evidence import FALSE_ALARM, Evidence, Panel
from fisher_da_tf.training.outcome import Outcome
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
