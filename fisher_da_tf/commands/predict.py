"""The commands `predict` and `evaluate`, on a classifier that is loaded."""

import itertools
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from fisher_da_tf.assessment.truth import Score, Truth
from fisher_da_tf.core.decision import Decision
from fisher_da_tf.data.classes import match_classes
from fisher_da_tf.data.domain import Domain
from fisher_da_tf.data.readers.options import Reading
from fisher_da_tf.data.readers.reading import read_domain
from fisher_da_tf.errors import UserError
from fisher_da_tf.examples import UNLABELLED
from fisher_da_tf.progress import progress_bar
from fisher_da_tf.runs.predictions import write_predictions
from fisher_da_tf.serving.classifier import Classifier


def predict(classifier: Classifier, spec: str, reading: Reading, output: str) -> int:
    """Streams a CSV row for each example, in input order, and returns how many there were."""
    path = Path(output).expanduser()
    if path.exists() and not path.is_file():
        raise UserError(f"--output={output} is not a file. Give one, such as predictions.csv.")
    domain, _ = read_domain(spec, classifier.reading(reading))
    inputs = itertools.chain([Path(spec).expanduser()], domain.paths or ())
    if path.exists() and any(file.exists() and path.samefile(file) for file in inputs):
        raise UserError(f"--output={output} would overwrite --input. Give another file.")
    names = classifier.runtime.about.answer_names
    write_predictions(path.resolve(), domain.ids, _answers(classifier, domain), names)
    return len(domain)


def evaluate(classifier: Classifier, spec: str, reading: Reading) -> Score:
    """Returns the model's score on the examples that have labels."""
    domain, labels = read_domain(spec, classifier.reading(reading))
    classifier.check_kind(domain)
    if labels is None:
        raise UserError(
            f"--input={spec} has no labels. Give a folder per class, a list of `path label` "
            "lines, an .npz with `y`, or a table whose label column is named by --label_column."
        )
    names = classifier.class_names
    wanted = match_classes(labels, names, classifier.runtime.about.class_numbers)
    if not (wanted >= 0).any():
        raise UserError(
            f"--input={spec} has none of the model's classes, such as {names[0]!r}. "
            "Name its classes as the source's were named."
        )
    rows = np.flatnonzero(wanted != UNLABELLED)
    classes = np.concatenate([x.classes for x in _answers(classifier, domain.take(rows))])
    return Truth(wanted[rows], len(names)).score(classes)


def _answers(classifier: Classifier, domain: Domain) -> Iterator[Decision]:
    with progress_bar("Predicting", "example", total=len(domain), delay=2) as progress:
        for decision, _ in classifier.answers(domain):
            yield decision
            progress.update(len(decision.classes))
