"""Labels images with an ONNX export. It needs ONNX Runtime, and pictures.py beside it.

python examples/onnx_predict.py device/model.onnx photo.jpg other.png
"""

import sys
from pathlib import Path

import onnxruntime
from pictures import pixels


def main(model: str, *paths: str) -> None:
    session = onnxruntime.InferenceSession(model)
    _, height, width, _ = session.get_inputs()[0].shape
    for path in paths:
        feed = {"pixels": pixels(Path(path), height, width, Path(model).parent)}
        (label,), (confidence,) = session.run(["label", "confidence"], feed)
        print(f"{path}\t{label}\t{confidence:.4f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
