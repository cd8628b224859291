"""Labels images with a LiteRT export. It needs ai-edge-litert, NumPy and Pillow alone.

python examples/litert_predict.py device/model.tflite photo.jpg other.png
"""

import sys

import numpy as np
from ai_edge_litert.interpreter import Interpreter
from PIL import Image, ImageOps


def pixels(path: str, height: int, width: int) -> np.ndarray:
    """Returns the whole image, upright and on white, as a batch of one."""
    image = ImageOps.exif_transpose(Image.open(path))
    if image.mode.startswith("I"):  # Pillow would clip 16 bits, and not scale them.
        image = Image.fromarray((np.asarray(image) >> 8).astype("uint8"))
    image = image.convert("RGBA")
    image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image).convert("RGB")
    return np.asarray(image.resize((width, height), Image.Resampling.BILINEAR))[None]


def main(model: str, *paths: str) -> None:
    run = Interpreter(model).get_signature_runner("serving_default")
    _, height, width, _ = run.get_input_details()["pixels"]["shape"]
    for path in paths:
        outputs = run(pixels=pixels(path, height, width))
        print(f"{path}\t{outputs['label'][0].decode()}\t{outputs['confidence'][0]:.4f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
