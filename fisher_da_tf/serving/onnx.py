"""The ONNX file, which ONNX Runtime runs on servers, phones and in browsers."""

import contextlib
import importlib
import json
import logging
import math
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from fisher_da_tf.errors import UserError
from fisher_da_tf.serving.about import About
from fisher_da_tf.serving.signatures import Signatures
from fisher_da_tf.serving.single_file import OUTPUT_NAMES, SingleFile, float_convolution_count

_MIN_QUANTIZED_SIZE = 2**14  # Weights in a matrix. Smaller ones save nothing worth an error.
# The fields of `About` that the file holds as metadata properties, in JSON.
_PROPERTIES = ("class_names", "columns", "unknown_name", "encoding", "reference")


class Onnx(SingleFile):
    """Writes and runs `model.onnx`."""

    file_name = "model.onnx"
    title = "ONNX"

    def start(self, content: bytes) -> tuple[int, ...]:
        runtime = _import("onnxruntime")
        options = runtime.SessionOptions()
        options.log_severity_level = 3  # Errors only.
        self._session = runtime.InferenceSession(content, options, ["CPUExecutionProvider"])
        (self._input,) = self._session.get_inputs()
        return tuple(self._input.shape[1:])

    def infer(self, batch: np.ndarray) -> dict[str, np.ndarray]:
        names = [output.name for output in self._session.get_outputs()]
        values = self._session.run(names, {self._input.name: batch})
        return dict(zip(names, values, strict=True))

    @staticmethod
    def convert(signatures: Signatures) -> bytes:
        _import("onnx")
        _import("tf2onnx")
        from fisher_da_tf.serving.onnx_conversion import to_onnx

        with _without_logging():
            return to_onnx(signatures.fixed_size)

    @staticmethod
    def quantize(content: bytes, signatures: Signatures, calibration: np.ndarray) -> bytes:
        model = _import("onnx").load_from_string(content)
        sizes = {tensor.name: math.prod(tensor.dims) for tensor in model.graph.initializer}
        names = []
        kernel_sizes = []
        for node in model.graph.node:
            if node.op_type == "Conv" and node.input[1] in sizes:
                names.append(node.name)
                kernel_sizes.append(sizes[node.input[1]])
        if len(names) < 2:
            return _quantize_matrices(model)
        start = float_convolution_count(kernel_sizes)
        return _quantize_convolutions(model, names[start:], calibration)

    @staticmethod
    def with_metadata(content: bytes, about: About) -> bytes:
        model = _import("onnx").load_from_string(content)
        for name in _PROPERTIES:
            value = getattr(about, name)
            if value:
                model.metadata_props.add(key=name, value=json.dumps(value))
        return model.SerializeToString()

    @staticmethod
    def stored_metadata(path: Path) -> About | None:
        onnx = _import("onnx")
        content = path.read_bytes()
        try:
            model = onnx.load_from_string(content)
            fields = {}
            for entry in model.metadata_props:
                if entry.key in _PROPERTIES:
                    fields[entry.key] = json.loads(entry.value)
            about = About(**fields)
        except Exception:  # Whatever cannot be read this way is not ours.
            return None
        outputs = {output.name for output in model.graph.output}
        return about if outputs >= OUTPUT_NAMES else None


def _quantize_convolutions(model: Any, names: list[str], calibration: np.ndarray) -> bytes:
    """Runs the named convolutions in 8 bits. Pooling and the head would lose too much there."""
    quantization = _import("onnxruntime.quantization")
    input_name = model.graph.input[0].name
    feeds = ({input_name: example[None]} for example in calibration)

    class CalibrationReader:
        def get_next(self) -> dict[str, np.ndarray] | None:
            return next(feeds, None)

    with tempfile.TemporaryDirectory() as scratch, _without_logging():
        path = Path(scratch, "model.onnx")
        quantization.quantize_static(
            model,
            path,
            CalibrationReader(),
            quant_format=quantization.QuantFormat.QOperator,
            op_types_to_quantize=["Conv"],
            nodes_to_quantize=names,
            per_channel=True,
            reduce_range=True,  # Sums of full bytes overflow on x86 processors without VNNI.
            activation_type=quantization.QuantType.QUInt8,
        )
        return path.read_bytes()


def _quantize_matrices(model: Any) -> bytes:
    """Stores large matrices in 8 bits. A transformer's activations have too many outliers."""
    onnx = _import("onnx")
    graph = model.graph
    kernels = {node.input[1] for node in graph.node if node.op_type in ("MatMul", "Gemm")}
    for tensor in list(graph.initializer):
        name = tensor.name
        is_large_matrix = len(tensor.dims) == 2 and math.prod(tensor.dims) >= _MIN_QUANTIZED_SIZE
        if name not in kernels or not is_large_matrix:
            continue
        matrix = onnx.numpy_helper.to_array(tensor)
        scale = np.maximum(np.abs(matrix).max(axis=0) / 127, np.finfo("float32").tiny)
        rounded = np.round(matrix / scale).astype("int8")
        tensor.CopyFrom(onnx.numpy_helper.from_array(rounded, f"{name}/int8"))
        graph.initializer.append(onnx.numpy_helper.from_array(scale, f"{name}/scale"))
        inputs = [f"{name}/int8", f"{name}/scale"]
        graph.node.insert(0, onnx.helper.make_node("DequantizeLinear", inputs, [name], axis=1))
    return model.SerializeToString()


@contextlib.contextmanager
def _without_logging() -> Iterator[None]:
    """Silences the converter and the quantiser, whose advice is meant for their own callers."""
    before = logging.root.manager.disable
    logging.disable(logging.CRITICAL)
    try:
        yield
    finally:
        logging.disable(before)


def _import(name: str) -> Any:
    """Imports a module of the `onnx` extra."""
    try:
        return importlib.import_module(name)
    except ImportError as error:
        raise UserError(
            f"ONNX needs an extra: {error}. Run `pip install 'fisher-da-tf[onnx]'`, or in a "
            "checkout `pip install '.[onnx]'`."
        ) from error
