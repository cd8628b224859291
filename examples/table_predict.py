"""Labels a CSV's rows with a LiteRT or ONNX export. It needs NumPy and that runtime alone.

Those formats cannot hold text, so this makes the features from the export's `encoding.json`.

python examples/table_predict.py device/model.onnx rows.csv
"""

import csv
import datetime
import json
import math
import re
import sys
from pathlib import Path
from typing import Any

import numpy as np

CYCLES = {"year": 365.2425, "week": 7.0, "day": 1.0}  # In days.


def rewritten(cell: str, column: dict[str, Any]) -> str:
    text = cell.strip().lower()
    for pattern, replacement in column["rewrites"]:
        text = re.sub(pattern, replacement, text, flags=re.ASCII)
    return text


def number_features(cell: str) -> list[float]:
    try:
        return [float(cell)]
    except ValueError:
        return [math.nan]  # The model fills it in.


def token_features(cell: str, column: dict[str, Any]) -> list[float]:
    """Returns the sum of the distinct tokens' vectors, at weights that are scaled to length 1."""
    tokens = set(rewritten(cell, column).split())
    places = [column["places"][token] for token in tokens if token in column["places"]]
    weights = column["weights"][places]
    return list(weights @ column["vectors"][places] / (np.linalg.norm(weights) or 1))


def date_features(cell: str, column: dict[str, Any]) -> list[float]:
    """Returns the time on a line, and its place on each cycle."""
    text = rewritten(cell, column)
    if not re.fullmatch(r"[0-9]{1,4}( [0-9]{1,3}){5}", text):
        return [0.0] * (1 + 2 * len(column["cycles"]))
    year, month, day, hour, minute, is_pm = map(int, text.split())
    days = (datetime.date(year, month, 1) - datetime.date(1970, 1, 1)).days + day - 1
    moment = days + (hour + 12 * is_pm + minute / 60) / 24
    features = [(moment - column["middle"]) * column["slope"]]
    for cycle in column["cycles"]:
        angle = 2 * math.pi * moment / CYCLES[cycle]
        features += [math.sin(angle), math.cos(angle)]
    return features


def encode(rows: list[dict[str, str]], folder: Path) -> np.ndarray:
    """Returns the input `features`. A model of numbers alone lists them in `columns.txt`."""
    if (folder / "encoding.json").exists():
        columns = json.loads((folder / "encoding.json").read_bytes())["features"]
    else:
        names = (folder / "columns.txt").read_text("utf-8").splitlines()
        columns = [{"name": name, "type": "number"} for name in names]
    blocks = []
    for column in columns:
        cells = [row[column["name"]] for row in rows]
        if column["type"] == "number":
            blocks.append([number_features(cell) for cell in cells])
        elif "vocabulary" in column:
            column["places"] = {token: place for place, token in enumerate(column["vocabulary"])}
            column["weights"] = np.array(column["weights"])
            column["vectors"] = np.array(column["vectors"])
            blocks.append([token_features(cell, column) for cell in cells])
        else:
            blocks.append([date_features(cell, column) for cell in cells])
    return np.hstack(blocks).astype("float32")


def classify(model: str, features: np.ndarray) -> tuple[list[str], np.ndarray]:
    """Returns each row's label and confidence."""
    if model.endswith(".onnx"):
        import onnxruntime

        session = onnxruntime.InferenceSession(model)
        labels, confidences = session.run(["label", "confidence"], {"features": features})
        return list(labels), confidences
    from ai_edge_litert.interpreter import Interpreter

    outputs = Interpreter(model).get_signature_runner("serving_default")(features=features)
    return [label.decode() for label in outputs["label"]], outputs["confidence"]


def main(model: str, table: str) -> None:
    with Path(table).open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    labels, confidences = classify(model, encode(rows, Path(model).parent))
    for row, (label, confidence) in enumerate(zip(labels, confidences, strict=True)):
        print(f"{row}\t{label}\t{confidence:.4f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
