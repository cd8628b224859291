"""Labels images with a LiteRT export. It needs ai-edge-litert, and pictures.py beside it.

python examples/litert_predict.py device/model.tflite photo.jpg other.png
"""

import sys
from pathlib import Path

from ai_edge_litert.interpreter import Interpreter
from pictures import pixels


def main(model: str, *paths: str) -> None:
    run = Interpreter(model).get_signature_runner("serving_default")
    _, height, width, _ = run.get_input_details()["pixels"]["shape"]
    for path in paths:
        outputs = run(pixels=pixels(Path(path), height, width, Path(model).parent))
        print(f"{path}\t{outputs['label'][0].decode()}\t{outputs['confidence'][0]:.4f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
