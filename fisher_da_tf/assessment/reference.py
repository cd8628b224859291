"""What a run's target looked like to its model, in averages that a new batch is compared with."""

import dataclasses
import json
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from fisher_da_tf.adaptation.geometry import class_means
from fisher_da_tf.assessment.columns import FEWEST, Histogram
from fisher_da_tf.assessment.estimate import Estimate
from fisher_da_tf.assessment.verdict import Verdict

_MOST_CENTRES = 100
_FOR_DIMENSIONS = 300  # Examples.
_DIGITS = 5


class Answered(NamedTuple):
    """Examples as a model sees them.

    Attributes:
        vectors: [N, D], the output of its backbone.
        classes: [N], its answers, with -1 for "unknown".
        confidences: [N].
    """

    vectors: np.ndarray
    classes: np.ndarray
    confidences: np.ndarray


class Observed(NamedTuple):
    """A batch beside a reference. It holds no example's vector.

    Attributes:
        classes: [N], the model's answers.
        confidences: [N].
        distances: [N], each example's squared distance to the centre of its answer.
        offset: [D], the mean of those differences.
    """

    classes: np.ndarray
    confidences: np.ndarray
    distances: np.ndarray
    offset: np.ndarray


@dataclasses.dataclass(frozen=True, kw_only=True, eq=False)
class Reference:
    """The content of `reference.json`, with G centres. The last of K + 1 answers is "unknown".

    Attributes:
        accuracy: The model's, as the run's verdict has it.
        majority_accuracy: That of always giving the commonest class.
        counts: [K + 1], how often the model gave each answer.
        confidence: Its mean confidence.
        centre_of: [K + 1], each answer's centre. Rare answers share the last.
        centres: [G, D], the mean vector of the examples with those answers.
        sizes: [G], the number of those examples.
        distance: Their mean squared distance to a centre that was made without them.
        dimensions: The number of equal directions that would vary as their differences do.
        far: Few of those distances are larger.
        columns: The values in each of a table's columns, by name.
    """

    accuracy: Estimate
    majority_accuracy: float
    counts: np.ndarray
    confidence: float
    centre_of: np.ndarray
    centres: np.ndarray
    sizes: np.ndarray
    distance: float
    dimensions: float
    far: float
    columns: dict[str, Histogram]

    @classmethod
    def of(
        cls, sample: Answered, num_classes: int, verdict: Verdict, columns: dict[str, Histogram]
    ) -> "Reference":
        """Describes a random sample of `FEWEST` or more examples of a target."""
        counts = _count(sample.classes, num_classes)
        centre_of = _centre_of(counts)
        groups = centre_of[sample.classes]
        sizes = np.bincount(groups)
        centres = class_means(sample.vectors, groups, len(sizes))
        differences = sample.vectors - centres[groups]
        distances = np.square(differences).sum(axis=1) * np.square(sizes / (sizes - 1))[groups]
        return cls(
            accuracy=verdict.accuracy,
            majority_accuracy=verdict.majority_accuracy,
            counts=counts,
            confidence=float(sample.confidences.mean()),
            centre_of=centre_of,
            centres=centres,
            sizes=sizes,
            distance=float(distances.mean()) + 1e-12,
            dimensions=_dimensions(differences[:_FOR_DIMENSIONS].astype("float64")),
            far=float(np.quantile(distances, 0.99)),
            columns=columns,
        )

    def observe(self, parts: Iterable[Answered]) -> Observed:
        """Takes a batch in, part by part."""
        total = np.zeros(self.centres.shape[1])
        rows = []
        for vectors, classes, confidences in parts:
            differences = vectors - self.centres[self.centre_of[classes]]
            total += differences.sum(axis=0)
            rows.append((classes, confidences, np.square(differences).sum(axis=1)))
        classes, confidences, distances = map(np.concatenate, zip(*rows, strict=True))
        return Observed(classes, confidences, distances, total / len(classes))

    def count(self, classes: np.ndarray) -> np.ndarray:
        """Returns what `counts` is for other answers [N]."""
        return _count(classes, len(self.counts) - 1)

    def to_json(self) -> str:
        """Returns the file's text."""
        centres = [[float(f"{x:.{_DIGITS}g}") for x in row] for row in self.centres.tolist()]
        fields = vars(self) | {"centres": centres}
        return json.dumps(fields, default=np.ndarray.tolist, separators=(",", ":"))

    @classmethod
    def from_json(cls, text: str) -> "Reference":
        """Reads what `to_json` wrote."""
        stored = json.loads(text)
        arrays = {name: np.array(stored[name]) for name in ("counts", "centre_of", "sizes")}
        converted = {
            "accuracy": Estimate(*stored["accuracy"]),
            "centres": np.array(stored["centres"], "float32"),
            "columns": {name: Histogram(*each) for name, each in stored["columns"].items()},
        }
        return cls(**stored | arrays | converted)


def _count(classes: np.ndarray, num_classes: int) -> np.ndarray:
    return np.bincount(classes % (num_classes + 1), minlength=num_classes + 1)


def _dimensions(differences: np.ndarray) -> float:
    """Returns tr(Σ)² / tr(Σ²), from the products of different examples."""
    products = differences @ differences.T
    between = products[np.triu_indices(len(products), 1)]
    return max(float(products.diagonal().mean() ** 2 / (np.mean(between**2) + 1e-30)), 1.0)


def _centre_of(counts: np.ndarray) -> np.ndarray:
    """Gives each common answer a centre, and leaves enough examples for that of all others."""
    commonest = np.argsort(-counts, kind="stable")
    left = counts.sum() - np.cumsum(counts[commonest])
    own = np.sum((counts[commonest] >= FEWEST) & (left >= FEWEST))
    return np.minimum(np.argsort(commonest), min(own, _MOST_CENTRES - 1))
