"""Which of a table's columns a model uses, and what stands in for a missing value."""

import dataclasses
import logging
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from fisher_da_tf.data.cache import content_keys
from fisher_da_tf.data.domain import Domain, listed
from fisher_da_tf.data.readers.tables import column_key
from fisher_da_tf.errors import UserError

_MOST_RANKED = 256  # Columns. More are an embedding, which has no units, and slow to sort.

logger = logging.getLogger(__name__)


class Screening(NamedTuple):
    """What a model makes of D columns.

    Attributes:
        used: The indices of those that count, in the order of their names.
        fills: [D], the target's medians, or the source's where the target has no value at all.
    """

    used: np.ndarray
    fills: np.ndarray

    @classmethod
    def of(cls, sources: Sequence[Domain], target: Domain) -> "Screening":
        """Screens the columns, and warns of what is left out or filled in."""
        names, reasons = column_names(sources), idle_columns(sources)
        used = [at for at, name in enumerate(names) if name not in reasons]
        if not used:
            raise UserError(
                f"{sources[0].name} has no column that could tell its classes apart: each is "
                "constant, or identifies or dates its rows. Add features, or if that is wrong, "
                "pass --screen_columns=false."
            )
        for reason in dict.fromkeys(reasons.values()):
            own = [name for name in reasons if reasons[name] == reason]
            logger.warning(f"{sources[0].name}: left out, as each {reason}: {listed(own)}.")
        for domain in (*sources, target):
            warn_of_missing(domain, used)
        if any(source.columns for source in sources):
            used.sort(key=lambda at: (column_key(names[at]), names[at]))
        fills = _medians(target)
        for source in sources:
            if np.isnan(fills).any():
                fills = np.where(np.isnan(fills), _medians(source), fills)
        return cls(np.array(used), np.nan_to_num(fills))

    def cleaned(self, domain: Domain) -> Domain:
        """Returns a domain with its own medians for missing values, and 0 in unused columns."""
        vectors = _vectors(domain)
        is_used, missing = np.isin(np.arange(len(self.fills)), self.used), np.isnan(vectors)
        if is_used.all() and not missing.any():
            return domain
        own = _medians(domain)
        filled = np.where(missing, np.where(np.isnan(own), self.fills, own), vectors)
        filled[:, ~is_used] = 0
        return dataclasses.replace(domain, array=filled)

    def shuffling_keys(self, domain: Domain) -> np.ndarray:
        """Returns digests [N] of the rows that no column's unit or place, and no id, changes."""
        used = _vectors(domain)[:, self.used]
        if len(self.used) <= _MOST_RANKED:
            used = np.stack([*map(_ranks, used.T)], axis=1)
        return content_keys(dataclasses.replace(domain, array=used))


def idle_columns(sources: Sequence[Domain]) -> Mapping[str, str]:
    """Says why each column that tells nothing of the sources' classes does not, by name."""
    arrays, names = [*map(_vectors, sources)], column_names(sources)
    low = np.fmin.reduce([np.fmin.reduce(array) for array in arrays])
    high = np.fmax.reduce([np.fmax.reduce(array) for array in arrays])
    reasons = {
        names[at]: "is constant in the source" for at in np.flatnonzero(~(low < high)).tolist()
    }
    for source in sources:
        reasons |= source.idle
    return reasons


def warn_of_missing(domain: Domain, used: Sequence[int]) -> None:
    """Counts the missing values in some columns, for a model that fills them in."""
    if found := _missing(domain, used):
        logger.warning(f"{found} They are filled in with the medians that training saw.")


def refuse_missing(domain: Domain, fix: str) -> None:
    """Refuses missing values, for a model that cannot fill them in."""
    if domain.is_vectors and (found := _missing(domain, range(_vectors(domain).shape[1]))):
        raise UserError(f"{found} {fix}")


def _missing(domain: Domain, used: Sequence[int]) -> str | None:
    missing, names = np.isnan(_vectors(domain))[:, used], column_names([domain])
    if not missing.any():
        return None
    rows, columns = missing.any(axis=1), np.array(used)[missing.any(axis=0)]
    return (
        f"{domain.name} has missing values in {rows.sum():,} of its {len(rows):,} rows, first in "
        f"row {rows.argmax()} (counted from 0). The columns are "
        f"{listed([names[at] for at in columns])}."
    )


def _ranks(column: np.ndarray) -> np.ndarray:
    """Ranks from 1, with the lowest for ties. `scipy.stats.rankdata` is several times as slow."""
    _, places, counts = np.unique(column, return_inverse=True, return_counts=True)
    return (np.cumsum(counts) - counts + 1).astype("<i4")[places]


def column_names(domains: Sequence[Domain]) -> Sequence[str]:
    """Returns the names of the columns, or numbers them."""
    numbers = [f"column {at}" for at in range(_vectors(domains[0]).shape[1])]
    return next((domain.columns for domain in domains if domain.columns), numbers)


def _medians(domain: Domain) -> np.ndarray:
    known = (column[~np.isnan(column)] for column in _vectors(domain).T)
    return np.array([np.median(x) if len(x) else np.nan for x in known], "float32")


def _vectors(domain: Domain) -> np.ndarray:
    assert domain.array is not None
    return domain.array
