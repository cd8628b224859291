"""Building the layers that only a model's losses call.

Keras builds a layer when it is first called, but loading and the optimiser need every weight
before the first step.
"""

import functools
from collections.abc import Callable, Iterable
from typing import Any

import keras

from fisher_da_tf.core import workarounds
from fisher_da_tf.core.batch import Batch


def batch_shapes(bottleneck: int, num_classes: int) -> Batch:
    """Returns a `Batch` of shapes, with any number of examples."""
    features = (None, bottleneck)
    logits = (None, num_classes)
    return Batch(features, features, logits, logits, (None,), (None,), (num_classes,), logits)


def followed_by(build: Callable[..., None], finish: Callable[[], None]) -> Callable[..., None]:
    """Returns a `build` that ends with `finish`, and so runs it after a subclass's own part."""

    @functools.wraps(build)
    def complete(*args: Any, **kwargs: Any) -> None:
        build(*args, **kwargs)
        finish()

    return complete


def build_by_calling(
    layers: Iterable[keras.layers.Layer], function: Callable[[Batch], Any], shapes: Batch
) -> None:
    """Unless all `layers` are built, runs `function` on a symbolic batch, which changes nothing."""
    if all(inner.built for layer in layers for inner in workarounds.all_layers(layer)):
        return
    batch = Batch._make(map(keras.KerasTensor, shapes))
    labels = keras.KerasTensor(shapes.source_labels, "int32")
    _Trace(function).compute_output_spec(batch._replace(source_labels=labels))


class _Trace(keras.Operation):
    """A function as an operation, which Keras can run symbolically."""

    def __init__(self, function: Callable[[Batch], Any]) -> None:
        super().__init__()
        self.call = function
