"""The target examples that the page shows for a general impression."""

from typing import NamedTuple

import numpy as np

from fisher_da_tf.report.projection import sample_rows
from fisher_da_tf.report.summary import RunSummary

EXAMPLES_SHOWN = 6
GROUPS_SHOWN = 6


class Galleries(NamedTuple):
    """The target rows most worth a look. A group of unknown ones comes with its full size."""

    most_confident: list[int]
    least_confident: list[int]
    changed: list[int]
    unknown: list[tuple[int, list[int]]]


def galleries(summary: RunSummary) -> Galleries:
    """Picks the surest example of each class, the least sure of all, and some changed at random."""
    order = np.argsort(-summary.confidences, kind="stable")
    # Without the limit of one per class, the easiest class would fill the first gallery.
    _, first_of_class = np.unique(summary.predictions[order], return_index=True)
    changed = summary.changed_rows[sample_rows(len(summary.changed_rows), EXAMPLES_SHOWN)]

    def first(rows: np.ndarray) -> list[int]:
        return rows[:EXAMPLES_SHOWN].tolist()

    return Galleries(
        most_confident=first(order[np.sort(first_of_class)]),
        least_confident=first(order[::-1]),
        changed=first(changed),
        unknown=[(len(rows), first(rows)) for rows in summary.unknown_groups[:GROUPS_SHOWN]],
    )
