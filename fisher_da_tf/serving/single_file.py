"""What LiteRT and ONNX share: one file that takes vectors, or pixels of one size."""

import abc
from pathlib import Path

import numpy as np
import tensorflow as tf

from fisher_da_tf import files
from fisher_da_tf.core.model import FisherDA
from fisher_da_tf.core.views import resize
from fisher_da_tf.data.images.decoding import decode_image
from fisher_da_tf.errors import UserError
from fisher_da_tf.serving import checking, versions
from fisher_da_tf.serving.about import About
from fisher_da_tf.serving.inputs import InputFormat
from fisher_da_tf.serving.signatures import Signatures

FILE_NAMES = ("model.onnx", "model.tflite")
# The first convolutions, which hold this share of the weights, suffer most from 8 bits.
FLOAT_SHARE = 0.015
LEAST_QUANTIZED = 2**14  # Weights in a matrix. Smaller ones save nothing worth an error.

_decode = tf.function(decode_image)


class SingleFile(abc.ABC):
    """A loaded file. It runs the signatures of a SavedModel, and decodes and resizes for them.

    Attributes:
        about: Its names.
        shape: Of one example: [D], or [H, W, 3].
    """

    file_name: str
    title: str

    def __init__(self, content: bytes, about: About) -> None:
        self.about = about
        self.shape = self.start(content)

    @classmethod
    def open(cls, path: Path) -> "SingleFile":
        """Loads a file with the lists beside it."""
        try:
            return cls(path.read_bytes(), About.read(path.parent))
        except UserError:
            raise
        except Exception as error:  # Each runtime raises its own kinds.
            raise UserError(
                f"{path} is damaged, or lacks the class_names.txt that was beside it. Export it "
                "again, or copy its whole folder."
            ) from error

    @classmethod
    @checking.on_the_cpu()
    def export(
        cls,
        model: FisherDA,
        export_dir: Path,
        about: About,
        calibration: np.ndarray | None = None,
    ) -> Path:
        """Writes the file with its lists of names, and returns its path.

        It gets no numbered folder, which Serving would try to load. With `calibration`, a batch
        of its own inputs, it is in 8 bits.
        """
        versions.check_export_dir(export_dir)
        path = export_dir / cls.file_name
        for other in {export_dir / name for name in FILE_NAMES} - {path}:
            if other.exists() and About.read(export_dir) != about:
                raise UserError(
                    f"{other} is another model, and would lose its lists of names. Use another "
                    "--export_dir."
                )
        signatures = Signatures(model, about)
        samples = signatures.inputs.samples()
        expected = checking.model_outputs(model, samples)
        try:
            content = cls.convert(signatures)
            found = cls(content, about).infer(samples)
        except UserError:
            raise
        except Exception as error:  # The converters' own kinds are not public.
            raise UserError(
                f"{cls.title} cannot run this model: {cls.reason(error)}. Use "
                "--format=saved_model, or other layers."
            ) from error
        checking.check_outputs(f"{cls.title} file", found, expected)
        if calibration is not None:
            try:
                content = cls.quantize(content, signatures, calibration)
                if not np.isfinite(cls(content, about).infer(samples)["probabilities"]).all():
                    raise ValueError("its outputs are not finite")
            except Exception as error:
                raise UserError(
                    f"This model does not run in 8 bits: {cls.reason(error)}. Leave out "
                    "--quantize, or try the other --format."
                ) from error
        with files.atomic_path(path) as partial:
            partial.write_bytes(content)
            about.write(export_dir)
        return path

    @property
    def vector_width(self) -> int | None:
        """D, or `None` if the model takes images."""
        return self.shape[0] if len(self.shape) == 1 else None

    def run(self, signature: str, batch: np.ndarray) -> dict[str, np.ndarray]:
        """Returns the outputs by name, for vectors, encoded images or pixels of any size."""
        del signature  # The batch's type tells.
        if not self.vector_width:
            batch = fitted_pixels(batch, InputFormat(self.shape, self.about.least_side))
        return self.infer(batch)

    @abc.abstractmethod
    def start(self, content: bytes) -> tuple[int, ...]:
        """Starts the runtime, and returns `shape`."""

    @abc.abstractmethod
    def infer(self, batch: np.ndarray) -> dict[str, np.ndarray]:
        """Runs the file on its own input."""

    @staticmethod
    @abc.abstractmethod
    def convert(signatures: Signatures) -> bytes:
        """Returns the file in float32."""

    @staticmethod
    @abc.abstractmethod
    def quantize(content: bytes, signatures: Signatures, calibration: np.ndarray) -> bytes:
        """Returns that file in 8 bits."""

    @staticmethod
    def reason(error: Exception) -> str:
        return " ".join(str(error).split())[:300]


def fitted_pixels(images: np.ndarray, inputs: InputFormat) -> np.ndarray:
    """Turns encoded images or pixels into uint8 [N, H, W, 3] of a model's size, one at a time."""
    is_encoded, (height, width) = images.dtype == object, inputs.shape[:2]
    decoded = (_decode(tf.constant(x), inputs.least_side) if is_encoded else x for x in images)
    return np.stack([resize(x, height, width).numpy().astype("uint8") for x in decoded])


def first_quantized(sizes: list[int]) -> int:
    """Returns how many convolutions stay in float, given how many weights each has."""
    return max(int(np.searchsorted(np.cumsum(sizes), FLOAT_SHARE * sum(sizes), "right")), 1)
