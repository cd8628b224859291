"""The LiteRT (TensorFlow Lite) file for devices, in built-in ops."""

import contextlib
import io
import math
import os
import re
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
import tensorflow as tf

from fisher_da_tf.errors import UserError
from fisher_da_tf.serving.signatures import Signatures
from fisher_da_tf.serving.single_file import SingleFile, first_quantized


class LiteRT(SingleFile):
    """Writes and runs `model.tflite`."""

    file_name, title = "model.tflite", "LiteRT"

    def start(self, content: bytes) -> tuple[int, ...]:
        interpreter = _interpreter_class()(model_content=content, num_threads=os.cpu_count())
        self._runner = interpreter.get_signature_runner()
        ((self._input, details),) = self._runner.get_input_details().items()
        return tuple(details["shape"][1:].tolist())

    def infer(self, batch: np.ndarray) -> dict[str, np.ndarray]:
        return self._runner(**{self._input: batch})

    @staticmethod
    def convert(signatures: Signatures) -> bytes:
        _interpreter_class()  # To fail before the long part.
        return _converter(signatures).convert()

    @staticmethod
    def quantize(content: bytes, signatures: Signatures, calibration: np.ndarray) -> bytes:
        converter = _converter(signatures)
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
        kept = _float_nodes(content)
        if kept is None:  # Weights in 8 bits, and activations scaled as they come.
            return converter.convert()

        def examples() -> Iterator[list[np.ndarray]]:
            return ([example[None]] for example in calibration)

        converter.representative_dataset = examples
        options = tf.lite.experimental.QuantizationDebugOptions(denylisted_nodes=kept)
        # Only the debugger can leave chosen nodes in float.
        with warnings.catch_warnings(action="ignore"), contextlib.redirect_stdout(io.StringIO()):
            return tf.lite.experimental.QuantizationDebugger(
                converter=converter, debug_dataset=examples, debug_options=options
            ).get_nondebug_quantized_model()

    @staticmethod
    def reason(error: Exception) -> str:
        lacking = sorted(set(re.findall(r"'tf\.(\w+)' op is neither", str(error))))
        return f"it lacks {', '.join(lacking)}" if lacking else SingleFile.reason(error)


def _converter(signatures: Signatures) -> Any:
    traced = [signatures.fixed_size.get_concrete_function()]
    return tf.lite.TFLiteConverter.from_concrete_functions(traced, signatures.root)


def _float_nodes(content: bytes) -> list[str] | None:
    """Names what lies outside a convolutional network's body, unless the file has none."""
    from ai_edge_litert import schema_py_generated as schema

    model = schema.ModelT.InitFromPackedBuf(content)
    graph, kinds = model.subgraphs[0], schema.BuiltinOperator
    codes = [model.operatorCodes[node.opcodeIndex].builtinCode for node in graph.operators]
    convolutions = [at for at, code in enumerate(codes) if code == kinds.CONV_2D]
    if len(convolutions) < 2:
        return None
    kernels = (graph.tensors[graph.operators[at].inputs[1]] for at in convolutions)
    first = convolutions[first_quantized([math.prod(x.shape.tolist()) for x in kernels])]
    # A residual sum may follow the last convolution. Pooling and the head stay in float.
    last = convolutions[-1] + (codes[convolutions[-1] + 1] == kinds.ADD)
    outside = graph.operators[:first] + graph.operators[last + 1 :]
    return [graph.tensors[node.outputs[0]].name.decode() for node in outside]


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
