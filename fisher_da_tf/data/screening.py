"""Choosing which of a table's columns a model uses, and imputing its missing values."""

import dataclasses
import itertools
import logging
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from fisher_da_tf.data.cache import content_keys
from fisher_da_tf.data.domain import Domain, listed
from fisher_da_tf.data.readers.tables import column_key
from fisher_da_tf.errors import UserError

# A wider table is taken for an embedding, whose columns have no units and are slow to rank.
_MAX_RANKED_COLUMNS = 256

logger = logging.getLogger(__name__)


class Screening(NamedTuple):
    """Which of a table's D columns a model uses, and what it puts in place of a missing value.

    Attributes:
        used: The indices of the columns that it uses, in the order of their names.
        fills: [D], the target's medians, or the source's where the target has no value at all.
    """

    used: np.ndarray
    fills: np.ndarray

    @classmethod
    def of(cls, sources: Sequence[Domain], target: Domain) -> "Screening":
        """Leaves out constant columns, ids and dates. Warns of those, and of missing values."""
        names = column_names(sources)
        reasons = idle_columns(sources)
        used = [index for index, name in enumerate(names) if name not in reasons]
        if not used:
            raise UserError(
                f"{sources[0].name} has no column that could tell its classes apart: each of "
                f"{listed(names)} is constant, or looks like an id or a date. Add columns of "
                "measurements. If one is taken for an id or a date by its name, rename it."
            )
        for reason in dict.fromkeys(reasons.values()):
            columns = [name for name in reasons if reasons[name] == reason]
            logger.warning(
                f"{sources[0].name}: these columns are left out, as each {reason}: "
                f"{listed(columns)}."
            )
        for domain in (*sources, target):
            warn_of_missing(domain, used)

        if any(source.columns for source in sources):
            used.sort(key=lambda index: (column_key(names[index]), names[index]))
        fills = _medians(target)
        for source in sources:
            if np.isnan(fills).any():
                fills = np.where(np.isnan(fills), _medians(source), fills)
        return cls(np.array(used), np.nan_to_num(fills))

    def cleaned(self, domain: Domain) -> Domain:
        """Returns a domain with its own medians for missing values, and 0 in unused columns."""
        vectors = _vectors(domain)
        is_used = np.isin(np.arange(len(self.fills)), self.used)
        is_missing = np.isnan(vectors)
        if is_used.all() and not is_missing.any():
            return domain
        medians = _medians(domain)
        medians = np.where(np.isnan(medians), self.fills, medians)
        filled = np.where(is_missing, medians, vectors)
        filled[:, ~is_used] = 0
        return dataclasses.replace(domain, array=filled)

    def sort_keys(self, domain: Domain) -> np.ndarray:
        """Returns a hash [N] of each row that ignores units, column order and unused columns."""
        values = _vectors(domain)[:, self.used]
        if len(self.used) <= _MAX_RANKED_COLUMNS:
            values = np.stack([_ranks(column) for column in values.T], axis=1)
        return content_keys(dataclasses.replace(domain, array=values))


def idle_columns(sources: Sequence[Domain]) -> Mapping[str, str]:
    """Returns the names of the columns that cannot predict a class, each with the reason."""
    names = column_names(sources)
    arrays = [_vectors(source) for source in sources]
    # `fmin` and `fmax` skip NaN, so a column has NaN here only if it has no value at all.
    lowest = np.fmin.reduce([np.fmin.reduce(array) for array in arrays])
    highest = np.fmax.reduce([np.fmax.reduce(array) for array in arrays])
    varies = lowest < highest
    reasons = dict.fromkeys(itertools.compress(names, ~varies), "is constant in the source")
    for source in sources:
        reasons.update(source.idle)
    return reasons


def column_names(domains: Sequence[Domain]) -> Sequence[str]:
    """Returns the names of the columns, or "column 0" and so on if no domain names them."""
    for domain in domains:
        if domain.columns:
            return domain.columns
    width = _vectors(domains[0]).shape[1]
    return [f"column {index}" for index in range(width)]


def warn_of_missing(domain: Domain, used: Sequence[int]) -> None:
    """Warns of missing values in the columns `used`, for a model that fills them in."""
    description = _describe_missing(domain, used)
    if description:
        logger.warning(f"{description} They are filled in with the medians that training saw.")


def refuse_missing(domain: Domain, fix: str) -> None:
    """Refuses missing values, for a model that cannot fill them in. `fix` ends the message."""
    if not domain.is_vectors:
        return
    all_columns = range(_vectors(domain).shape[1])
    description = _describe_missing(domain, all_columns)
    if description:
        raise UserError(f"{description} {fix}")


def _describe_missing(domain: Domain, used: Sequence[int]) -> str | None:
    is_missing = np.isnan(_vectors(domain))[:, used]
    if not is_missing.any():
        return None
    row_has_gap = is_missing.any(axis=1)
    names = column_names([domain])
    columns = [names[index] for index in np.array(used)[is_missing.any(axis=0)]]
    return (
        f"{domain.name} has missing values in {row_has_gap.sum():,} of its {len(row_has_gap):,} "
        f"rows, first in row {row_has_gap.argmax()} (counted from 0). The columns are "
        f"{listed(columns)}."
    )


def _ranks(column: np.ndarray) -> np.ndarray:
    """Ranks from 1, with the lowest for ties. `scipy.stats.rankdata` is several times as slow."""
    _, value_indices, counts = np.unique(column, return_inverse=True, return_counts=True)
    rank_of_value = np.cumsum(counts) - counts + 1
    return rank_of_value.astype("<i4")[value_indices]


def _medians(domain: Domain) -> np.ndarray:
    """Returns each column's median, or NaN if it has no value."""
    medians = []
    for column in _vectors(domain).T:
        known = column[~np.isnan(column)]
        medians.append(np.median(known) if len(known) else np.nan)
    return np.array(medians, "float32")


def _vectors(domain: Domain) -> np.ndarray:
    assert domain.array is not None
    return domain.array
