"""What `compile`, `fit` and `evaluate` are given, and what to say when it is not right."""

from collections.abc import Mapping
from typing import Any

import keras
import tensorflow as tf
from keras import ops

from fisher_da_tf.core import replicas
from fisher_da_tf.core.batch import class_numbers
from fisher_da_tf.core.layers import Shape
from fisher_da_tf.core.losses import Tensor

_HOW_TO_FIT = "Call `fit(pair_domains(source, target, batch_size), steps_per_epoch=...)`."


def check_compile_options(options: Mapping[str, Any], strategy: tf.distribute.Strategy) -> None:
    """Refuses a loss, and XLA on several replicas."""
    if options.get("loss") is not None:
        raise ValueError(
            "FisherDA has its own loss: set `task_loss`, or override `compute_losses`. "
            f"Received: loss={options['loss']}"
        )
    if options.get("jit_compile") is True and strategy.num_replicas_in_sync > 1:
        raise ValueError("XLA cannot gather features over replicas. Received: jit_compile=True")


def fit_options(data: Any, options: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the options of `fit` with the defaults for `data`, which must come to an end."""
    if not isinstance(data, tf.data.Dataset):
        return dict(options)
    if data.cardinality() == tf.data.INFINITE_CARDINALITY and not options.get("steps_per_epoch"):
        raise ValueError(f"These batches never end. {_HOW_TO_FIT}")
    return {"shuffle": False, **options}  # Keras would warn that it cannot.


def source_shape(data: Any) -> Shape | None:
    """Returns the shape of the source examples that `fit` is given, if it shows before a step."""
    if isinstance(data, tf.data.Dataset):
        data = keras.utils.unpack_x_y_sample_weight(data.element_spec)[0]
    return data["source"].shape if isinstance(data, Mapping) and "source" in data else None


def check_pair(x: Any) -> None:
    """Refuses a step's inputs unless they hold both domains."""
    if not (isinstance(x, Mapping) and {"source", "target"} <= x.keys()):
        raise ValueError(f"FisherDA trains on both domains at once. {_HOW_TO_FIT}")


def gather_labels(
    y: Tensor | None, sample_weight: Tensor | None, num_classes: int
) -> tuple[Tensor, Tensor]:
    """Returns the class numbers [B] and the weights [B] of all replicas' examples."""
    if y is None:
        raise ValueError("`fit` and `evaluate` need labels. Without them, call `predict`.")
    labels = class_numbers(y, num_classes)
    weights = ops.ones_like(labels) if sample_weight is None else sample_weight
    weights = ops.cast(ops.reshape(weights, (-1,)), "float32")
    return replicas.gather(labels), replicas.gather(weights)
