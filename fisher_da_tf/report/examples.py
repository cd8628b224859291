"""The target examples that the report shows for a general impression."""

from typing import NamedTuple

import numpy as np

from fisher_da_tf.report.projection import sample_rows
from fisher_da_tf.report.summary import RunSummary

EXAMPLES_SHOWN = 6
GROUPS_SHOWN = 6


class Galleries(NamedTuple):
    """The target rows most worth a look.

    Attributes:
        most_confident: The most confident prediction of each class.
        least_confident: The least confident predictions of all.
        changed: A random few whose prediction adaptation changed.
        unknown: For each group of rows predicted as unknown, its size and its first rows.
    """

    most_confident: list[int]
    least_confident: list[int]
    changed: list[int]
    unknown: list[tuple[int, list[int]]]


def galleries(summary: RunSummary) -> Galleries:
    """Picks the rows of each gallery."""
    by_confidence = np.argsort(-summary.confidences, kind="stable")
    # Without the limit of one per class, the easiest class would fill the first gallery.
    _, first_of_class = np.unique(summary.predictions[by_confidence], return_index=True)
    changed = summary.changed_rows[sample_rows(len(summary.changed_rows), EXAMPLES_SHOWN)]

    def first(rows: np.ndarray) -> list[int]:
        return rows[:EXAMPLES_SHOWN].tolist()

    return Galleries(
        most_confident=first(by_confidence[np.sort(first_of_class)]),
        least_confident=first(by_confidence[::-1]),
        changed=first(changed),
        unknown=[(len(rows), first(rows)) for rows in summary.unknown_groups[:GROUPS_SHOWN]],
    )
