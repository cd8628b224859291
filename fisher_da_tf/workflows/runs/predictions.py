"""The table of predictions that `train` and `predict` write."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from fisher_da_tf import files


def write_predictions_csv(
    path: Path, ids: Iterable[str], probabilities: Iterable[np.ndarray], class_names: Sequence[str]
) -> None:
    """Streams a row of `path,label,confidence` for each example's probabilities [K]."""
    rows = (
        (name, class_names[int(row.argmax())], f"{row.max():.6f}")
        for name, row in zip(ids, probabilities, strict=True)
    )
    files.write_csv(path, ("path", "label", "confidence"), rows)
