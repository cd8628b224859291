"""The page of `explain`: for each example, its likeliest classes and their nearest examples."""

import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from fisher_da_tf import files
from fisher_da_tf.report.page import template
from fisher_da_tf.report.pictures import Shown

GENERATOR_TAG = '<meta name="generator" content="fisher-da explain">'


class Candidate(NamedTuple):
    """A class that an example may have, and the labelled examples of it that are most alike."""

    name: str
    probability: float
    nearest: Sequence[Shown]


class Explanation(NamedTuple):
    """An example with the model's answer, as `predict` gives it, and its likeliest classes."""

    example: Shown
    answer: str
    confidence: float
    candidates: Sequence[Candidate]


def write_explanations(path: Path, title: str, explanations: Sequence[Explanation]) -> None:
    """Writes the page, whole or not at all."""
    page = template("explanation.html").render(
        generator_tag=GENERATOR_TAG,
        title=title,
        explanations=explanations,
        next_id=itertools.count().__next__,
    )
    files.write_text(path, page)
