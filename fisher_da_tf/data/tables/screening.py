"""Telling which of a table's columns are of no use, and where values are missing."""

import itertools
import logging
from collections.abc import Mapping, Sequence

import numpy as np

from fisher_da_tf.data.domain import Domain, listed
from fisher_da_tf.errors import UserError

logger = logging.getLogger(__name__)


def idle_columns(sources: Sequence[Domain]) -> Mapping[str, str]:
    """Returns the names of the columns that cannot predict a class, each with the reason."""
    for source in sources:
        if source.encoding:  # An earlier run has settled them.
            return source.idle
    names = column_names(sources)
    arrays = [source.vectors for source in sources]
    # `fmin` and `fmax` skip NaN, so a column has NaN here only if it has no value at all.
    lowest = np.fmin.reduce([np.fmin.reduce(array) for array in arrays])
    highest = np.fmax.reduce([np.fmax.reduce(array) for array in arrays])
    constant = itertools.compress(names, ~(lowest < highest))
    # In a column of text, one word and gaps are two categories.
    reasons = {
        name: "is constant in the source" for name in constant if name not in sources[0].types
    }
    for source in sources:
        reasons.update(source.idle)
    return reasons


def column_names(domains: Sequence[Domain]) -> Sequence[str]:
    """Returns the names of the columns, or "column 0" and so on if no domain names them."""
    for domain in domains:
        if domain.columns:
            return domain.columns
    return [f"column {index}" for index in range(domains[0].vectors.shape[1])]


def warn_of_missing(domain: Domain, used: Sequence[int]) -> None:
    """Warns of missing numbers in the columns `used`, for a model that fills them in."""
    names = column_names([domain])
    description = _describe_missing(domain, [at for at in used if names[at] not in domain.types])
    if description:
        logger.warning(f"{description} The model fills them in.")


def refuse_missing(domain: Domain, fix: str) -> None:
    """Refuses missing values, for a model that cannot fill them in. `fix` ends the message."""
    if not domain.is_vectors:
        return
    description = _describe_missing(domain, range(domain.vectors.shape[1]))
    if description:
        raise UserError(f"{description} {fix}")


def _describe_missing(domain: Domain, used: Sequence[int]) -> str | None:
    is_missing = np.isnan(domain.vectors)[:, used]
    if not is_missing.any():
        return None
    row_has_gap = is_missing.any(axis=1)
    names = column_names([domain])
    columns = [names[index] for index in np.array(used)[is_missing.any(axis=0)]]
    return (
        f"{domain.name} has missing values in {row_has_gap.sum():,} of its {len(row_has_gap):,} "
        f"rows, first in row {domain.ids[row_has_gap.argmax()]} (counted from 0). The columns are "
        f"{listed(columns)}."
    )
