"""From tables as they were read to the vectors of a task."""

import dataclasses
import logging
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from fisher_da_tf.data.cache import content_keys
from fisher_da_tf.data.domain import Domain, listed
from fisher_da_tf.data.readers.options import Preparation
from fisher_da_tf.data.readers.text_files import column_key
from fisher_da_tf.data.tables import scaling
from fisher_da_tf.data.tables.encoding import as_encoded, encoded, fit_encoding
from fisher_da_tf.data.tables.screening import column_names, idle_columns, warn_of_missing
from fisher_da_tf.data.tables.units import in_units_of
from fisher_da_tf.errors import UserError

# A wider table is taken for an embedding, whose columns have no units and are slow to rank.
_MAX_RANKED_COLUMNS = 256

logger = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True, eq=False)
class Features:
    """How a table's columns become a vector of D features, and how a model takes that.

    Attributes:
        columns: The table's own columns, if they have names.
        types: The type of each one that holds no numbers.
        unused: Those that are left out.
        encoding: The JSON of a `TableEncoder`. Without one, the features are the columns.
        used: The indices of the features that a model uses, in the order of their names.
        encoded: [D], whether each feature stands for text, and so needs no scaling.
        fills: [D], what stands for a missing value.
        is_robust: Whether scaling disregards wild cells.
    """

    columns: tuple[str, ...] | None
    types: Mapping[str, str]
    unused: Sequence[str]
    encoding: str | None
    used: np.ndarray
    encoded: np.ndarray
    fills: np.ndarray
    is_robust: bool

    def scaling(self, source: np.ndarray) -> dict[str, list[float]]:
        """Returns the arguments of a `ColumnScaling` that standardises by a source [M, D]."""
        # A column may vary between several sources, and not in the one that is kept.
        is_constant = (np.ptp(source, axis=0) == 0) & ~self.encoded
        used = self.used
        if not is_constant[used].all():
            used = used[~is_constant[used]]
        means = source.mean(axis=0, dtype="float64")
        deviations = source.std(axis=0, dtype="float64")
        if self.is_robust:
            numbers = ~self.encoded
            means[numbers], deviations[numbers] = scaling.robust_moments(source[:, numbers])
        deviations[is_constant | self.encoded] = 1.0
        arguments = {"fills": self.fills, "means": means, "deviations": deviations}
        return {"used": used.tolist()} | {key: x[used].tolist() for key, x in arguments.items()}


class Prepared(NamedTuple):
    """Domains without gaps, and for each row a hash that ignores units and the columns' order."""

    sources: Sequence[Domain]
    target: Domain
    features: Features
    source_keys: np.ndarray
    target_keys: np.ndarray


def prepare(
    sources: Sequence[Domain], labels: np.ndarray, target: Domain, preparation: Preparation
) -> Prepared:
    """Leaves out idle columns, encodes those of text, converts units, and fills in gaps.

    Args:
        sources: The labelled tables, with the target's columns.
        labels: The class ids of their rows, concatenated.
        target: The unlabelled table.
        preparation: `ALL`, or `NUMBERS` to leave units and wild cells as they are.
    """
    names = column_names([*sources, target])
    columns = next((domain.columns for domain in sources if domain.columns), None)
    idle = idle_columns(sources)
    used = _used_columns(sources[0].name, names, idle, by_name=bool(columns))
    for domain in (*sources, target):
        if not domain.encoding:
            warn_of_missing(domain, used)
    source_keys = np.concatenate([_sort_keys(source, used) for source in sources])
    target_keys = _sort_keys(target, used)

    as_read = target
    types = target.types
    encoding = None
    number_names = list(names)
    if types:
        orders = np.lexsort((source_keys, labels)), np.argsort(target_keys)
        used_names = [names[index] for index in used]
        sources, target, encoding = _encode(sources, labels, target, used_names, orders)
        number_names = [name for name in used_names if name not in types]
        used = list(range(target.vectors.shape[1]))

    width = target.vectors.shape[1]
    fills = np.full(width, np.nan, "float32")
    is_robust = preparation is Preparation.ALL
    if is_robust:
        if len(number_names) <= _MAX_RANKED_COLUMNS:
            in_use = {index: name for index, name in enumerate(number_names) if index in used}
            sources = [in_units_of(target, source, in_use) for source in sources]
        fills = scaling.telling_fills([x.vectors for x in sources], labels, target.vectors)
    sources, target, fills = _filled(sources, target, fills, used)
    if target.array is not as_read.array:
        target = dataclasses.replace(target, as_read=(as_read, np.arange(len(target))))
    features = Features(
        columns=columns,
        types=types,
        unused=list(idle),
        encoding=encoding,
        used=np.array(used),
        encoded=np.arange(width) >= len(number_names),
        fills=fills,
        is_robust=is_robust,
    )
    return Prepared(sources, target, features, source_keys, target_keys)


