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
from fisher_da_tf.serving.signatures import Signatures
from fisher_da_tf.serving.single_file import LEAST_QUANTIZED, SingleFile, first_quantized

_OPSET = 18


class Onnx(SingleFile):
    """Writes and runs `model.onnx`."""

    file_name, title = "model.onnx", "ONNX"

    def start(self, content: bytes) -> tuple[int, ...]:
        runtime = _imported("onnxruntime")
        options = runtime.SessionOptions()
        options.log_severity_level = 3
        self._session = runtime.InferenceSession(content, options, ["CPUExecutionProvider"])
        (self._input,) = self._session.get_inputs()
        return tuple(self._input.shape[1:])

    def infer(self, batch: np.ndarray) -> dict[str, np.ndarray]:
        names = [output.name for output in self._session.get_outputs()]
        return dict(zip(names, self._session.run(names, {self._input.name: batch}), strict=True))

    @staticmethod
    def convert(signatures: Signatures) -> bytes:
        onnx, tf2onnx = _imported("onnx"), _imported("tf2onnx")
        function, about = signatures.fixed_size, signatures.about
        with _quiet():
            model, _ = tf2onnx.convert.from_function(
                function, function.input_signature, _OPSET, custom_op_handlers={"Erfc": (_erfc, [])}
            )
        unknown = (node.op_type for node in model.graph.node if not onnx.defs.has(node.op_type))
        if lacking := sorted(set(unknown)):
            raise ValueError(f"it lacks {', '.join(lacking)}")
        names = {"class_names": about.class_names, "columns": about.columns}
        names |= {"unknown_name": about.unknown_name}
        onnx.helper.set_model_props(model, {k: json.dumps(x) for k, x in names.items() if x})
        return model.SerializeToString()

    @staticmethod
    def quantize(content: bytes, signatures: Signatures, calibration: np.ndarray) -> bytes:
        model = _imported("onnx").load_from_string(content)
        sizes = {tensor.name: math.prod(tensor.dims) for tensor in model.graph.initializer}
        convolutions = [x for x in model.graph.node if x.op_type == "Conv" and x.input[1] in sizes]
        if len(convolutions) < 2:
            return _with_small_matrices(model).SerializeToString()
        first = first_quantized([sizes[node.input[1]] for node in convolutions])
        return _with_small_convolutions(model, [x.name for x in convolutions[first:]], calibration)


def _erfc(graph: Any, node: Any, name: str, _: Any) -> None:
    """Rewrites the op that TensorFlow's GELU uses, and ONNX lacks, as 1 - erf."""
    one = graph.make_const(f"{name}/one", np.float32(1))
    erf = graph.make_node("Erf", node.input)
    node.type = "Sub"
    graph.replace_inputs(node, [one.output[0], erf.output[0]])


def _with_small_convolutions(model: Any, names: list[str], calibration: np.ndarray) -> bytes:
    """Runs the named convolutions in 8 bits. Pooling and the head would not survive that."""
    quantization = _imported("onnxruntime.quantization")
    feeds = ({model.graph.input[0].name: example[None]} for example in calibration)

    class Examples:
        def get_next(self) -> dict[str, np.ndarray] | None:
            return next(feeds, None)

    with tempfile.TemporaryDirectory() as scratch, _quiet():
        quantization.quantize_static(
            *(model, path := Path(scratch, "model.onnx"), Examples()),
            quant_format=quantization.QuantFormat.QOperator,
            op_types_to_quantize=["Conv"],
            nodes_to_quantize=names,
            per_channel=True,
            reduce_range=True,  # Sums of full bytes overflow on x86 processors without VNNI.
            activation_type=quantization.QuantType.QUInt8,
        )
        return path.read_bytes()


def _with_small_matrices(model: Any) -> Any:
    """Stores large matrices in 8 bits. A transformer's activations have too many outliers."""
    onnx = _imported("onnx")
    graph, as_tensor = model.graph, onnx.numpy_helper.from_array
    products = {node.input[1] for node in graph.node if node.op_type in ("MatMul", "Gemm")}
    for tensor in list(graph.initializer):
        name, is_large = tensor.name, math.prod(tensor.dims) >= LEAST_QUANTIZED
        if name in products and len(tensor.dims) == 2 and is_large:
            matrix = onnx.numpy_helper.to_array(tensor)
            scale = np.maximum(np.abs(matrix).max(axis=0) / 127, np.finfo("float32").tiny)
            parts = f"{name}/int8", f"{name}/scale"
            tensor.CopyFrom(as_tensor(np.round(matrix / scale).astype("int8"), parts[0]))
            graph.initializer.append(as_tensor(scale, parts[1]))
            graph.node.insert(0, onnx.helper.make_node("DequantizeLinear", parts, [name], axis=1))
    return model


@contextlib.contextmanager
def _quiet() -> Iterator[None]:
    """The converter and the quantiser log advice that is meant for their own callers."""
    before = logging.root.manager.disable
    logging.disable(logging.CRITICAL)
    try:
        yield
    finally:
        logging.disable(before)


def _imported(name: str) -> Any:
    try:
        return importlib.import_module(name)
    except ImportError as error:
        raise UserError(
            f"ONNX needs an extra: {error}. Run `pip install 'fisher-da-tf[onnx]'`, or in a "
            "checkout `pip install '.[onnx]'`."
        ) from error
