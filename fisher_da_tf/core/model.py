"""The model and its one training step."""

from collections.abc import Mapping, Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras import ops

from fisher_da_tf.core import building, grouped, losses, replicas, workarounds
from fisher_da_tf.core.batch import Batch
from fisher_da_tf.core.checks import check_at_least, check_choice
from fisher_da_tf.core.criteria import Transfer, get_criteria
from fisher_da_tf.core.decision import Calibration, Decision, decide
from fisher_da_tf.core.gate import UnknownGate
from fisher_da_tf.core.head import Head
from fisher_da_tf.core.inputs import (
    MetricNeeds,
    check_compile_options,
    check_pair,
    fit_options,
    gather_labels,
    source_shape,
    with_checked_labels,
)
from fisher_da_tf.core.layers import FISHER_FORMS, FisherCenters, Shape, register
from fisher_da_tf.core.losses import Tensor
from fisher_da_tf.core.optimizer import PaperSGD
from fisher_da_tf.core.overflow import StopOnOverflow
from fisher_da_tf.core.pooling import backbone_output
from fisher_da_tf.core.table_encoder import TableEncoder
from fisher_da_tf.core.terms import LossTerms, as_scalars, own_penalties, regularization

# The trace difference is a sum over the batch, not a ratio, and so is far larger.
_FISHER_WEIGHTS = {"trace_ratio": 0.1, "trace_difference": 1e-4, "none": 0.0}
_TASK_LOSSES = {"cross_entropy": losses.cross_entropy, "hinge": losses.hinge}


