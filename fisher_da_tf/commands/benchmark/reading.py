"""Reading a benchmark's task, with the classes that it keeps and the targets that it joins."""

import dataclasses
import itertools
from collections.abc import Sequence

import numpy as np

from fisher_da_tf.commands.benchmark.tasks import NamedTask
from fisher_da_tf.commands.steps.sources import Source, check_summaries, matched, read_sources
from fisher_da_tf.commands.steps.tasks import Inputs, split_off_truth
from fisher_da_tf.data.domain import Domain, Labels
from fisher_da_tf.data.readers.class_names import read_class_names
from fisher_da_tf.data.readers.options import Reading
from fisher_da_tf.data.readers.reading import read_domain
from fisher_da_tf.errors import UserError

_Labelled = tuple[Domain, Labels]


def read_named_task(named: NamedTask, reading: Reading, from_names: bool = False) -> Inputs:
    """Returns the task and, apart, its target's labels. `from_names` keeps no source example."""
    sources = read_sources(named.sources, reading)
    check_summaries(sources, reading)
    for index, source in enumerate(sources):
        domain, labels = _keep(source.domain, source.labels, named.source_classes)
        sources[index] = dataclasses.replace(source, domain=domain, labels=labels)
    if from_names:
        names = sorted({name for source in sources for name in source.labels.names})
        sources = [Source(*read_class_names(names))]

    def read(spec: str) -> _Labelled:
        domain, labels = read_domain(spec, matched(reading, sources))
        if labels is None:
            raise UserError(f"{spec} has no labels, and a benchmark needs them on both sides.")
        return domain, labels

    target = _keep(*_join([*map(read, named.targets)]), named.target_classes)
    inputs = split_off_truth(sources, *target, preparation=reading.preparation)
    if inputs.truth is None:
        raise UserError(f"{target[0].name} has no labels that {inputs.task.source.name} has too.")
    return inputs


def _keep(domain: Domain, labels: Labels, classes: Sequence[str]) -> _Labelled:
    if not classes:
        return domain, labels
    names = labels.names
    missing = sorted(set(classes) - set(names))
    if missing:
        raise UserError(f"{domain.name} has no class {missing[0]!r}. Check the file of --tasks.")
    rows = np.flatnonzero(np.isin(names, classes))
    return domain.take(rows), labels.take(rows)


def _join(parts: Sequence[_Labelled]) -> _Labelled:
    if len(parts) == 1:
        return parts[0]
    domains = [domain for domain, _ in parts]
    name = " + ".join(domain.name for domain in domains)
    arrays = [domain.array for domain in domains if domain.array is not None]
    if len({None if x.array is None else x.array.shape[1:] for x in domains}) > 1:
        raise UserError(f"{name} cannot be joined. Give image files alone, or arrays of one shape.")
    ids = tuple(itertools.chain(*(domain.ids for domain in domains)))
    paths = tuple(itertools.chain(*(domain.paths or () for domain in domains)))
    array = np.concatenate(arrays) if arrays else None
    values = tuple(itertools.chain(*(labels.names for _, labels in parts)))
    first = domains[0]
    cells = {key: np.concatenate([domain.cells[key] for domain in domains]) for key in first.cells}
    joined = Domain(name, ids, paths or None, array, first.columns, types=first.types, cells=cells)
    return joined, Labels(name, values)
