"""The commands `predict` and `evaluate`, on a classifier that is loaded."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from fisher_da_tf.assessment.truth import Score, Truth
from fisher_da_tf.commands.outputs import check_predictions_output
from fisher_da_tf.commands.steps.answers import warn_if_predictions
from fisher_da_tf.core.decision import Decision
from fisher_da_tf.data.classes import match_classes
from fisher_da_tf.data.domain import Domain
from fisher_da_tf.data.readers.finding import as_written
from fisher_da_tf.data.readers.options import Reading
from fisher_da_tf.errors import UserError
from fisher_da_tf.examples import UNLABELLED
from fisher_da_tf.progress import progress_bar
from fisher_da_tf.runs.predictions import (
    PredictionRow,
    prediction_rows,
    predictions_header,
    read_prediction_rows,
    write_predictions,
)
from fisher_da_tf.serving.classifier import Classifier

_ROUNDING = 1e-4  # How far one model's confidences differ between batch sizes and runtimes.


def predict(classifier: Classifier, spec: str, reading: Reading, output: str) -> int:
    """Writes a CSV row of `path,label,confidence` for each example, in input order.

    Args:
        classifier: The model.
        spec: The examples, as `--input` gives them.
        reading: How to read them.
        output: The CSV file. It may replace only an earlier, unedited file of predictions.

    Returns:
        The number of examples.

    Raises:
        UserError: If the input cannot be read, or writing the output would lose something.
    """
    path = Path(output).expanduser()
    domain, _ = classifier.read(spec, reading)
    about = classifier.runtime.about
    check_predictions_output(path, spec, predictions_header(domain, about.accept_above))
    names = about.answer_names
    batches: Iterable[Decision] = _decisions(classifier, domain)
    if path.exists():
        batches = list(batches)
        _refuse_to_undo_corrections(path, prediction_rows(domain.ids, batches, names))
    write_predictions(path.resolve(), domain, batches, names, about.accept_above)
    return len(domain)


def evaluate(classifier: Classifier, spec: str, reading: Reading) -> Score:
    """Returns the model's score on the examples that have labels.

    Args:
        classifier: The model.
        spec: The labelled examples, as `--input` gives them.
        reading: How to read them.

    Raises:
        UserError: If the input cannot be read, or has no label that the model knows.
    """
    domain, labels = classifier.read(spec, reading)
    classifier.check_kind(domain)
    if labels is None:
        raise UserError(
            f"--input={spec} has no labels. Give a folder per class, a list of `path label` "
            "lines, an .npz with `y`, or a table whose label column is named by --label_column."
        )
    warn_if_predictions(domain)
    names = classifier.class_names
    true_classes = match_classes(labels, names, classifier.runtime.about.class_numbers)
    if not (true_classes >= 0).any():
        raise UserError(
            f"--input={spec} has none of the model's classes, such as {names[0]!r}. "
            "Name its classes as the source's were named."
        )
    labelled_rows = np.flatnonzero(true_classes != UNLABELLED)
    batches = _decisions(classifier, domain.take(labelled_rows))
    predicted_classes = np.concatenate([batch.classes for batch in batches])
    return Truth(true_classes[labelled_rows], len(names)).score(predicted_classes)


def _decisions(classifier: Classifier, domain: Domain) -> Iterator[Decision]:
    with progress_bar("Predicting", "example", total=len(domain), delay=2) as progress:
        for decision, _ in classifier.answers(domain):
            yield decision
            progress.update(len(decision.classes))


def _refuse_to_undo_corrections(path: Path, new_rows: Iterable[PredictionRow]) -> None:
    """Refuses a file that has this model's confidences and yet other labels.

    A label that was changed in a text editor leaves no other trace, so this can only be told
    after predicting.
    """
    old_rows = {row.path: row for row in read_prediction_rows(path)}
    corrected = []
    for new in new_rows:
        old = old_rows.get(as_written(new.path))
        if old is None:
            continue
        if abs(old.confidence - new.confidence) > _ROUNDING:
            return  # Another model or another input wrote the file.
        if old.label != as_written(new.label):
            corrected.append(old)
    if corrected:
        raise UserError(
            f"--output would overwrite {path}, whose labels seem to have been corrected: it says "
            f"{corrected[0].label!r} for {corrected[0].path!r}, and the model does not. Give "
            "another file, or delete this one."
        )
