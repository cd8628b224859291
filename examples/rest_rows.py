"""Labels a CSV's rows through TensorFlow Serving's REST API. It needs only the standard library.

The model takes raw cells by column name. Its `encoding.json` says which of them are numbers.

python examples/rest_rows.py serving/1/assets/encoding.json rows.csv
"""

import argparse
import csv
import json
import math
import urllib.error
import urllib.request
from collections.abc import Mapping, Sequence
from pathlib import Path


def as_instance(row: Mapping[str, str], types: Mapping[str, str]) -> dict[str, str | float]:
    """Keeps the columns that the model takes. A missing number is NaN, and missing text is ""."""
    instance: dict[str, str | float] = {name: row[name] for name in types}
    for name in types:
        if types[name] == "number":
            try:
                instance[name] = float(row[name])
            except ValueError:
                instance[name] = math.nan
    return instance


def classify(
    instances: Sequence[Mapping[str, str | float]], server: str, model: str
) -> list[tuple[str, float]]:
    """Sends rows in one request, and returns each one's label and confidence."""
    request = urllib.request.Request(
        f"http://{server}/v1/models/{model}:predict",
        json.dumps({"instances": instances}).encode(),
        {"Content-Type": "application/json"},
    )
    with urllib.request.urlopen(request, timeout=60) as response:
        predictions = json.load(response)["predictions"]
    return [(row["label"], row["confidence"]) for row in predictions]


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("encoding", type=Path)
    parser.add_argument("table", type=Path)
    parser.add_argument("--server", default="localhost:8501")
    parser.add_argument("--model", default="fisher_da")
    parser.add_argument("--batch_size", type=int, default=256)
    options = parser.parse_args(arguments)
    columns = json.loads(options.encoding.read_bytes())["features"]
    types = {column["name"]: column["type"] for column in columns}
    with options.table.open(encoding="utf-8-sig", newline="") as file:
        instances = [as_instance(row, types) for row in csv.DictReader(file)]
    try:
        for start in range(0, len(instances), options.batch_size):
            batch = instances[start : start + options.batch_size]
            results = classify(batch, options.server, options.model)
            for row, (label, confidence) in enumerate(results, start):
                print(f"{row}\t{label}\t{confidence:.4f}")
    except urllib.error.HTTPError as error:
        raise SystemExit(f"The server answered {error.code}: {error.read().decode()}") from error
    except OSError as error:
        raise SystemExit(f"Could not send the rows to {options.server}: {error}") from error


if __name__ == "__main__":
    main()
