"""Reading a long table, beside pandas's parser alone."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.workload import Work
from fisher_da_tf.data.readers.reading import read_domain

ROWS = 1_000_000


def ours() -> Work:
    """Parsing, telling the columns' types, and checking every cell."""
    path = _table()
    return lambda: read_domain(str(path))


def pandas_alone() -> Work:
    """`read_csv` with its defaults."""
    path = _table()
    return lambda: pd.read_csv(path)


def _table() -> Path:
    """Writes 20 columns of numbers, a category and a label, unless the other side has."""
    path = Path(tempfile.gettempdir(), "long_table.csv")
    if not path.exists():
        rng = np.random.default_rng(0)
        frame = pd.DataFrame(rng.normal(size=(ROWS, 20)).round(4)).add_prefix("x")
        frame["colour"] = rng.choice(["red", "green", "blue"], ROWS)
        frame["label"] = rng.choice(["cat", "dog"], ROWS)
        with tempfile.NamedTemporaryFile(delete=False) as file:
            frame.to_csv(file, index=False)
        Path(file.name).replace(path)
    return path
