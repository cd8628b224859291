"""A model's inference as one float32 graph, which leaves the model as it was."""

import contextlib
from collections.abc import Iterator

import keras
import tensorflow as tf

from fisher_da_tf.backbones import rewriting
from fisher_da_tf.core import grouped, workarounds
from fisher_da_tf.core.model import FisherDA
from fisher_da_tf.errors import UserError

_HALVES = ("float16", "bfloat16")
_PYTHON_OPS = {"PyFunc", "PyFuncStateless", "EagerPyFunc"}


def trace(
    model: FisherDA, shape: tuple[int, ...], with_pooled: bool = False
) -> tf.types.experimental.ConcreteFunction:
    """Returns a function from examples [N, *shape] to what `model.infer` gives, and any `pool`.

    Its `variables` are the ones that it reads: no criterion's, optimiser's or dropout's, and
    folded convolutions in place of the model's own.
    """

    @tf.function
    def network(examples: tf.Tensor) -> tuple[tf.Tensor, ...]:
        if not with_pooled:
            return *model.infer(examples), None
        pooled = model.pool(examples)
        return *model.infer_pooled(pooled), pooled

    with in_float32(model), grouped.in_plain_ops(model):
        backbone = model.backbone
        if type(model).pool is FisherDA.pool:  # Another `pool` may reach into the backbone.
            # Constants would run about as fast, but a session makes a dozen copies of them.
            backbone = rewriting.for_inference(backbone, hold=tf.Variable)
        with workarounds.swapped(model, "backbone", backbone):
            traced = network.get_concrete_function(tf.TensorSpec((None, *shape)))
    # These would pass the export's check, which runs where their Python function still exists.
    calls = [op.name for op in traced.graph.get_operations() if op.type in _PYTHON_OPS]
    if calls:
        raise UserError(
            f"The model calls Python in {calls[0]}, which no export can hold. "
            "Write that layer in keras.ops."
        )
    functions = traced.graph.as_graph_def().library.function
    if any(each.attr["_XlaMustCompile"].b for each in functions):
        raise UserError(
            "A layer of the model needs XLA, which TensorFlow Serving turns off. Look for "
            "`jit_compile=True`, a Conv3D with its channels first, or a layer that calls "
            "`keras.ops.conv` with groups."
        )
    return traced


@contextlib.contextmanager
def in_float32(model: FisherDA) -> Iterator[None]:
    """Makes a model with a mixed policy compute in float32 for a while."""
    layers = workarounds.all_layers(model)
    # An inner model casts its inputs to the type that it first saw.
    inputs = [x for m in layers if isinstance(m, keras.Model) for x in getattr(m, "inputs", ())]
    with contextlib.ExitStack() as stack:
        for layer in layers:
            if layer.dtype_policy.name.removeprefix("mixed_") in _HALVES:
                stack.callback(setattr, layer, "dtype_policy", layer.dtype_policy)
                layer.dtype_policy = "float32"
        for tensor in inputs:
            if tensor.dtype in _HALVES:
                stack.enter_context(workarounds.input_dtype(tensor, "float32"))
        yield
