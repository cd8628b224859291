"""Runs without a network: `adapt` on made-up vectors, and stages with the classes given."""

import types

import numpy as np
import pytest

from fisher_da_tf.adaptation.ensemble import adapt
from fisher_da_tf.adaptation.feature_space import Method
from fisher_da_tf.assessment.selection import select_model
from fisher_da_tf.assessment.verdict import assess
from fisher_da_tf.examples import UNLABELLED, Examples, Vectors
from fisher_da_tf.fitted import Fitted, History, Predicted


class Case:
    """Gaussian classes. The target may have further ones."""

    def __init__(self, seed, counts, target_counts, width, spread, shift=0.0):
        rng = np.random.default_rng(seed)
        centres = spread * rng.normal(size=(len(target_counts), width))
        self.labels = np.repeat(np.arange(len(counts)), counts)
        self.truth = np.repeat(np.arange(len(target_counts)), target_counts)
        self.source = centres[self.labels] + rng.normal(size=(len(self.labels), width))
        self.target = centres[self.truth] + rng.normal(size=(len(self.truth), width))
        self.target += shift * rng.normal(size=width)
        self.taught = np.full(len(self.truth), UNLABELLED)

    def adapt(self, **method):
        source_rows = np.arange(len(self.source))
        source = Examples("source", self.source.astype("float32"), self.labels, source_rows)
        target_rows = np.arange(len(self.target))
        taught = self.taught[target_rows]
        target = Examples("target", self.target.astype("float32"), taught, target_rows)
        return adapt(Vectors(source, source_rows, target), Method(self.labels.max() + 1, **method))

    def assess(self, ensemble, *stages, unknown=None, checks=None):
        """Returns the selection among `stages`, and the verdict on it."""
        selection = select_model({stage.stage: stage for stage in stages}, ensemble)
        classes = selection.best.classes
        if unknown is not None:
            classes = np.where(unknown, -1, classes)
        counts = np.bincount(self.labels)
        task = types.SimpleNamespace(
            class_names=tuple(map(str, range(len(counts)))),
            source_counts=counts,
            taught=self.taught[: len(classes)],
        )
        predicted = Predicted(selection.best, classes, np.ones(len(classes)))
        return selection, assess(predicted, selection, task, checks)

    @staticmethod
    def stage(name, classes, scores=None, **fields):
        """Returns a stage of one checkpoint. The first of `scores` names its validator."""
        scores = scores or {"information": 0.0}
        history = History()
        history.append(10, classes, {}, scores)
        defaults = {
            **dict.fromkeys(Fitted.__dataclass_fields__),
            "stage": name,
            "validator": next(iter(scores)),
            "uses_target": name != "source_only",
            "changed_vectors": False,
            "history": history,
            "classes": classes,
        }
        return Fitted(**defaults | fields)


@pytest.fixture(scope="session")
def make_case():
    return Case
