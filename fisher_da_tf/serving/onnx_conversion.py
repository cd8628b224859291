"""Converts a TensorFlow function to ONNX. Only the `onnx` extra lets this module be imported.

tf2onnx copies its graph again and again, and frees few of the copies. So it is given a graph whose
large weights are inputs, and they are put back into what it returns.
"""

import gc
import math
from typing import Any

import numpy as np
import onnx
import tensorflow as tf
import tf2onnx
from onnx.reference import ReferenceEvaluator
from tensorflow.core.framework.graph_pb2 import GraphDef

_OPSET = 18
_LARGE = 2**14  # Weights in a tensor.


def to_onnx(function: tf.types.experimental.Callable) -> bytes:
    """Returns the ONNX file of a function that has an input signature, and named outputs.

    Raises:
        ValueError: If ONNX lacks one of its ops.
    """
    traced = function.get_concrete_function()
    inputs = [tensor.name for tensor in traced.inputs if tensor.dtype != tf.resource]
    outputs = [tensor.name for tensor in traced.outputs]
    graph, weights = _without_weights(
        tf2onnx.tf_loader.from_function(traced, inputs, outputs, large_model=True)
    )
    gc.collect()  # Reference cycles hold the frozen graph, and with it a copy of the weights.
    names = tf2onnx.convert.tensor_names_from_structed(traced, inputs, outputs)
    model = _convert(graph, [*inputs, *weights], outputs, names)

    ops = {node.op_type for node in model.graph.node}
    missing_ops = [op for op in sorted(ops) if not onnx.defs.has(op)]
    if missing_ops:
        raise ValueError(f"it lacks {', '.join(missing_ops)}")
    _keep(model.graph.input, [value for value in model.graph.input if value.name not in weights])
    return _serialized(model, _fold_constants(model.graph, weights))


def _without_weights(frozen: GraphDef) -> tuple[GraphDef, dict[str, np.ndarray]]:
    """Returns a graph with an empty variable for each large constant, and their values by name."""
    graph = GraphDef(versions=frozen.versions, library=frozen.library)
    weights = {}
    for node in frozen.node:
        tensor = node.attr["value"].tensor if node.op == "Const" else None
        if tensor and math.prod(axis.size for axis in tensor.tensor_shape.dim) >= _LARGE:
            weights[f"{node.name}:0"] = tf.make_ndarray(tensor)
            variable = graph.node.add(name=node.name, op="VariableV2")
            variable.attr["dtype"].type = tensor.dtype
            variable.attr["shape"].shape.CopyFrom(tensor.tensor_shape)
        else:
            graph.node.append(node)
    return graph, weights


def _convert(
    graph: GraphDef, inputs: list[str], outputs: list[str], new_names: dict[str, str]
) -> onnx.ModelProto:
    """Converts a graph, whose variables become inputs."""
    with tf.Graph().as_default():
        graph = tf2onnx.tf_loader.tf_optimize(inputs, outputs, graph)
    # Only now, as the optimiser allocates each placeholder's whole value, and never frees it.
    for node in graph.node:
        if node.op == "VariableV2":
            node.op = "Placeholder"
            node.attr.pop("container", None)
            node.attr.pop("shared_name", None)
    with tf.Graph().as_default() as imported:
        tf.import_graph_def(graph, name="")
        converted = tf2onnx.tfonnx.process_tf_graph(
            imported,
            continue_on_error=True,
            opset=_OPSET,
            custom_op_handlers={"Erfc": (_rewrite_erfc, [])},
            input_names=inputs,
            output_names=outputs,
            tensors_to_rename=new_names,
        )
        return tf2onnx.optimizer.optimize_graph(converted).make_model("fisher-da-tf")


def _fold_constants(
    graph: onnx.GraphProto, constants: dict[str, np.ndarray]
) -> dict[str, np.ndarray]:
    """Moves the graph's initializers into `constants`, and the nodes that read only those.

    Such nodes transpose and reshape kernels. Returns `constants`, with what the graph still reads.
    """
    for tensor in graph.initializer:
        constants[tensor.name] = onnx.numpy_helper.to_array(tensor)
    del graph.initializer[:]
    nodes = []
    for node in graph.node:
        # `If` and `Loop` have graphs of their own, which may read more than the node's inputs.
        if node.input and constants.keys() >= set(node.input) and not _inner_graphs(node):
            feeds = {name: constants[name] for name in node.input}
            values = ReferenceEvaluator(node).run(None, feeds)
            constants.update(zip(node.output, map(np.asarray, values), strict=True))
        else:
            nodes.append(node)
    _keep(graph.node, nodes)
    for name in constants.keys() - _names_read(graph):
        del constants[name]
    return constants


def _serialized(model: onnx.ModelProto, constants: dict[str, np.ndarray]) -> bytes:
    """Returns the bytes of `model` with these initializers, and empties `constants`.

    Protobuf merges messages that are joined. Writing a whole one takes four times its size.
    """
    parts = [model.SerializeToString()]
    for name in sorted(constants):
        tensor = onnx.numpy_helper.from_array(constants.pop(name), name)
        parts.append(onnx.ModelProto(graph={"initializer": [tensor]}).SerializeToString())
    return b"".join(parts)


def _keep(field: Any, items: list[Any]) -> None:
    del field[:]
    field.extend(items)


def _inner_graphs(node: onnx.NodeProto) -> list[onnx.GraphProto]:
    return [attribute.g for attribute in node.attribute if attribute.HasField("g")]


def _names_read(graph: onnx.GraphProto) -> set[str]:
    names = {output.name for output in graph.output}
    for node in graph.node:
        names.update(node.input, *map(_names_read, _inner_graphs(node)))
    return names


def _rewrite_erfc(graph: Any, node: Any, name: str, _: Any) -> None:
    """Rewrites the op that TensorFlow's GELU uses, and ONNX lacks, as 1 - erf."""
    one = graph.make_const(f"{name}/one", np.float32(1))
    erf = graph.make_node("Erf", node.input)
    node.type = "Sub"
    graph.replace_inputs(node, [one.output[0], erf.output[0]])
