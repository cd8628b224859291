"""Summarising a finished run's sources, and the target examples that its user labelled."""

from collections.abc import Sequence

import numpy as np

from fisher_da_tf.adaptation.source_summary import SourceSummary
from fisher_da_tf.backbones.stored import stored_backbone
from fisher_da_tf.commands.steps.building import Built
from fisher_da_tf.commands.steps.sources import Source
from fisher_da_tf.data.readers.class_names import are_class_names
from fisher_da_tf.data.task import Task
from fisher_da_tf.examples import UNLABELLED
from fisher_da_tf.runs.summary_file import Network, Summarized, SummaryFile
from fisher_da_tf.sampling import LEAST_PER_CLASS, SAMPLE_SIZE, stratified_rows
from fisher_da_tf.training.store import Store, mean_of_views


def summarize_sources(
    built: Built, sources: Sequence[Source], whole: Store, weighed: Store
) -> SummaryFile:
    """Returns what a later run needs in place of this one's data.

    Args:
        built: The run's model.
        sources: Its sources. Those that were summaries already pass on unchanged.
        whole: Its task with all source examples: another target may weigh them differently.
        weighed: The same with those that it trained on.
    """
    if are_class_names(whole.task.source):  # The config holds them.
        return SummaryFile([], whole.task.class_names, None, _network(built))
    task, rows, vectors, target_vectors = _vectors(built, whole, weighed)
    taught = task.taught[task.taught >= 0]
    taught_vectors, spare = np.split(target_vectors, [len(taught)])
    labels = task.source_labels[rows]
    summaries = []
    for origin, source in enumerate(sources):
        is_own = task.source.origins[rows] == origin
        if source.summarized:
            summaries.append(source.summarized)
        elif is_own.any():
            summary = SourceSummary.of(vectors[is_own], labels[is_own], spare)
            window = task.source.domains[origin].window
            summaries.append(Summarized(source.domain.name, task.class_names, summary, window))
    if len(taught_vectors):
        summary = SourceSummary.of(taught_vectors, taught, spare)
        name = f"labels of {task.target.name}"
        summaries.append(Summarized(name, task.class_names, summary, task.target.window))

    network = None if task.target.is_vectors else _network(built)
    unused = task.source.features.unused if task.source.features else ()
    columns = task.source.columns
    return SummaryFile(summaries, task.class_names, columns, network, unused, task.source.encoding)


def _network(built: Built) -> Network:
    encoder = built.stage.encoder
    used = encoder.backbone
    if encoder.is_frozen:
        return Network(used.identity, used.prefers_xla, encoder.prefix_fingerprint)
    return Network.of(stored_backbone(built.model.backbone, used.identity, used.prefers_xla))


def _vectors(
    built: Built, whole: Store, weighed: Store
) -> tuple[Task, np.ndarray, np.ndarray, np.ndarray]:
    """Returns a task, some rows of its source, their vectors, and some of the target's.

    Those are the teach rows' and then a sample of the others.
    """
    task = whole.task
    others = np.flatnonzero(task.taught == UNLABELLED)[:SAMPLE_SIZE]
    wanted = np.append(np.flatnonzero(task.taught >= 0), others)
    groups = task.source.origins * len(task.class_names) + task.source_labels
    rows = stratified_rows(groups, SAMPLE_SIZE * len(task.source.domains), LEAST_PER_CLASS)
    if task.source.vectors is not None and task.target.array is not None:
        return task, rows, task.source.vectors[rows], task.target.array[wanted]
    if built.stage.encoder.is_frozen:
        source, target = whole.examples(built.stage.encoder)
        return task, rows, mean_of_views(source, rows).arrays, mean_of_views(target, wanted).arrays
    # A network that trained has been run on a sample of what it trained on, and on no more.
    sample = built.predicted.fitted.source
    target = built.predicted.fitted.target.pooled
    return weighed.task, sample.rows, sample.pooled.arrays, target.arrays[wanted]
