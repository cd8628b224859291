"""Whether a new batch has changed by enough to matter, and the accuracy to expect on it.

A test tells whether its vectors lie elsewhere than the run's target had them, answer by answer. If
so, a small regression turns the model's lost confidence and its changed answers into a loss of
accuracy. `benchmarks/drift_model.py` writes that regression to `drift_model.json`.
"""

import functools
import json
from importlib import resources
from typing import NamedTuple

import numpy as np
from scipy import stats

from fisher_da_tf.adaptation.meta_model import Linear, apply
from fisher_da_tf.adaptation.signals import Signals
from fisher_da_tf.assessment.columns import share_distance
from fisher_da_tf.assessment.estimate import NORMAL_QUANTILE, Estimate
from fisher_da_tf.assessment.reference import Observed, Reference

LARGE_LOSS = 0.1  # A batch that costs this much accuracy is what we set out to catch.
_LUCK = 0.01  # An offset counts if luck gives it less often than this.
_ROUNDING = 0.05  # An offset. A run's vectors in bfloat16 lie about 0.03 from its saved model's.
_LEAST_VARIANCE = 0.02  # Of one answer's being right, even for a model that seems perfect.


class Change(NamedTuple):
    """How a batch differs from a reference.

    Attributes:
        offset: The length of its mean difference to the centres, beyond what luck gives, in units
            of an example's distance to its centre. Other class shares alone leave it near 0.
        confidence_drop: How much less sure the model is.
        share_shift: The share of the answers that went to other classes, beyond luck.
        size: The number of its examples.
    """

    offset: float
    confidence_drop: float
    share_shift: float
    size: int

    @property
    def signals(self) -> Signals:
        """What the regressions take."""
        plain = {
            "offset": np.tanh(self.offset),
            "confidence_drop": self.confidence_drop,
            "share_shift": self.share_shift,
        }
        return plain | {f"root_of_{name}": np.sqrt(value) for name, value in plain.items()}


class DriftModel(NamedTuple):
    """The fitted numbers.

    Attributes:
        loss: The accuracy that a changed batch loses.
        least: One batch in twenty loses less, or gains more.
        most: One in twenty loses more.
        matters: Hardly any batch with a `LARGE_LOSS` was expected to lose less than this.
    """

    loss: Linear
    least: Linear
    most: Linear
    matters: float

    def to_json(self) -> str:
        """Returns the file's text."""
        return json.dumps(self._asdict(), indent=1) + "\n"

    @classmethod
    def from_json(cls, text: str) -> "DriftModel":
        """Reads what `to_json` wrote."""
        return cls(**json.loads(text))


class Drift(NamedTuple):
    """A batch, as it is judged without labels.

    Attributes:
        changed: Whether it differs from the run's target by more than luck.
        drifted: Whether it does by enough to matter.
        accuracy: The model's on it.
    """

    changed: bool
    drifted: bool
    accuracy: Estimate


@functools.cache
def packaged() -> DriftModel:
    """Returns the one that `monitor` uses."""
    file = resources.files("fisher_da_tf.assessment") / "drift_model.json"
    return DriftModel.from_json(file.read_text("utf-8"))


def measure_change(reference: Reference, batch: Observed) -> Change:
    """Compares a batch with a reference."""
    size = len(batch.classes)
    shares = np.bincount(reference.centre_of[batch.classes], minlength=len(reference.sizes)) / size
    # Both the batch's mean and the centres are off by luck.
    luck = batch.distances.mean() / size + reference.distance * np.sum(shares**2 / reference.sizes)
    luck *= stats.chi2.isf(_LUCK, reference.dimensions) / reference.dimensions
    excess = np.square(batch.offset).sum() - luck - _ROUNDING**2 * reference.distance
    distance, distance_by_luck = share_distance(reference.counts, reference.count(batch.classes))
    return Change(
        offset=float(np.sqrt(max(excess, 0) / reference.distance)),
        confidence_drop=max(reference.confidence - float(batch.confidences.mean()), 0.0),
        share_shift=max(distance - distance_by_luck, 0.0),
        size=size,
    )


def judge_change(change: Change, before: Estimate, model: DriftModel) -> Drift:
    """Moves the run's range by the expected loss, and widens it by our doubt about that."""
    changed = change.offset > 0
    loss = least = most = 0.0
    if changed:
        loss = float(apply(model.loss, change.signals))
        least = min(float(apply(model.least, change.signals)), loss)
        most = max(float(apply(model.most, change.signals)), loss)
    expected = float(np.clip(before.expected - loss, 0, before.expected))
    variance = max(expected * (1 - expected), _LEAST_VARIANCE)
    luck = NORMAL_QUANTILE * np.sqrt(variance / change.size)
    below = np.linalg.norm([before.expected - before.low, most - loss, luck])
    above = np.linalg.norm([before.high - before.expected, loss - least, luck])
    accuracy = Estimate(float(max(expected - below, 0)), expected, float(min(expected + above, 1)))
    return Drift(changed, changed and loss > model.matters, accuracy)
