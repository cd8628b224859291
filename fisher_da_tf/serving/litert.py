"""The LiteRT (TensorFlow Lite) file for devices, in built-in ops."""

import contextlib
import io
import math
import os
import re
import warnings
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from fisher_da_tf.errors import UserError
from fisher_da_tf.serving.about import COLUMNS_FILE, About, read_names
from fisher_da_tf.serving.signatures import Signatures
from fisher_da_tf.serving.single_file import OUTPUT_NAMES, SingleFile, float_convolution_count


class LiteRT(SingleFile):
    """Writes and runs `model.tflite`."""

    file_name = "model.tflite"
    title = "LiteRT"

    def start(self, content: bytes) -> tuple[int, ...]:
        interpreter = _interpreter_class()(model_content=content, num_threads=os.cpu_count())
        self._runner = interpreter.get_signature_runner()
        inputs = self._runner.get_input_details()
        (self._input_name,) = inputs
        return tuple(inputs[self._input_name]["shape"][1:].tolist())

    def infer(self, batch: np.ndarray) -> dict[str, np.ndarray]:
        return self._runner(**{self._input_name: batch})

    @staticmethod
    def convert(signatures: Signatures) -> bytes:
        _interpreter_class()  # Without LiteRT, fail before the slow conversion.
        return _converter(signatures).convert()

    @staticmethod
    def quantize(content: bytes, signatures: Signatures, calibration: np.ndarray) -> bytes:
        converter = _converter(signatures)
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
        float_nodes = _float_nodes(content)
        if float_nodes is None:
            return converter.convert()  # Dynamic-range quantisation, which needs no calibration.

        def examples() -> Iterator[list[np.ndarray]]:
            for example in calibration:
                yield [example[None]]

        converter.representative_dataset = examples
        options = tf.lite.experimental.QuantizationDebugOptions(denylisted_nodes=float_nodes)
        # Only the debugger can leave chosen nodes in float.
        with warnings.catch_warnings(action="ignore"), contextlib.redirect_stdout(io.StringIO()):
            debugger = tf.lite.experimental.QuantizationDebugger(
                converter=converter, debug_dataset=examples, debug_options=options
            )
            return debugger.get_nondebug_quantized_model()

    @staticmethod
    def with_metadata(content: bytes, about: About) -> bytes:
        # LiteRT's convention for a model's associated files is a ZIP archive after the model.
        file = io.BytesIO(content)
        with zipfile.ZipFile(file, "a") as archive:
            for name, text in about.texts().items():
                archive.writestr(zipfile.ZipInfo(name), text)
        return file.getvalue()

    @staticmethod
    def stored_metadata(path: Path) -> About | None:
        interpreter_class = _interpreter_class()
        content = path.read_bytes()
        try:
            interpreter = interpreter_class(model_content=content)
            outputs = interpreter.get_signature_runner().get_output_details()
            if not outputs.keys() >= OUTPUT_NAMES:
                return None
            if not zipfile.is_zipfile(path):
                return _metadata_without_archive(interpreter, path.parent)
            with zipfile.ZipFile(path) as archive:
                return About.read(zipfile.Path(archive))  # type: ignore[arg-type]
        except Exception:  # Whatever cannot be read this way is not ours.
            return None

    @staticmethod
    def reason(error: Exception) -> str:
        missing_ops = set(re.findall(r"'tf\.(\w+)' op is neither", str(error)))
        if missing_ops:
            return f"it lacks {', '.join(sorted(missing_ops))}"
        return SingleFile.reason(error)


def _metadata_without_archive(interpreter: Any, folder: Path) -> About | None:
    """Reads the names in an export of version 0.1, whose graph alone holds them."""
    runner = interpreter.get_signature_runner()
    label_index = runner.get_output_details()["label"]["index"]
    for tensor in interpreter.get_tensor_details():
        if tensor["dtype"] is np.bytes_ and tensor["index"] != label_index:
            labels = [label.decode() for label in interpreter.get_tensor(tensor["index"])]
            break
    else:
        return None

    # The graph does not name its columns, so a list of the right length counts as its own.
    columns = None
    features = runner.get_input_details().get("features")
    if features and (folder / COLUMNS_FILE).is_file():
        names = read_names(folder / COLUMNS_FILE)
        if len(names) == features["shape"][1]:
            columns = names
    return About(class_names=labels[1:], unknown_name=labels[0] or None, columns=columns)


def _converter(signatures: Signatures) -> Any:
    traced = signatures.fixed_size.get_concrete_function()
    return tf.lite.TFLiteConverter.from_concrete_functions([traced], signatures.root)


def _float_nodes(content: bytes) -> list[str] | None:
    """Names the nodes that must stay in float, or returns `None` if the network is no CNN."""
    from ai_edge_litert import schema_py_generated as schema

    model = schema.ModelT.InitFromPackedBuf(content)
    graph = model.subgraphs[0]
    codes = [model.operatorCodes[node.opcodeIndex].builtinCode for node in graph.operators]
    convolutions = []
    kernel_sizes = []
    for index, node in enumerate(graph.operators):
        if codes[index] == schema.BuiltinOperator.CONV_2D:
            kernel = graph.tensors[node.inputs[1]]
            convolutions.append(index)
            kernel_sizes.append(math.prod(kernel.shape.tolist()))
    if len(convolutions) < 2:
        return None

    start = convolutions[float_convolution_count(kernel_sizes)]
    end = convolutions[-1] + 1
    if codes[end] == schema.BuiltinOperator.ADD:  # A residual sum belongs to its convolution.
        end += 1
    kept = graph.operators[:start] + graph.operators[end:]  # Pooling and the head come last.
    return [graph.tensors[node.outputs[0]].name.decode() for node in kept]


def _interpreter_class() -> Any:
    """Imports LiteRT, which nothing else needs and some platforms lack."""
    try:
        from ai_edge_litert.interpreter import Interpreter
    except ImportError as error:
        raise UserError(
            f"LiteRT cannot be imported: {error}. Run `pip install ai-edge-litert` (it has no "
            "build for Intel Macs), or use another --format."
        ) from error
    return Interpreter
