"""Batches that a shipped model could meet: fresh ones, those of other domains, and damaged ones."""

import dataclasses
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageEnhance, ImageFilter

from fisher_da_tf.assessment.truth import Truth
from fisher_da_tf.commands.benchmark.families import domains_in
from fisher_da_tf.data.classes import match_classes
from fisher_da_tf.data.domain import Domain
from fisher_da_tf.data.images.extraction import load_pixels
from fisher_da_tf.data.readers.options import Reading
from fisher_da_tf.data.readers.reading import read_domain
from fisher_da_tf.data.task import Task
from fisher_da_tf.examples import UNLABELLED
from fisher_da_tf.serving.about import About

FRESH = "fresh"
SKEWED = "other class shares"
SMALL = 100
LARGE = 1000
_DRAWS = 20  # Of small fresh batches.
_SKEWED_DRAWS = 4
_SKEW = 10  # One class becomes this many times rarer than another.
_DAMAGED_COLUMNS = 8
_SIDE = 192
# A blur's radius as a share of the side, and the brightness.
_SPOILINGS = {
    "blur": [(0.01, 1.0), (0.03, 1.0)],
    "darkness": [(0.0, 0.1)],
    "blur and darkness": [(0.02, 0.3)],
}


class Batch(NamedTuple):
    """Examples as they are read, their true classes [N], and what has happened to them."""

    kind: str
    examples: Domain
    labels: np.ndarray

    def take(self, rows: np.ndarray) -> "Batch":
        """Returns some of its examples."""
        return Batch(self.kind, self.examples.take(rows), self.labels[rows])

    def sample(self, size: int, rng: np.random.Generator) -> "Batch":
        """Returns up to `size` of its examples."""
        return self.take(rng.permutation(len(self.labels))[:size])


def hold_back(task: Task, truth: Truth, rng: np.random.Generator) -> tuple[Task, Truth, Batch]:
    """Takes a large batch out of the target, or else half of it, and returns that last."""
    size = len(task.target)
    count = LARGE if size >= 1.5 * LARGE else min(size // 2, LARGE)
    held, kept = np.split(rng.permutation(size), [count])
    fresh = Batch(FRESH, task.target.take(held).original(), truth.true_classes[held])
    kept = np.sort(kept)
    return task.subset(np.arange(len(task.source)), kept), truth.take(kept), fresh


def batches_like(fresh: Batch, rng: np.random.Generator) -> Iterator[Batch]:
    """Yields samples of examples that a run never saw, as they are and with some damage."""
    yield fresh
    if len(fresh.labels) > SMALL:
        yield from (fresh.sample(SMALL, rng) for _ in range(_DRAWS))
    yield from (_skewed(fresh, rng) for _ in range(_SKEWED_DRAWS))
    if fresh.examples.is_vectors:
        for batch in _with_damaged_columns(fresh, rng):
            yield from _in_both_sizes(batch, rng)
    else:
        yield from _spoilt(fresh.sample(SMALL, rng))


def batches_beside(
    target: Path, about: About, reading: Reading, rng: np.random.Generator
) -> Iterator[Batch]:
    """Yields the other domains of a target's family, of which the source is one."""
    for path in domains_in(target.parent):
        if path == target:
            continue
        examples, labels = read_domain(str(path), about.matched(reading))
        if labels is None:
            continue
        classes = match_classes(labels, about.class_names, about.class_numbers)
        batch = Batch("another domain", examples, classes).take(
            np.flatnonzero(classes != UNLABELLED)
        )
        yield from _in_both_sizes(batch.sample(LARGE, rng), rng)


def _in_both_sizes(batch: Batch, rng: np.random.Generator) -> Iterator[Batch]:
    yield batch
    if len(batch.labels) > SMALL:
        yield batch.sample(SMALL, rng)


def _skewed(batch: Batch, rng: np.random.Generator) -> Batch:
    classes, places = np.unique(batch.labels, return_inverse=True)
    kept = _SKEW ** -rng.permutation(np.linspace(0, 1, len(classes)))
    rows = np.flatnonzero(rng.random(len(places)) < kept[places])
    return batch.take(rows)._replace(kind=SKEWED)


def _with_damaged_columns(batch: Batch, rng: np.random.Generator) -> Iterator[Batch]:
    table = batch.examples
    width = table.vectors.shape[1]
    for index in rng.permutation(width)[:_DAMAGED_COLUMNS]:
        name = table.columns[index] if table.columns else ""
        if name in table.cells:
            cells = {**table.cells, name: np.full(len(table), "", object)}
            yield Batch("a dead column", dataclasses.replace(table, cells=cells), batch.labels)
            continue
        factors = {"a dead column": 0.0, "a rescaled column": rng.choice([0.1, 0.5, 2, 10])}
        for kind, factor in factors.items():
            array = table.vectors * np.where(np.arange(width) == index, factor, 1).astype("float32")
            yield Batch(kind, dataclasses.replace(table, array=array), batch.labels)


def _spoilt(batch: Batch) -> Iterator[Batch]:
    pixels = (load_pixels(batch.examples, row) for row in range(len(batch.labels)))
    pictures = [Image.fromarray(each).resize((_SIDE, _SIDE)) for each in pixels]
    for kind, degrees in _SPOILINGS.items():
        for radius, brightness in degrees:
            blurred = (each.filter(ImageFilter.GaussianBlur(radius * _SIDE)) for each in pictures)
            spoilt = [ImageEnhance.Brightness(each).enhance(brightness) for each in blurred]
            yield Batch(kind, Domain.from_array(kind, np.array(spoilt)), batch.labels)
