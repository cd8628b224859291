"""Summarising a finished run's sources, and the target examples that its user labelled."""

from collections.abc import Mapping

import numpy as np

from fisher_da_tf.adaptation.source_summary import SourceSummary
from fisher_da_tf.backbones.stored import stored_backbone
from fisher_da_tf.data.screening import column_names
from fisher_da_tf.data.task import Task
from fisher_da_tf.runs.summary_file import Network, Summarized, SummaryFile
from fisher_da_tf.sampling import LEAST_PER_CLASS, SAMPLE_SIZE, stratified_rows
from fisher_da_tf.training.conclusion import Conclusion
from fisher_da_tf.training.store import Store


def hand_on(
    conclusion: Conclusion, whole: Store, weighed: Store, inherited: Mapping[int, Summarized]
) -> SummaryFile:
    """Returns what a later run needs in place of this one's data.

    Args:
        conclusion: The finished run.
        whole: Its task with all source examples: another target may weigh them differently.
        weighed: The same with those that it trained on.
        inherited: The sources that were summaries already, by number. They pass on unchanged.
    """
    task, rows, vectors, taught_vectors = _vectors(conclusion, whole, weighed)
    origins, labels = task.source.origins[rows], task.source_labels[rows]
    sources = []
    for origin, domain in enumerate(task.source.domains):
        if origin in inherited:
            sources.append(inherited[origin])
        elif (own := origins == origin).any():
            summary = SourceSummary.of(vectors[own], labels[own])
            sources.append(Summarized(domain.name, task.class_names, summary))
    if len(taught_vectors):
        summary = SourceSummary.of(taught_vectors, task.taught[task.taught >= 0])
        sources.append(Summarized(f"labels of {task.target.name}", task.class_names, summary))
    network = None
    if not task.target.is_vectors:
        used = conclusion.outcome.selected_stage.encoder.backbone
        saved = stored_backbone(conclusion.model.backbone, used.identity, used.prefers_xla)
        network = Network.of(saved)
    unused = []
    if screening := task.source.screening:
        unused = np.delete(column_names(task.source.domains), screening.used).tolist()
    return SummaryFile(sources, task.class_names, task.source.columns, network, unused)


def _vectors(
    conclusion: Conclusion, whole: Store, weighed: Store
) -> tuple[Task, np.ndarray, np.ndarray, np.ndarray]:
    """Returns a task, some rows of its source, their vectors, and the taught examples' vectors."""
    task, outcome = whole.task, conclusion.outcome
    taught = np.flatnonzero(task.taught >= 0)
    groups = task.source.origins * len(task.class_names) + task.source_labels
    rows = stratified_rows(groups, SAMPLE_SIZE * len(task.source.domains), LEAST_PER_CLASS)
    if task.source.vectors is not None and task.target.array is not None:
        return task, rows, task.source.vectors[rows], task.target.array[taught]
    if (encoder := outcome.selected_stage.encoder).is_frozen:
        source, target = whole.examples(encoder)
        return task, rows, source.arrays[rows].mean(axis=1), target.arrays[taught].mean(axis=1)
    # A network that trained has been run on a sample of what it trained on, and on no more.
    fitted = outcome.selected
    return weighed.task, fitted.source.rows, fitted.source.pooled, fitted.target.pooled[taught]
