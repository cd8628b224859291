"""The target examples that the page shows, with their thumbnails."""

import base64
import io
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageOps

from fisher_da_tf.report.projection import sample_rows
from fisher_da_tf.report.summary import RunSummary

EXAMPLES_SHOWN = 12
THUMBNAIL_SIZE = 160


class Example(NamedTuple):
    """A target row, and its image as a data URL if it has one that can still be read."""

    row: int
    thumbnail: str | None


class Galleries(NamedTuple):
    """The examples most worth a look."""

    most_confident: list[Example]
    least_confident: list[Example]
    changed: list[Example]


def galleries(summary: RunSummary) -> Galleries:
    """Picks the surest example of each class, the least sure of all, and some changed at random."""
    order = np.argsort(-summary.confidences, kind="stable")
    # Without the limit of one per class, the easiest class would fill the first gallery.
    _, first_of_class = np.unique(summary.predictions[order], return_index=True)
    changed = summary.changed_rows[sample_rows(len(summary.changed_rows), EXAMPLES_SHOWN)]

    def show(rows: np.ndarray) -> list[Example]:
        return [Example(row, _thumbnail(summary, row)) for row in rows[:EXAMPLES_SHOWN].tolist()]

    return Galleries(show(order[np.sort(first_of_class)]), show(order[::-1]), show(changed))


def _thumbnail(summary: RunSummary, row: int) -> str | None:
    if summary.load_image is None:
        return None
    try:
        image = Image.fromarray(summary.load_image(row))
    except (OSError, ValueError):  # A file that went missing must not cost a run its report.
        return None
    if max(image.size) > THUMBNAIL_SIZE:
        image = ImageOps.fit(image, (THUMBNAIL_SIZE, THUMBNAIL_SIZE))
    encoded = io.BytesIO()
    image.save(encoded, "JPEG", quality=85)
    return "data:image/jpeg;base64," + base64.b64encode(encoded.getvalue()).decode()
