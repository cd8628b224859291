"""The table of predictions that `train` and `predict` write."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from fisher_da_tf import files
from fisher_da_tf.core.decision import Decision


def write_predictions(
    path: Path, ids: Iterable[str], batches: Iterable[Decision], names: Sequence[str]
) -> None:
    """Streams a row of `path,label,confidence` for each answer. The last name is for -1."""
    answers = (answer for batch in batches for answer in zip(*batch, strict=True))
    rows = (
        (name, names[label], f"{confidence:.6f}")
        for name, (label, confidence) in zip(ids, answers, strict=True)
    )
    files.write_csv(path, ("path", "label", "confidence"), rows)
