"""Adapting between two CSV files of numbers: wines, measured by a second, miscalibrated lab.

python examples/tabular.py runs/wine
"""

import csv
import sys
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.datasets import load_wine

import fisher_da_tf as fda


def write_labs(folder: Path) -> None:
    """Writes half the wines as they are, and the other half with an offset in every column."""
    wine = load_wine()
    offsets = np.random.default_rng(0).normal(0, 1.5 * wine.data.std(axis=0))
    for half, name in enumerate(("source", "target")):
        rows = zip(wine.data + half * offsets, wine.target_names[wine.target], strict=True)
        with (folder / f"{name}.csv").open("w", newline="") as file:
            writer = csv.writer(file)
            writer.writerow([*wine.feature_names, "cultivar"])
            writer.writerows([*values.round(3), label] for values, label in list(rows)[half::2])


def main(folder: str | Path = "runs/wine") -> dict[str, Any]:
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    write_labs(folder)
    return fda.train(
        source=folder / "source.csv",
        target=folder / "target.csv",  # Its labels only score the result, and may be left out.
        workdir=folder / "run",
        label_column="cultivar",
        steps=200,
    )


if __name__ == "__main__":
    results = main(*sys.argv[1:])
    print("Source only {source_only_accuracy:.1%}, adapted {target_accuracy:.1%}".format(**results))
