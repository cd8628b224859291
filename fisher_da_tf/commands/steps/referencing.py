"""Describing a run's target for `monitor`, and reading a batch in the same terms."""

import json

import numpy as np

from fisher_da_tf.assessment.columns import FEWEST, Histogram
from fisher_da_tf.assessment.reference import Answered, Reference
from fisher_da_tf.assessment.verdict import Verdict
from fisher_da_tf.commands.steps.building import Built
from fisher_da_tf.core.table_encoder import rewritten
from fisher_da_tf.data.domain import Domain
from fisher_da_tf.data.task import Task
from fisher_da_tf.sampling import SAMPLE_SIZE
from fisher_da_tf.serving.about import About

_CATEGORIES = ("category", "boolean")
_FEWEST_ROWS = 20  # For histograms.
_MOST_COLUMNS = 500  # More are a vector's dimensions, of which none means anything by itself.


def make_reference(built: Built, task: Task, verdict: Verdict) -> str | None:
    """Returns the text of `reference.json`, unless the target is too small for averages."""
    if len(task.target) < FEWEST:
        return None
    fitted, classes, confidences = built.predicted
    rows = np.arange(min(len(classes), SAMPLE_SIZE))  # The first are a random sample.
    about = About.of(built.model, task.source.columns)
    types = json.loads(about.encoding)["types"] if about.encoding else {}
    columns = used_cells(task.target, rows, about) if len(rows) >= _FEWEST_ROWS else {}
    histograms = {
        name: Histogram.of(cells, is_category=types.get(name) in _CATEGORIES)
        for name, cells in columns.items()
    }
    sample = Answered(fitted.target.pooled.arrays[rows], classes[rows], confidences[rows])
    return Reference.of(sample, len(task.class_names), verdict, histograms).to_json()


def used_cells(examples: Domain, rows: np.ndarray, about: About) -> dict[str, np.ndarray]:
    """Returns some rows' numbers or texts in each column that a model uses. Images have none."""
    if not examples.is_vectors:
        return {}
    table = examples.take(rows).original()
    used = about.used or range(table.vectors.shape[1])
    if len(used) > _MOST_COLUMNS:
        return {}
    names = {at: about.columns[at] if about.columns else f"column {at}" for at in used}
    found = {name: table.vectors[:, at] for at, name in names.items()}
    for column in json.loads(about.encoding)["features"] if about.encoding else ():
        name = column["name"]
        if column["type"] in _CATEGORIES:  # So that `yes` and `True` are one, as for the model.
            texts = rewritten(table.cells[name], column["rewrites"]).numpy()
            words = (text.decode().replace("_", " ") for text in texts)
            found[name] = np.array(["" if word == "?" else word for word in words], object)
        elif column["type"] != "number":
            found[name] = table.cells[name]
    return found
