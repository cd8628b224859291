"""Labels images through TensorFlow Serving's REST API. It needs pictures.py beside it.

python examples/rest_client.py photo.jpg other.png
"""

import argparse
import base64
import json
import urllib.error
import urllib.request
from collections.abc import Sequence
from pathlib import Path

from pictures import places, read_window, served_bytes


def classify(images: Sequence[bytes], server: str, model: str) -> list[tuple[str, float]]:
    """Sends encoded images in one request, and returns each one's label and confidence."""
    instances = [{"image_bytes": {"b64": base64.b64encode(image).decode()}} for image in images]
    request = urllib.request.Request(
        f"http://{server}/v1/models/{model}:predict",
        json.dumps({"signature_name": "serving_default", "instances": instances}).encode(),
        {"Content-Type": "application/json"},
    )
    with urllib.request.urlopen(request, timeout=60) as response:
        predictions = json.load(response)["predictions"]
    return [(row["label"], row["confidence"]) for row in predictions]


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("images", nargs="+", type=Path)
    parser.add_argument("--server", default="localhost:8501")
    parser.add_argument("--model", default="fisher_da")
    parser.add_argument("--batch_size", type=int, default=16)
    parser.add_argument("--assets", type=Path, help="the export's assets/, for deep TIFFs")
    options = parser.parse_args(arguments)
    window = read_window(options.assets)
    try:
        for start in range(0, len(options.images), options.batch_size):
            paths = options.images[start : start + options.batch_size]
            images = [served_bytes(path, window) for path in paths]
            results = classify(images, options.server, options.model)
            for path, (label, confidence) in zip(paths, results, strict=True):
                print(f"{path}\t{label}\t{confidence:.4f}")
    except urllib.error.HTTPError as error:
        answer = f"The server answered {error.code}: {error.read().decode()}"
        raise SystemExit(f"{answer}\n{places(paths)}") from error
    except OSError as error:
        raise SystemExit(f"Could not send the images to {options.server}: {error}") from error


if __name__ == "__main__":
    main()