def _used_columns(
    source: str, names: Sequence[str], idle: Mapping[str, str], by_name: bool
) -> list[int]:
    used = [index for index, name in enumerate(names) if name not in idle]
    if not used:
        raise UserError(
            f"{source} has no column that could tell its classes apart: each of {listed(names)} is "
            "constant, or looks like an id or a date. Add columns of measurements. If one is "
            "taken for an id or a date, add --column_types=name:number."
        )
    for reason in dict.fromkeys(idle.values()):
        columns = [name for name in idle if idle[name] == reason]
        logger.warning(
            f"{source}: these columns are left out, as each {reason}: {listed(columns)}."
        )
    if by_name:
        used.sort(key=lambda index: (column_key(names[index]), names[index]))
    return used


def _sort_keys(domain: Domain, used: Sequence[int]) -> np.ndarray:
    if domain.encoding:
        return content_keys(domain)
    values = domain.vectors[:, used]
    if np.isnan(values).any():
        values = np.where(np.isnan(values), np.nan_to_num(scaling.medians(values)), values)
    if len(used) <= _MAX_RANKED_COLUMNS:
        values = np.stack([_ranks(column) for column in values.T], axis=1)
    return content_keys(dataclasses.replace(domain, array=values))


def _ranks(column: np.ndarray) -> np.ndarray:
    """Ranks from 1, with the lowest for ties. `scipy.stats.rankdata` is several times as slow."""
    _, value_indices, counts = np.unique(column, return_inverse=True, return_counts=True)
    rank_of_value = np.cumsum(counts) - counts + 1
    return rank_of_value.astype("<i4")[value_indices]


def _encode(
    sources: Sequence[Domain],
    labels: np.ndarray,
    target: Domain,
    used: Sequence[str],
    orders: tuple[np.ndarray, np.ndarray],
) -> tuple[list[Domain], Domain, str]:
    """Encodes every domain: as an earlier run among the sources did, or else anew."""
    encoding = next((source.encoding for source in sources if source.encoding), None)
    scores: Mapping[str, np.ndarray] = {}
    if encoding is None:
        encoding, scores = fit_encoding(sources, labels, target, used, orders)
    domains = []
    start = 0
    for source in sources:
        own = {name: values[start : start + len(source)] for name, values in scores.items()}
        domains.append(
            as_encoded(source, encoding) if source.encoding else encoded(source, encoding, own)
        )
        start += len(source)
    return domains, encoded(target, encoding, {}), encoding


def _filled(
    sources: Sequence[Domain], target: Domain, telling: np.ndarray, used: Sequence[int]
) -> tuple[list[Domain], Domain, np.ndarray]:
    """Fills gaps with `telling` values, or a domain's own medians. Also returns the target's."""

    def first_known(*choices: np.ndarray) -> np.ndarray:
        known = choices[0]
        for choice in choices[1:]:
            known = np.where(np.isnan(known), choice, known)
        return known

    domains = [target, *sources]
    medians = [scaling.medians(domain.vectors) for domain in domains]
    fills = np.nan_to_num(first_known(telling, *medians))
    is_used = np.isin(np.arange(len(fills)), used)
    for index, domain in enumerate(domains):
        if not is_used.all() or np.isnan(domain.vectors).any():
            array = first_known(domain.vectors, first_known(telling, medians[index], fills))
            array[:, ~is_used] = 0
            domains[index] = dataclasses.replace(domain, array=array)
    return domains[1:], domains[0], fills
