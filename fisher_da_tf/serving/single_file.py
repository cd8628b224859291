"""What LiteRT and ONNX share: one model file that takes vectors, or pixels of one size."""

import abc
from pathlib import Path

import numpy as np
import tensorflow as tf

from fisher_da_tf import files
from fisher_da_tf.core.model import FisherDA
from fisher_da_tf.core.table_encoder import TableEncoder
from fisher_da_tf.core.views import SQUASHING, resize
from fisher_da_tf.data.images.decoding import decode_image
from fisher_da_tf.errors import UserError
from fisher_da_tf.serving import checking, versions
from fisher_da_tf.serving.about import METADATA_FILES, READING_FILE, About, is_reading_text
from fisher_da_tf.serving.columns import as_inputs
from fisher_da_tf.serving.inputs import InputFormat
from fisher_da_tf.serving.signatures import Signatures

FILE_NAMES = ("model.onnx", "model.tflite")
# The outputs that every release has given an export.
OUTPUT_NAMES = {"label", "class_id", "probabilities"}
# The first convolutions, which hold this fraction of the weights, suffer most from 8 bits.
_FLOAT_FRACTION = 0.015

_decode = tf.function(decode_image)


class SingleFile(abc.ABC):
    """A LiteRT or ONNX model. It decodes and resizes images, so it takes what a SavedModel takes.

    Args:
        content: The model file's bytes.
        about: The model's metadata.

    Attributes:
        file_name: The name of the model file in an export's folder.
        title: The format's name in messages.
        shape: The shape of one example: [D], or [H, W, 3].
    """

    file_name: str
    title: str

    def __init__(self, content: bytes, about: About) -> None:
        self.about = about
        self.shape = self.start(content)
        self._encoder = TableEncoder(about.encoding) if about.encoding else None

    @classmethod
    def open(cls, path: Path) -> "SingleFile":
        """Loads a model file with the metadata files beside it."""
        try:
            return cls(path.read_bytes(), About.read(path.parent))
        except UserError:
            raise
        except Exception as error:  # Each runtime raises its own kinds.
            raise UserError(
                f"{path} is damaged, or lacks the class_names.txt that was beside it. Copy its "
                "whole folder, or export it again into an empty one."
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
        """Writes the model file and its metadata files, in place of an earlier export.

        Args:
            model: A built `FisherDA`.
            export_dir: The folder. It gets no numbered version, which Serving would try to load.
            about: The model's metadata.
            calibration: A batch of the file's own inputs. With it, the file is in 8 bits.

        Returns:
            The path of the model file.

        Raises:
            UserError: If the model cannot be converted, or `check_export_dir` refuses.
        """
        cls.check_export_dir(export_dir, about)
        signatures = Signatures(model, about)
        content = cls._checked_float32(model, signatures)
        if calibration is not None:
            content = cls._checked_int8(content, signatures, calibration)
        content = cls.with_metadata(content, about)

        cls.check_export_dir(export_dir, about)  # Converting can take minutes.
        path = export_dir / cls.file_name
        texts = about.texts()
        with files.atomic_path(path) as partial:
            partial.write_bytes(content)
            for changed in _changed_metadata_files(export_dir, about):
                if changed.name in texts:
                    files.write_text(changed, texts[changed.name])
                else:
                    changed.unlink()
        return path

    @classmethod
    def check_export_dir(cls, export_dir: Path, about: About) -> None:
        """Refuses a folder in which an export would replace or delete any file but its own.

        A file is the export's own if it is an earlier export in this format, or a metadata file
        that still says what that earlier model file says.
        """
        versions.check_export_dir(export_dir)
        path = export_dir / cls.file_name
        earlier = None
        if _is_taken(path):
            if _is_plain_file(path):
                earlier = cls.stored_metadata(path)
            if earlier is None:
                raise cls._refusal(path)

        changed = _changed_metadata_files(export_dir, about)
        has_metadata = any((export_dir / name).exists() for name in METADATA_FILES)
        for file_name in FILE_NAMES:
            other = export_dir / file_name
            if other != path and other.exists() and has_metadata and changed:
                raise UserError(
                    f"{other} is another model, and this export would change the "
                    f"{changed[0].name} beside it. Use another --export_dir."
                )
        for file in changed:
            if _is_taken(file) and not _belongs_to(file, earlier):
                raise cls._refusal(file)

    @property
    def vector_width(self) -> int | None:
        """D, or `None` if the model takes images."""
        return self.shape[0] if len(self.shape) == 1 else None

    def run(self, signature: str, batch: np.ndarray) -> dict[str, np.ndarray]:
        """Returns the outputs by name, for vectors, rows, encoded images or pixels of any size."""
        del signature  # The batch's type tells encoded images from pixels.
        if not self.vector_width:
            resizing = self.about.resizing or SQUASHING
            inputs = InputFormat(self.shape, self.about.least_side, resizing=resizing)
            batch = resized_pixels(batch, inputs)
        if self._encoder:  # Neither format has the ops for text.
            batch = self._encoder.encode(as_inputs(batch)).numpy()
        return self.infer(batch)

    @abc.abstractmethod
    def start(self, content: bytes) -> tuple[int, ...]:
        """Starts the runtime, and returns `shape`."""

    @abc.abstractmethod
    def infer(self, batch: np.ndarray) -> dict[str, np.ndarray]:
        """Runs the model on vectors, or on pixels of its own size."""

    @staticmethod
    @abc.abstractmethod
    def convert(signatures: Signatures) -> bytes:
        """Returns the model file's bytes, in float32."""

    @staticmethod
    @abc.abstractmethod
    def quantize(content: bytes, signatures: Signatures, calibration: np.ndarray) -> bytes:
        """Returns the result of `convert` in 8 bits."""

    @staticmethod
    @abc.abstractmethod
    def with_metadata(content: bytes, about: About) -> bytes:
        """Returns a model file's bytes with the names of its classes and columns inside."""

    @staticmethod
    @abc.abstractmethod
    def stored_metadata(path: Path) -> About | None:
        """Returns the names inside a model file, or `None` if it is not an export of ours."""

    @staticmethod
    def reason(error: Exception) -> str:
        """Returns a converter's error in one short line."""
        return " ".join(str(error).split())[:300]

    @classmethod
    def _checked_float32(cls, model: FisherDA, signatures: Signatures) -> bytes:
        samples = signatures.inputs.samples()
        expected = checking.model_outputs(model, samples)
        try:
            content = cls.convert(signatures)
            found = cls(content, signatures.about).infer(samples)
        except UserError:
            raise
        except Exception as error:  # The converters' own kinds are not public.
            raise UserError(
                f"{cls.title} cannot run this model: {cls.reason(error)}. Use "
                "--format=saved_model, or other layers."
            ) from error
        checking.check_outputs(f"{cls.title} file", found, expected)
        return content

    @classmethod
    def _checked_int8(
        cls, content: bytes, signatures: Signatures, calibration: np.ndarray
    ) -> bytes:
        try:
            content = cls.quantize(content, signatures, calibration)
            outputs = cls(content, signatures.about).infer(signatures.inputs.samples())
            if not np.isfinite(outputs["probabilities"]).all():
                raise ValueError("its outputs are not finite")
        except Exception as error:
            raise UserError(
                f"This model does not run in 8 bits: {cls.reason(error)}. Leave out "
                "--quantize, or try the other --format."
            ) from error
        return content

    @classmethod
    def _refusal(cls, path: Path) -> UserError:
        return UserError(
            f"{path} is not from an earlier {cls.title} export, or was changed since, and this "
            "export would replace or delete it. Move it, or use another --export_dir."
        )


def resized_pixels(images: np.ndarray, inputs: InputFormat) -> np.ndarray:
    """Turns encoded images or pixels into uint8 [N, H, W, 3] of a model's size, one at a time."""
    height, width = inputs.shape[:2]
    resized = []
    for image in images:
        if images.dtype == object:
            image = _decode(tf.constant(image), inputs.least_side)
        resized.append(resize(image, height, width, inputs.resizing).numpy().astype("uint8"))
    return np.stack(resized)


def float_convolution_count(sizes: list[int]) -> int:
    """Returns how many of the first convolutions stay in float, given each one's weight count."""
    count = np.searchsorted(np.cumsum(sizes), _FLOAT_FRACTION * sum(sizes), "right")
    return max(int(count), 1)


def _changed_metadata_files(folder: Path, about: About) -> list[Path]:
    """Returns the files that must be written or deleted for a folder to describe a model."""
    texts = about.texts()
    changed = []
    for name in METADATA_FILES:
        path = folder / name
        if name in texts:
            is_right = path.is_file() and _read(path) == texts[name]
        else:
            is_right = not _is_taken(path)
        if not is_right:
            changed.append(path)
    return changed


def _belongs_to(path: Path, earlier: About | None) -> bool:
    """Whether a metadata file is as the export of the earlier model left it."""
    if earlier is None or not _is_plain_file(path):
        return False
    if path.name == READING_FILE:
        return is_reading_text(_read(path))
    return _read(path) == earlier.texts().get(path.name)


def _read(path: Path) -> str:
    return path.read_text("utf-8", errors="replace")


def _is_taken(path: Path) -> bool:
    return path.exists() or path.is_symlink()


def _is_plain_file(path: Path) -> bool:
    return path.is_file() and not path.is_symlink()
