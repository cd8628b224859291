"""The method's fitted numbers. `benchmarks/meta_model` writes them to `meta_model.json`."""

import dataclasses
import functools
import json
from importlib import resources
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from fisher_da_tf.adaptation.signals import Signals

# A regression's coefficient for each signal, by name, and for `INTERCEPT`.
Linear: TypeAlias = dict[str, float]
INTERCEPT = "1"


def apply(model: Linear, signals: Signals) -> np.ndarray:
    """Returns a regression's prediction. A signal that it does not know counts for nothing."""
    terms = (model[name] * np.asarray(value) for name, value in signals.items() if name in model)
    return sum(terms, np.asarray(model[INTERCEPT]))


class Margin(NamedTuple):
    """How far the truth lay from an estimate, in families that the estimate was not fitted to.

    Attributes:
        log_scale: The logarithm of the error's usual size.
        low: The conformal quantile of the error below the estimate, in units of that size.
        high: The one above.
    """

    log_scale: Linear
    low: float
    high: float

    def around(self, expected: float, signals: Signals) -> tuple[float, float]:
        """Returns a range that holds the estimate."""
        scale = float(np.exp(apply(self.log_scale, signals)))
        return expected + min(self.low, 0) * scale, expected + max(self.high, 0) * scale


@dataclasses.dataclass(frozen=True, eq=False)
class MetaModel:
    """Small regressions from signals to all that a run cannot measure.

    Attributes:
        log_weight: Of a candidate.
        right: The log-odds that the ensemble's answer for a row is right.
        accuracy: The margin around the mean of such probabilities.
        right_if_taught: As `right`, once teach rows have corrected the ensemble.
        accuracy_if_taught: Its margin.
        gain: The accuracy that adaptation adds, per prediction that it changes.
        gain_margin: Its margin.
        unknown: The log-odds that a row is of no class, in a target that has such rows.
        presence: The log-odds that a target has them.
        suspected: Few targets without them have higher log-odds.
        evident: Hardly any has higher ones.
        unknown_if_expected: As `unknown`, where a user only expects such rows.
        for_names: All of these again, for a run that starts from class names.
    """

    log_weight: Linear
    right: Linear
    accuracy: Margin
    right_if_taught: Linear
    accuracy_if_taught: Margin
    gain: Linear
    gain_margin: Margin
    unknown: Linear
    presence: Linear
    suspected: float
    evident: float
    unknown_if_expected: Linear
    for_names: "MetaModel | None" = None

    def to_json(self) -> str:
        """Returns the file's text."""
        return json.dumps(self, default=vars, ensure_ascii=False, indent=1) + "\n"

    @classmethod
    def from_json(cls, text: str) -> "MetaModel":
        """Reads what `to_json` wrote."""
        return cls._of(json.loads(text))

    @classmethod
    def _of(cls, stored: dict[str, Any]) -> "MetaModel":
        margins = {name: Margin(*part) for name, part in stored.items() if isinstance(part, list)}
        fields: dict[str, Any] = stored | margins
        if fields.get("for_names"):
            fields["for_names"] = cls._of(fields["for_names"])
        return cls(**fields)


@functools.cache
def packaged() -> MetaModel:
    """Returns the one that every run uses."""
    file = resources.files("fisher_da_tf.adaptation") / "meta_model.json"
    return MetaModel.from_json(file.read_text("utf-8"))
