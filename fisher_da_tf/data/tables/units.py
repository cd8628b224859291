"""Finding a column that the target gives in another unit than a source does."""

import dataclasses
import logging
from collections.abc import Mapping

import numpy as np

from fisher_da_tf.data.domain import Domain

_LEAST_FACTOR = 7.0  # Real shifts stretch a column by a few times, and most units by ten or more.
_LEAST_LEAP = 2.0
_FEWEST_VALUES = 10
_QUANTILES = (0.25, 0.5, 0.75, 0.9)

logger = logging.getLogger(__name__)


def in_units_of(target: Domain, source: Domain, names: Mapping[int, str]) -> Domain:
    """Returns the source in the target's units, for the columns that `names` has by their index."""
    logs = {
        index: _log_ratios(source.vectors[:, index], target.vectors[:, index]) for index in names
    }
    drift = _largest_drift([np.abs(ratios).min() for ratios in logs.values()])
    factors = np.ones(source.vectors.shape[1], "float32")
    for index, name in names.items():
        factors[index] = _factor(logs[index], drift)
        if factors[index] != 1:
            logger.warning(
                f"Column {name!r} is about {factors[index]:.3g} times as large in {target.name} "
                f"as in {source.name}. That is taken for another unit: the source is converted, "
                "and the model takes the target's."
            )
    if (factors == 1).all():
        return source
    return dataclasses.replace(source, array=source.vectors * factors)


def _log_ratios(source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Returns how many powers of ten the target's sizes lie above the source's."""
    source_sizes = _sizes(source)
    target_sizes = _sizes(target)
    if not (source_sizes.all() and target_sizes.all()):
        return np.zeros(1)
    return np.log10(target_sizes / source_sizes)


def _largest_drift(moves: list[float]) -> float:
    """Returns the largest move that is no unit's. Columns drift by degrees, and a unit leaps."""
    drift = 0.0
    for move in sorted(moves):
        if move >= max(np.log10(_LEAST_FACTOR), drift + np.log10(_LEAST_LEAP)):
            break
        drift = move
    return drift


def _factor(logs: np.ndarray, drift: float) -> float:
    """Returns the ratio of the spreads, if small and large values alike differ by about as much."""
    move = np.abs(logs).min()
    if move <= drift or np.ptp(logs) > move / 2:
        return 1.0
    # Most units differ by a power of ten, and a shift blurs the estimate.
    power = np.round(logs[0])
    return float(10 ** (power if abs(logs[0] - power) < np.log10(1.6) else logs[0]))


def _sizes(column: np.ndarray) -> np.ndarray:
    """Returns a column's spread, and quantiles of its magnitudes. Zeros have no unit."""
    values = column[np.isfinite(column) & (column != 0)].astype("float64")
    if len(np.unique(values)) < _FEWEST_VALUES:
        return np.zeros(1)
    spread = np.diff(np.quantile(values, (0.1, 0.9)))
    return np.append(spread, np.quantile(np.abs(values), _QUANTILES))
