"""Comparing an export's outputs with its model's, before anyone can serve it."""

import contextlib
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import tensorflow as tf

from fisher_da_tf.core.model import FisherDA
from fisher_da_tf.errors import UserError
from fisher_da_tf.serving import network
from fisher_da_tf.serving.inputs import InputFormat

_TOLERANCE = 2e-3  # Of the largest value.


@contextlib.contextmanager
def on_the_cpu() -> Iterator[None]:
    """Computes in true float32. A GPU's TensorFloat-32 rounds by more than the check allows."""
    was_enabled = tf.config.experimental.tensor_float_32_execution_enabled()
    tf.config.experimental.enable_tensor_float_32_execution(False)  # For what stays on a GPU.
    try:
        with tf.device("CPU:0"):
            yield
    finally:
        tf.config.experimental.enable_tensor_float_32_execution(was_enabled)


def model_outputs(model: FisherDA, samples: Any) -> dict[str, np.ndarray]:
    """Returns what the model's own layers make of vectors, a table's columns or RGB images."""
    inputs = InputFormat.of(model)
    examples = samples if inputs.is_vectors else inputs.from_pixels(samples)
    with network.in_float32(model):
        outputs = {"features": model.embed(examples), "probabilities": model(examples)}
        outputs["confidence"] = model.decide(examples).confidences
    if not all(np.isfinite(output).all() for output in outputs.values()):
        raise UserError("The model's outputs are not finite, so it is not exported. Train again.")
    return {name: np.asarray(output) for name, output in outputs.items()}


def check_outputs(
    signature: str, found: Mapping[str, np.ndarray], expected: Mapping[str, np.ndarray]
) -> None:
    """Raises unless a signature's numbers are the `model_outputs`."""
    for name in found.keys() & expected.keys():
        limit = _TOLERANCE * max(1, np.abs(expected[name]).max())
        same_shape = found[name].shape == expected[name].shape
        if not (same_shape and np.allclose(found[name], expected[name], rtol=0, atol=limit)):
            raise UserError(
                f"The export is discarded: the {name} of its {signature} are not the model's. "
                "Check that no layer is random outside training, and that a subclass changes "
                "predictions in `pool` or `classify`, not in `call`."
            )
