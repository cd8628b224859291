"""What `compile`, `fit` and `evaluate` are given, and what to say when it is not right."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import keras
import tensorflow as tf
from keras import ops

from fisher_da_tf.core import replicas
from fisher_da_tf.core.batch import class_numbers
from fisher_da_tf.core.layers import Shape
from fisher_da_tf.core.losses import Tensor

_HOW_TO_FIT = "Call `fit(pair_domains(source, target, batch_size), steps_per_epoch=...)`."
_NEEDS_ONE_HOT = re.compile(
    r"^(binary|categorical|top_?k|auc|precision|recall|f1|fbeta|true|false|sensitiv|specific)", re.I
)
_OF_ONE_CLASS = re.compile(r"^(auc|precision|recall|true|false|sensitiv|specific)", re.I)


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


def with_checked_labels(data: Any, num_classes: int) -> Any:
    """Has a dataset check its own labels, as XLA drops the check in a step."""
    if not (isinstance(data, tf.data.Dataset) and isinstance(data.element_spec, tuple)):
        return data
    if len(data.element_spec) < 2 or not isinstance(data.element_spec[1], tf.TensorSpec):
        return data

    def check(x: Any, y: Tensor, *weights: Tensor) -> tuple[Any, ...]:
        with tf.control_dependencies([class_numbers(y, num_classes)]):
            return x, tf.identity(y), *weights

    return data.map(check)


class MetricNeeds(NamedTuple):
    """The names of those metrics of Keras that could give a wrong number.

    Attributes:
        one_hot: Those that misread class numbers.
        pooling: Those that would pool all classes, as if each were a question of its own.
    """

    one_hot: str = ""
    pooling: str = ""

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> "MetricNeeds":
        """Finds them among the options of `compile`."""
        given = keras.tree.flatten([options.get("metrics"), options.get("weighted_metrics")])
        own = [
            (x if isinstance(x, str) else getattr(x, "__name__", type(x).__name__), x)
            for x in given
            if isinstance(x, str) or getattr(x, "__module__", "").startswith("keras.")
        ]
        one_hot = (name for name, _ in own if _NEEDS_ONE_HOT.search(name))
        pooling = (name for name, x in own if _OF_ONE_CLASS.search(name) and _pools(x))
        return cls(", ".join(one_hot), ", ".join(pooling))

    def check(self, y: Tensor, num_classes: int) -> None:
        """Refuses a step in which one of them would be wrong."""
        if self.pooling:
            raise ValueError(
                f"The model gives a probability for each class, and {self.pooling} would pool "
                "them all. For class 1 of two, with one-hot labels, use `Recall(class_id=1, "
                "top_k=1)`, the same for `Precision`, or `AUC(multi_label=True, label_weights="
                "[0, 1])`. For counts, give `predict`'s classes to `tf.math.confusion_matrix`."
            )
        if self.one_hot and tuple(y.shape[1:]) != (num_classes,):
            raise ValueError(
                f"The model gives a probability for each class, which {self.one_hot} cannot "
                "compare with class numbers. Give one-hot labels, as from "
                '`keras.utils.to_categorical(y)`, or use "accuracy" or a sparse metric.'
            )


def _pools(metric: Any) -> bool:
    return getattr(metric, "class_id", None) is None and not getattr(metric, "multi_label", False)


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
