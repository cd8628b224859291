"""Labels images with an ONNX export. It needs ONNX Runtime, NumPy and Pillow alone.

python examples/onnx_predict.py device/model.onnx photo.jpg other.png
"""

import sys

import numpy as np
import onnxruntime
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
    session = onnxruntime.InferenceSession(model)
    _, height, width, _ = session.get_inputs()[0].shape
    for path in paths:
        feed = {"pixels": pixels(path, height, width)}
        (label,), (confidence,) = session.run(["label", "confidence"], feed)
        print(f"{path}\t{label}\t{confidence:.4f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
