"""Fitting one regression on named signals, and one margin by conformal quantiles."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from sklearn.linear_model import GammaRegressor

from fisher_da_tf.adaptation.meta_model import INTERCEPT, Linear, Margin, apply
from fisher_da_tf.adaptation.signals import Signals

_DIGITS = 4


class Sample(NamedTuple):
    """One task's part of a regression's data: some rows' signals and outcomes, and their weight."""

    signals: Signals
    outcomes: np.ndarray
    weight: float


def fit_linear(estimator: Any, samples: Sequence[Sample], standardise: bool = True) -> Linear:
    """Fits one of scikit-learn's linear models. The samples' weights are scaled to sum to 1."""
    names = list(dict.fromkeys(name for sample in samples for name in sample.signals))
    x = np.concatenate([_table(sample, names) for sample in samples])
    y = np.concatenate([np.atleast_1d(sample.outcomes) for sample in samples])
    sizes = np.array([np.size(sample.outcomes) for sample in samples])
    weights = np.repeat([sample.weight for sample in samples] / sizes, sizes)
    origin = x.mean(axis=0)
    scale = x.std(axis=0) + 1e-2 if standardise else 1.0
    estimator.fit((x - origin) / scale, y, sample_weight=weights / weights.sum())
    coefficients = np.ravel(estimator.coef_) / scale
    intercept = np.ravel(estimator.intercept_)[0] - coefficients @ origin
    values = np.round([intercept, *coefficients], _DIGITS).tolist()
    return dict(zip([INTERCEPT, *names], values, strict=True))


def fit_margin(errors: Sequence[Sample], tail: float, penalty: float = 1.0) -> Margin:
    """Fits the size of left-out `errors`, truth minus estimate, and leaves two tails out."""
    sizes = [each._replace(outcomes=np.abs(each.outcomes) + 0.005) for each in errors]
    log_scale = fit_linear(GammaRegressor(alpha=0.02 * penalty), sizes)
    scaled = [each.outcomes / np.exp(apply(log_scale, each.signals)) for each in errors]
    weights = [each.weight for each in errors]
    return Margin(log_scale, quantile(scaled, weights, tail), quantile(scaled, weights, 1 - tail))


def quantile(values: Sequence[Any], weights: Sequence[float], level: float) -> float:
    """Returns a weighted quantile."""
    found = np.quantile(values, level, weights=weights, method="inverted_cdf")
    return round(float(found), _DIGITS)


def _table(sample: Sample, names: Sequence[str]) -> np.ndarray:
    table = np.empty((np.size(sample.outcomes), len(names)))
    for column, name in enumerate(names):
        table[:, column] = sample.signals.get(name, 0.0)
    return table
