"""Short names for an example's content, by which an answer finds its example again.

Users keep these in their answers files, so the same example must give the same fingerprint in
every release.
"""

import collections
import functools
import hashlib
from collections.abc import Sequence

import numpy as np

from fisher_da_tf.data.domain import Domain
from fisher_da_tf.data.readers.text_files import column_key

# The letters keep a spreadsheet from reading a fingerprint such as 12e345 as a number.
PREFIX = "fp"
DIGITS = 12


def fingerprints(domain: Domain, rows: Sequence[int] | np.ndarray) -> list[str]:
    """Returns the fingerprint of each of `rows`, such as `fp3fa9c1d2e4b7`.

    It depends on a picture's bytes or a row's values. It does not depend on the file's name, the
    row's place, the order of named columns, or the example's label.
    """
    if domain.paths is not None:
        return [_fingerprint(domain.paths[row].read_bytes()) for row in rows]
    assert domain.array is not None
    if not domain.is_vectors:
        return [_fingerprint(domain.array[row].tobytes()) for row in rows]
    order = _column_order(domain)
    return [_fingerprint(_vector_bytes(domain.array[row, order])) for row in rows]


class FingerprintIndex:
    """Looks up a domain's examples by their fingerprints.

    Args:
        domain: The examples.
        with_more_columns: The same rows with further columns, whose fingerprints count as well.
    """

    def __init__(self, domain: Domain, with_more_columns: Domain | None = None) -> None:
        self._domains = [domain]
        if with_more_columns is not None:
            self._domains.append(with_more_columns)
        # The questions may have been drawn by a run that took a table's numbers alone.
        self._domains += [table.numbers_only() for table in self._domains if table.types]

    def matches(self, row: int, fingerprint: str) -> bool:
        """Whether `row` has this fingerprint. Only that one example is read."""
        return any(fingerprints(domain, [row]) == [fingerprint] for domain in self._domains)

    def rows(self, fingerprint: str) -> list[int]:
        """Returns the rows with this fingerprint. The first call reads every example."""
        return self._rows_by_fingerprint.get(fingerprint, [])

    @functools.cached_property
    def _rows_by_fingerprint(self) -> dict[str, list[int]]:
        index = collections.defaultdict(list)
        for domain in self._domains:
            # A list may name a file twice, which is still one example.
            _, first_rows = np.unique(domain.ids, return_index=True)
            rows = sorted(first_rows.tolist())
            for row, fingerprint in zip(rows, fingerprints(domain, rows), strict=True):
                index[fingerprint].append(row)
        return index


def _fingerprint(content: bytes) -> str:
    return PREFIX + hashlib.sha256(content).hexdigest()[:DIGITS]


def _column_order(domain: Domain) -> np.ndarray | slice:
    if domain.columns is None:
        return slice(None)
    keys = [(column_key(name), name) for name in domain.columns]
    return np.array(sorted(range(len(keys)), key=keys.__getitem__))


def _vector_bytes(vector: np.ndarray) -> bytes:
    """Returns the same bytes for equal values, although zero and NaN have several bit patterns."""
    values = vector.astype("<f4")
    values[values == 0] = 0
    values[np.isnan(values)] = np.nan
    return values.tobytes()
