"""Examples as training and teachers see them."""

import dataclasses

import numpy as np

# Two marks beside the class numbers: nobody has said, and it is of none of the source's classes.
UNLABELLED, NO_CLASS = -1, -2


@dataclasses.dataclass(frozen=True, eq=False)
class Examples:
    """N examples of one domain, with the labels that training may see.

    Attributes:
        domain: `"source"` or `"target"`.
        arrays: What an encoder stored for each example. A teacher gets vectors [N, D].
        labels: [N], class numbers, -1 for an example without a label, or -2 for one that is of
            none of the classes. A target has those of its `teach` rows alone.
        keys: [N]. Equal examples have equal keys.
    """

    domain: str
    arrays: np.ndarray
    labels: np.ndarray
    keys: np.ndarray

    def __len__(self) -> int:
        return len(self.labels)

    def take(self, rows: np.ndarray) -> "Examples":
        """Returns the examples at `rows`."""
        return Examples(self.domain, self.arrays[rows], self.labels[rows], self.keys[rows])