@register
class FisherDA(keras.Model):
    """A classifier that learns from a labelled source and an unlabelled target (Zhang et al.).

    `fit` takes the batches of `pair_domains`. `predict` and `evaluate` take target examples.

    Args:
        backbone: Any Keras model. Its output is averaged over all axes but the first and last.
        num_classes: K.
        fisher: `"trace_ratio"`, `"trace_difference"` or `"none"`.
        transfer: A criterion or its name, a list of them, or `"none"`.
        fisher_weight: λ₀. By default 0.1 for the ratio and 1e-4 for the difference.
        between_weight: λ_b of the trace difference.
        fisher_target_confidence: From this pseudo-label on, a target example joins the source's
            in the Fisher loss. By default none does.
        entropy_weight: λ₁.
        transfer_weight: λ₂ of the criteria given by name: one number for all, or one each.
        pseudo_label_weight: The weight of the cross-entropy with the target's pseudo-labels.
            `train` draws them. For `fit`, add yours [B, K] to the inputs as `"pseudo_labels"`.
        task_loss: `"cross_entropy"` or `"hinge"`.
        prediction: `"linear"` or `"nearest_center"`.
        bottleneck: P, the width of the features.
        feature_length: The length that the backbone's output is scaled to, if any.
        center_domains: Whether each domain's own mean is first subtracted from that output.
        class_names: K names for an export. The class numbers by default.
        confidence_calibration: Makes `predict`'s probabilities honest. A run fits it.
        unknown_gate: Tells examples of none of the classes. A run with `unknown` fits it.
        table_encoder: Lets `predict` and `evaluate` take a dictionary of a table's raw columns. A
            run on categories, dates or text fits it.

    Attributes:
        in_training: Whether `compute_losses` runs in a training step. A subclass passes it to
            its own dropout or normalisation.

    Example:

    >>> x, y = np.random.normal(size=(64, 4)), np.arange(64) % 2
    >>> model = FisherDA(keras.Sequential([keras.layers.Dense(8)]), num_classes=2, transfer="mmd")
    >>> _ = model.fit(pair_domains((x, y), x + 1, batch_size=16), steps_per_epoch=4, verbose=0)
    >>> model.predict(x + 1, verbose=0).shape
    (64, 2)
    """

    def __init__(
        self,
        backbone: keras.Model,
        num_classes: int,
        fisher: str | None = "trace_ratio",
        transfer: Transfer = "adversarial",
        *,
        fisher_weight: float | None = None,
        between_weight: float = 1.0,
        fisher_target_confidence: float | None = None,
        entropy_weight: float = 0.1,
        transfer_weight: float | Sequence[float] = 1.0,
        pseudo_label_weight: float = 0.0,
        task_loss: str = "cross_entropy",
        prediction: str = "linear",
        bottleneck: int = 256,
        feature_length: float | None = None,
        center_domains: bool = False,
        class_names: Sequence[str] | None = None,
        confidence_calibration: Calibration | None = None,
        unknown_gate: UnknownGate | None = None,
        table_encoder: TableEncoder | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.fisher = fisher or "none"
        check_choice("fisher", self.fisher, _FISHER_WEIGHTS)
        check_choice("task_loss", task_loss, _TASK_LOSSES)
        with_centers = ["nearest_center"] if self.fisher in FISHER_FORMS else []
        check_choice("prediction", prediction, ["linear", *with_centers])
        self.fisher_weight = (
            _FISHER_WEIGHTS[self.fisher] if fisher_weight is None else fisher_weight
        )
        check_at_least(
            0,
            fisher_weight=self.fisher_weight,
            entropy_weight=entropy_weight,
            pseudo_label_weight=pseudo_label_weight,
        )
        self.class_names = tuple(
            map(str, range(num_classes) if class_names is None else class_names)
        )
        if len(self.class_names) != num_classes:
            raise ValueError(f"Expected {num_classes} class names. Received: {class_names=}")
        self.num_classes = num_classes
        self.between_weight = between_weight
        self.fisher_target_confidence = fisher_target_confidence
        self.entropy_weight = entropy_weight
        self.pseudo_label_weight = pseudo_label_weight
        self.task_loss = task_loss
        self.prediction = prediction
        self.backbone = backbone
        self.head = Head(num_classes, bottleneck, feature_length, center_domains, name="head")
        self.fisher_centers = (
            FisherCenters(num_classes, self.fisher, between_weight) if with_centers else None
        )
        self.criteria = get_criteria(transfer, transfer_weight)
        self.confidence_calibration = confidence_calibration
        self.unknown_gate = unknown_gate
        self.table_encoder = table_encoder
        self.loss_terms = LossTerms()
        self.in_training = False
        self._check_metrics = MetricNeeds().check
        self.autocast = False  # The backbone casts its own inputs.
        self.build = building.followed_by(self.build, self._build_loss_layers)  # type: ignore[method-assign]

    # Prediction.

    def call(self, inputs: Tensor | Mapping[str, Tensor], training: bool = False) -> Tensor:
        """Returns class probabilities [N, K] of target examples, or of a pair's source half."""
        inputs = self._encoded(inputs)
        if isinstance(inputs, Mapping):
            return self.classify(self.embed(inputs["source"], "source", training))
        return self.calibrate(self.classify(self.embed(inputs, "target", training)))

    def pool(self, inputs: Tensor, training: bool = False) -> Tensor:
        """Returns the backbone's output as float32 vectors [N, D]."""
        outputs = backbone_output(self.backbone, self._encoded(inputs), training)
        outputs = ops.cast(outputs, "float32")
        middle = tuple(range(1, len(outputs.shape) - 1))
        return ops.mean(outputs, axis=middle) if middle else outputs

    def embed(self, inputs: Tensor, domain: str = "target", training: bool = False) -> Tensor:
        """Returns the features [N, P] of examples from the `"source"` or the `"target"`."""
        return self.head(self.pool(inputs, training), domain=domain, training=False)

    def classify(self, features: Tensor) -> Tensor:
        """Returns the class probabilities [N, K] of features [N, P]."""
        if self.fisher_centers and self.prediction == "nearest_center":
            return ops.softmax(self.fisher_centers.nearest_logits(features))
        return ops.softmax(self.head.logits(features))

    def calibrate(self, probabilities: Tensor) -> Tensor:
        """Returns `classify`'s probabilities for target examples as the model states them."""
        return (
            self.confidence_calibration(probabilities)
            if self.confidence_calibration
            else probabilities
        )

    def decide(self, inputs: Tensor) -> Decision:
        """Returns target examples' `classes`, with -1 for unknown, and their `confidences`."""
        return self.infer(inputs)[2]

    def infer(self, inputs: Tensor) -> tuple[Tensor, Tensor, Decision]:
        """Returns the features, probabilities and answers of target examples, from one pass."""
        if self.unknown_gate:
            return self.infer_pooled(self.pool(inputs))
        features = self.embed(inputs)  # A subclass may have its own.
        probabilities = self.calibrate(self.classify(features))
        return features, probabilities, decide(probabilities)

    def infer_pooled(self, pooled: Tensor) -> tuple[Tensor, Tensor, Decision]:
        """Does the same from the output of `pool`."""
        features = self.head(pooled, domain="target")
        probabilities = self.calibrate(self.classify(features))
        gated = (
            (self.unknown_gate(pooled), self.unknown_gate.threshold) if self.unknown_gate else ()
        )
        return features, probabilities, decide(probabilities, *gated)

    def _encoded(self, inputs: Any) -> Any:
        """Turns a table's columns into vectors, and leaves any other inputs as they are."""
        if not (self.table_encoder and isinstance(inputs, Mapping)):
            return inputs
        is_pair = "source" in inputs and len(np.shape(inputs["source"])) == 2
        return inputs if is_pair else self.table_encoder.encode(inputs)

    # The loss, and the steps that use it.

    def compute_losses(self, batch: Batch) -> dict[str, Tensor]:
        """Returns the named, weighted terms of the loss. Override it to add or change one."""
        terms = {"task": self._task(batch.source_logits, batch.source_labels, batch.sample_weights)}
        if self.fisher_centers:
            fisher = self.fisher_centers(*batch.labelled(self.fisher_target_confidence))
            terms["fisher"] = self.fisher_weight * fisher
        if self.entropy_weight:
            terms["entropy"] = self.entropy_weight * losses.entropy(batch.target_logits)
        if self.pseudo_label_weight:
            errors = losses.cross_entropy(batch.target_logits, batch.pseudo_labels)
            terms["pseudo_label"] = self.pseudo_label_weight * ops.mean(errors)
        for criterion in self.criteria:
            terms[criterion.name] = criterion(batch, training=self.in_training)
        return terms

    def train_step(self, data: Any) -> dict[str, Tensor]:
        x, y, sample_weight = keras.utils.unpack_x_y_sample_weight(data)
        with tf.GradientTape() as tape:
            batch, terms = self._run(x, y, sample_weight, training=True)
            loss = self.optimizer.scale_loss(sum(terms.values()) / replicas.count())
        weights = self.trainable_weights
        if not self.optimizer.built:
            self.optimizer.build(weights)  # Those without a gradient too, as loading does.
        pairs = zip(tape.gradient(loss, weights), weights, strict=True)
        gradients, weights = zip(*(pair for pair in pairs if pair[0] is not None), strict=True)
        if isinstance(self.optimizer, keras.optimizers.LossScaleOptimizer):
            gradients = tuple(replicas.overflowing_together(gradients))
        self.optimizer.apply_gradients(zip(gradients, weights, strict=True))
        return self._log_pair(batch, terms, y)

    def test_step(self, data: Any) -> dict[str, Tensor]:
        """Scores labelled target examples by the task loss, or a pair of batches by every term."""
        x, y, sample_weight = keras.utils.unpack_x_y_sample_weight(data)
        x = self._encoded(x)
        if isinstance(x, Mapping):
            batch, terms = self._run(x, y, sample_weight, training=False)
            return self._log_pair(batch, terms, y)
        if not self.built:
            self.build(x.shape)
        features = replicas.gather(self.embed(x))
        labels, weights = gather_labels(y, sample_weight, self.num_classes)
        loss = self._task(self.head.logits(features), labels, weights)
        logs = self._log(loss, features, y, weights)
        return {name: logs[name] for name in logs if name not in self.loss_terms.names}

    def compute_loss(
        self,
        x: Any = None,
        y: Tensor | None = None,
        y_pred: Tensor | None = None,
        sample_weight: Tensor | None = None,
        training: bool = True,
    ) -> Tensor:
        """Returns the whole loss of a batch from `pair_domains`, for a loop of your own."""
        return sum(self._run(x, y, sample_weight, training)[1].values())

    def _run(
        self, x: Any, y: Tensor, sample_weight: Tensor | None, training: bool
    ) -> tuple[Batch, dict[str, Tensor]]:
        """Takes this replica's examples to the whole batch and the terms of its loss."""
        check_pair(x)
        if not self.built:
            self.build(x["source"].shape)
        # One pass, so that batch normalisation sees both domains.
        pooled = self.pool(ops.concatenate([x["source"], x["target"]]), training)
        penalties = self.backbone.losses  # Now: at a gather, the next replica overwrites them.
        batch = self._whole_batch(pooled, x, y, sample_weight, training)
        terms = self._terms(batch, training)
        penalties += [penalty for layer in self._new_layers() for penalty in layer.losses]
        return batch, terms | regularization(penalties + own_penalties(self))

    def _whole_batch(
        self, pooled: Tensor, x: Any, y: Tensor, sample_weight: Tensor | None, training: bool
    ) -> Batch:
        """Gathers all replicas' vectors, source before target, and takes them through the head."""
        size = ops.shape(x["source"])[0]
        labels, sample_weights = gather_labels(y, sample_weight, self.num_classes)
        class_weights = ops.convert_to_tensor(self.head.class_weights)
        source = self.head(
            replicas.gather(pooled[:size]),
            weights=ops.take(class_weights, labels),
            domain="source",
            training=training,
        )
        # A source-only run has no target rows, and TensorFlow crashes on gathering none.
        target = pooled[size:] if x["target"].shape[0] == 0 else replicas.gather(pooled[size:])
        target = self.head(target, domain="target", training=training)
        source_logits = self.head.logits(source)
        target_logits = self.head.logits(target)
        pseudo_labels = ops.zeros_like(target_logits)
        if "pseudo_labels" in x:
            pseudo_labels = replicas.gather(ops.cast(x["pseudo_labels"], "float32"))
        return Batch(
            source,
            target,
            source_logits,
            target_logits,
            labels,
            sample_weights,
            class_weights,
            pseudo_labels,
        )

    def _terms(self, batch: Batch, training: bool = False) -> dict[str, Tensor]:
        self.in_training = training
        with workarounds.undivided_losses():  # `train_step` divides, once.
            return as_scalars(self.compute_losses(batch))

    def _task(self, logits: Tensor, labels: Tensor, weights: Tensor) -> Tensor:
        wanted = ops.one_hot(labels, self.num_classes, dtype="float32")
        return ops.mean(weights * _TASK_LOSSES[self.task_loss](logits, wanted))

    def _log_pair(self, batch: Batch, terms: Mapping[str, Tensor], y: Tensor) -> dict[str, Tensor]:
        self.loss_terms.update_state(terms)
        return self._log(sum(terms.values()), batch.source_features, y, batch.sample_weights)

    def _log(self, loss: Tensor, features: Tensor, y: Tensor, weights: Tensor) -> dict[str, Tensor]:
        """Updates the mean loss and the compiled metrics, which get `y` in the user's form."""
        for metric in self.metrics:
            if metric.name == "loss":
                metric.update_state(loss, sample_weight=ops.shape(features)[0])
        self._check_metrics(y, self.num_classes)
        gathered = replicas.gather(ops.cast(y, "float32")), self.classify(features), weights
        return self.compute_metrics(None, *map(replicas.share, gathered))

    # Building, compiling and saving.

    def build(self, input_shape: Shape | Mapping[str, Shape]) -> None:
        if isinstance(input_shape, Mapping):
            input_shape = input_shape["source"]
        self._example_shape = tuple(input_shape[1:])
        outputs = backbone_output(self.backbone, keras.KerasTensor((None, *self._example_shape)))
        self.head.build((None, outputs.shape[-1]))
        shapes = building.batch_shapes(self.head.bottleneck.units, self.num_classes)
        if self.fisher_centers:
            self.fisher_centers.build(shapes.source_features)
        for criterion in self.criteria:
            if not criterion.built:
                criterion.build(shapes)

    def _build_loss_layers(self) -> None:
        """Builds a subclass's layers that only `compute_losses` calls."""
        shapes = building.batch_shapes(self.head.bottleneck.units, self.num_classes)
        building.build_by_calling(self._new_layers(), self._terms, shapes)

    def _new_layers(self) -> list[keras.layers.Layer]:
        return [layer for layer in self.layers if layer is not self.backbone]

    def compile(self, optimizer: Any = None, **kwargs: Any) -> None:
        """Takes any Keras optimiser, or the paper's by default. The model brings its own loss."""
        check_compile_options(kwargs, self.distribute_strategy)
        optimizer = optimizer or PaperSGD()
        inner = getattr(optimizer, "inner_optimizer", optimizer)
        if isinstance(inner, PaperSGD):
            inner.set_backbone(self.backbone)
        self._check_metrics = MetricNeeds.of(kwargs).check
        super().compile(optimizer=optimizer, **kwargs)

    def fit(self, x: Any = None, *args: Any, **kwargs: Any) -> keras.callbacks.History:
        """Keras's `fit`, on the batches of `pair_domains`. It first compiles and builds, if due."""
        kwargs = fit_options(x, kwargs)
        with self.distribute_strategy.scope():
            if not self.compiled:
                self.compile()
            shape = None if self.built else source_shape(x)
            if shape is not None:
                self.build(shape)  # Some callbacks need the weights at the start.
            if self.built and not self.optimizer.built:
                self.optimizer.build(self.trainable_weights)  # Or the step is traced twice.
        if isinstance(self.optimizer, keras.optimizers.LossScaleOptimizer):
            kwargs["callbacks"] = [kwargs.get("callbacks") or [], StopOnOverflow()]
        return super().fit(with_checked_labels(x, self.num_classes), *args, **kwargs)

    def export(
        self,
        filepath: Any,
        format: str = "tf_saved_model",
        verbose: bool | None = None,
        input_signature: Any = None,
        **kwargs: Any,
    ) -> None:
        """Keras's `export` of `predict`. For TensorFlow Serving, `export_saved_model` does more."""
        if input_signature is None and self.built:
            input_signature = [keras.InputSpec("float32", (None, *self._example_shape))]
        with grouped.in_plain_ops(self):
            super().export(filepath, format, verbose, input_signature, **kwargs)

    def compile_from_config(self, config: dict[str, Any]) -> None:
        self.compile(**keras.saving.deserialize_keras_object(config))
        if self.built:
            self.optimizer.build(self.trainable_variables)

    def get_build_config(self) -> dict[str, Any] | None:
        return {"input_shape": (None, *self._example_shape)} if self.built else None

    def build_from_config(self, config: dict[str, Any]) -> None:
        self.build(tuple(config["input_shape"]))  # Keras's own would hide an error.

    def get_config(self) -> dict[str, Any]:
        fitted = {
            "confidence_calibration": self.confidence_calibration,
            "unknown_gate": self.unknown_gate,
            "table_encoder": self.table_encoder,
        }
        confidence = self.fisher_target_confidence  # A subclass may not take what it never got.
        return super().get_config() | {
            **({} if confidence is None else {"fisher_target_confidence": confidence}),
            **{k: keras.saving.serialize_keras_object(x) for k, x in fitted.items() if x},
            "backbone": keras.saving.serialize_keras_object(self.backbone),
            "num_classes": self.num_classes,
            "fisher": self.fisher,
            "transfer": [keras.saving.serialize_keras_object(c) for c in self.criteria],
            "fisher_weight": self.fisher_weight,
            "between_weight": self.between_weight,
            "entropy_weight": self.entropy_weight,
            "transfer_weight": 1.0,  # Each criterion holds its own.
            "pseudo_label_weight": self.pseudo_label_weight,
            "task_loss": self.task_loss,
            "prediction": self.prediction,
            "bottleneck": self.head.bottleneck.units,
            "feature_length": self.head.feature_length,
            "center_domains": self.head.center_domains,
            "class_names": list(self.class_names),
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> "FisherDA":
        return cls(**{k: keras.saving.deserialize_keras_object(v) for k, v in config.items()})
