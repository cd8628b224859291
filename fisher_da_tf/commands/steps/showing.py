"""The labelled examples of a finished run, and what a page shows of any example."""

import dataclasses
import logging
from typing import NamedTuple

import numpy as np

from fisher_da_tf.commands.steps.describing import without_warnings
from fisher_da_tf.commands.steps.sources import Source, corrected, read_data, read_sources
from fisher_da_tf.data.classes import match_classes
from fisher_da_tf.data.domain import Domain
from fisher_da_tf.data.images.extraction import load_pixels
from fisher_da_tf.errors import UserError
from fisher_da_tf.report.pictures import LONGEST_SIDE, Shown, picture_url
from fisher_da_tf.runs import parsers
from fisher_da_tf.runs.config import Config
from fisher_da_tf.runs.inheritance import as_run
from fisher_da_tf.serving.about import About

logger = logging.getLogger(__name__)


class Labelled(NamedTuple):
    """Examples with their class numbers [N], which are negative for any other label."""

    examples: Domain
    labels: np.ndarray


def labelled_sources(config: Config, about: About) -> list[Labelled]:
    """Reads a run's sources again as its model takes them, and warns of any that is gone."""
    reading = about.matched(dataclasses.replace(config.reading, skip_unreadable=True))
    sources: list[Source] = []
    for spec in parsers.paths(config.source):
        try:
            with without_warnings():
                is_run = as_run(spec)
                sources += read_sources([spec], reading) if is_run else [read_data(spec, reading)]
        except UserError as error:
            logger.warning(f"The page lacks a source. {error}")
    try:
        with without_warnings():
            sources = corrected(sources, config.source_labels)
    except UserError as error:
        logger.warning(f"The page lacks your corrections of the source. {error}")
    names = about.class_names
    numbers = about.class_numbers
    with without_warnings():
        return [Labelled(x.domain, match_classes(x.labels, names, numbers)) for x in sources]


def shown(examples: Domain, row: int, side: int = LONGEST_SIDE) -> Shown:
    """Returns an example's name, with its picture or its cells."""
    if examples.is_vectors:
        return Shown(examples.row_name(row), None, examples.named_cells(row))
    return Shown(examples.row_name(row), picture_url(load_pixels(examples, row), side), {})
