"""The examples of one or several source domains, as one sequence."""

import dataclasses
import functools
from collections.abc import Iterator, Sequence

import numpy as np

from fisher_da_tf.data.domain import Domain
from fisher_da_tf.data.tables.preparing import Features


@dataclasses.dataclass(frozen=True, eq=False)
class Sources:
    """N examples, each from one of `domains`, which may be in different formats.

    Attributes:
        domains: The source domains, whole.
        origins: [N], the index in `domains` of each example's domain.
        rows: [N], each example's row in its domain.
        features: How a table's columns became these examples, if they were prepared.
    """

    domains: tuple[Domain, ...]
    origins: np.ndarray
    rows: np.ndarray
    features: Features | None = None

    @classmethod
    def of(cls, domains: Sequence[Domain], features: Features | None = None) -> "Sources":
        """Concatenates domains."""
        sizes = [len(domain) for domain in domains]
        origins = np.repeat(np.arange(len(domains)), sizes)
        rows = np.concatenate([np.arange(size) for size in sizes])
        return cls(tuple(domains), origins, rows, features)

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def name(self) -> str:
        """The domains' names, joined for a message."""
        return " + ".join(domain.name for domain in self.domains)

    @property
    def columns(self) -> tuple[str, ...] | None:
        """The names of their columns, if any of them has names."""
        if self.features:
            return self.features.columns
        return next((domain.columns for domain in self.domains if domain.columns), None)

    @property
    def encoding(self) -> str | None:
        """The JSON of the `TableEncoder` that made their vectors, if one did."""
        return self.features.encoding if self.features else None

    @property
    def shares(self) -> np.ndarray:
        """The fraction of the examples that each domain holds."""
        return np.bincount(self.origins, minlength=len(self.domains)) / len(self)

    @functools.cached_property
    def vectors(self) -> np.ndarray | None:
        """The examples as [N, D], or None if they are images."""
        if not self.domains[0].is_vectors:
            return None
        indices, parts = zip(*self.parts(), strict=True)
        grouped_by_domain = np.concatenate([part.array for part in parts])
        return grouped_by_domain[np.argsort(np.concatenate(indices))]

    def parts(self) -> Iterator[tuple[np.ndarray, Domain]]:
        """Yields, for each domain, the indices of its examples among the N, and those examples."""
        for origin in np.unique(self.origins):
            indices = np.flatnonzero(self.origins == origin)
            yield indices, self.domains[origin].take(self.rows[indices])

    def locate(self, index: int) -> tuple[Domain, int]:
        """Returns the domain of one of the N examples, and its row there."""
        return self.domains[self.origins[index]], int(self.rows[index])

    def take(self, indices: np.ndarray) -> "Sources":
        """Returns the examples at `indices`, in that order."""
        return dataclasses.replace(self, origins=self.origins[indices], rows=self.rows[indices])
