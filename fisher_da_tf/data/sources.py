"""The examples of one or several source domains, in one row."""

import dataclasses
import functools
from collections.abc import Iterator, Sequence

import numpy as np

from fisher_da_tf.data.domain import Domain
from fisher_da_tf.data.screening import Screening


@dataclasses.dataclass(frozen=True, eq=False)
class Sources:
    """N examples, each from one of `domains`, which may be in different formats.

    Attributes:
        origins: [N], each example's domain.
        rows: [N], its row there.
        screening: What became of a table's columns, if they were screened.
    """

    domains: tuple[Domain, ...]
    origins: np.ndarray
    rows: np.ndarray
    screening: Screening | None = None

    @classmethod
    def of(cls, domains: Sequence[Domain], screening: Screening | None = None) -> "Sources":
        """Puts domains end to end."""
        sizes = [len(domain) for domain in domains]
        rows = np.concatenate([np.arange(size) for size in sizes])
        return cls(tuple(domains), np.repeat(np.arange(len(sizes)), sizes), rows, screening)

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def name(self) -> str:
        """What to call them together."""
        return " + ".join(domain.name for domain in self.domains)

    @property
    def columns(self) -> tuple[str, ...] | None:
        """The names of their columns, if any of them has names."""
        return next((domain.columns for domain in self.domains if domain.columns), None)

    @property
    def shares(self) -> np.ndarray:
        """Each domain's share of the examples."""
        return np.bincount(self.origins, minlength=len(self.domains)) / len(self)

    @functools.cached_property
    def vectors(self) -> np.ndarray | None:
        """[N, D], unless the examples are images."""
        if not self.domains[0].is_vectors:
            return None
        places, parts = zip(*self.parts(), strict=True)
        return np.concatenate([part.array for part in parts])[np.argsort(np.concatenate(places))]

    def parts(self) -> Iterator[tuple[np.ndarray, Domain]]:
        """Yields the places of each domain's examples, and those examples."""
        for origin in np.unique(self.origins):
            places = np.flatnonzero(self.origins == origin)
            yield places, self.domains[origin].take(self.rows[places])

    def take(self, indices: np.ndarray) -> "Sources":
        """Returns the examples at `indices`, in that order."""
        return dataclasses.replace(self, origins=self.origins[indices], rows=self.rows[indices])
