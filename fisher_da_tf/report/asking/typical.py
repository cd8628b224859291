"""What each class of a table usually holds, to compare a row with."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from fisher_da_tf.data.domain import Domain
from fisher_da_tf.data.tables.screening import column_names
from fisher_da_tf.report.projection import sample_rows

MOST_ROWS = 20_000  # Of each source.
MOST_VALUES = 50_000  # With more classes, fewer columns get a typical value.


def typical_values(
    tables: Sequence[Domain], labels: Sequence[np.ndarray], class_count: int
) -> dict[str, list[str]]:
    """Returns by column each class's median or commonest cell, or "" if it has none.

    The columns that tell the classes apart best come first.

    Args:
        tables: The sources, as they were read.
        labels: For each, the class ids of its rows, or -1.
        class_count: The number of classes.
    """
    frames = []
    for table, ids in zip(tables, labels, strict=True):
        if not table.encoding:  # A run's summary of an encoded table has no cells.
            frames.append(_frame(table, ids, column_names([table, *tables])))
    if not frames:
        return {}
    frame = pd.concat(frames)
    frame = frame[frame.index >= 0].dropna(axis=1, how="all")
    telling = sorted(frame.columns, key=lambda name: -_separation(frame[name].dropna()))

    found = {}
    for name in telling[: max(MOST_VALUES // class_count, 1)]:
        by_class = frame[name].dropna().groupby(level=0)
        if frame[name].dtype.kind == "f":
            typical = by_class.median().map(_rounded)
        else:
            typical = by_class.agg(lambda cells: cells.mode().iloc[0][:80])
        found[name] = typical.reindex(range(class_count), fill_value="").tolist()
    return found


def _frame(table: Domain, labels: np.ndarray, names: Sequence[str]) -> pd.DataFrame:
    """Returns a sample of a table's features, indexed by class. A missing cell is NaN."""
    rows = sample_rows(len(table), MOST_ROWS)
    frame = pd.DataFrame(table.vectors[rows], labels[rows], list(names))
    for name, cells in table.cells.items():
        frame[name] = np.where(cells[rows] == "", None, cells[rows])
    return frame.drop(columns=list(table.idle), errors="ignore")


def _separation(column: pd.Series) -> float:
    """Returns the share of the variance in a column's ranks that lies between the classes.

    For text, it is that of whether a cell is the commonest one.
    """
    if column.dtype.kind == "f":
        values = column.rank()
    else:
        values = (column == column.mode().iloc[0]).astype(float)
    if values.nunique() < 2:
        return 0.0
    return float(values.groupby(level=0).transform("mean").var() / values.var())


def _rounded(number: float) -> str:
    return f"{number:.0f}" if 1e3 <= abs(number) < 1e15 else f"{number:.4g}"
