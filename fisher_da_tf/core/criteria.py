"""Transfer criteria: the loss terms that bring the target in line with the source."""

from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from fisher_da_tf.core import losses
from fisher_da_tf.core.batch import Batch
from fisher_da_tf.core.checks import check_at_least, check_choice
from fisher_da_tf.core.layers import GradientReversal, register
from fisher_da_tf.core.losses import Tensor


class TransferCriterion(keras.layers.Layer):
    """The base of all criteria: a layer that turns a `Batch` into a weighted scalar loss.

    A subclass writes `measure`. The layer's name, by default that of its class in lower case, is
    the term's name in the logs.

    Args:
        weight: λ₂.

    Example:

    >>> class MeanGap(TransferCriterion):
    ...     def measure(self, batch):
    ...         gap = ops.mean(batch.source_features, 0) - ops.mean(batch.target_features, 0)
    ...         return ops.sum(gap**2)
    >>> source, target, logits = np.zeros((4, 3)), np.ones((4, 3)), np.zeros((4, 2))
    >>> float(MeanGap(weight=0.5)(Batch.of(source, target, logits, logits, [0, 1, 0, 1])))
    1.5
    """

    def __init__(self, weight: float = 1.0, **kwargs: Any) -> None:
        check_at_least(0, weight=weight)
        super().__init__(**{"dtype": "float32", "name": type(self).__name__.lower(), **kwargs})
        self.weight = weight

    def measure(self, batch: Batch) -> Tensor:
        """Returns the unweighted loss."""
        raise NotImplementedError(f"{type(self).__name__} must define `measure(batch)`.")

    def build(self, batch_shape: Batch) -> None:
        """Creates any state, given a `Batch` of shapes."""

    def call(self, batch: Batch, training: bool = False) -> Tensor:
        return self.weight * self.measure(batch)

    def get_build_config(self) -> None:
        """A saved `Batch` of shapes would load as a list, so the owner builds a criterion."""

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"weight": self.weight}


@register
class MMD(TransferCriterion):
    """Maximum mean discrepancy under the paper's 19 Gaussian kernels.

    Args:
        weight: λ₂.

    Example:

    >>> backbone = keras.Sequential([keras.layers.Dense(8)])
    >>> model = fda.FisherDA(backbone, 3, transfer=fda.MMD(weight=0.3))
    """

    def measure(self, batch: Batch) -> Tensor:
        return losses.mmd(batch.source_features, batch.target_features, batch.alignment_weights)


@register
class CORAL(TransferCriterion):
    """The distance between the domains' covariances (Sun and Saenko, 2016).

    Args:
        weight: λ₂.

    Example:

    >>> backbone = keras.Sequential([keras.layers.Dense(8)])
    >>> model = fda.FisherDA(backbone, 3, transfer=fda.CORAL(weight=100))
    """

    def measure(self, batch: Batch) -> Tensor:
        return losses.coral(batch.source_features, batch.target_features, batch.alignment_weights)


@register
class DAN(TransferCriterion):
    """Multi-kernel MMD, summed over the features and the logits (Long et al., 2015).

    Args:
        weight: λ₂.

    Example:

    >>> backbone = keras.Sequential([keras.layers.Dense(8)])
    >>> model = fda.FisherDA(backbone, 3, transfer=fda.DAN(weight=0.3))
    """

    def measure(self, batch: Batch) -> Tensor:
        weights = batch.alignment_weights
        features = losses.joint_mmd([batch.source_features], [batch.target_features], weights)
        return features + losses.joint_mmd([batch.source_logits], [batch.target_logits], weights)


@register
class JAN(TransferCriterion):
    """MMD between the joint distributions of features and predictions (Long et al., 2017).

    Args:
        weight: λ₂.

    Example:

    >>> backbone = keras.Sequential([keras.layers.Dense(8)])
    >>> model = fda.FisherDA(backbone, 3, transfer=fda.JAN(weight=0.3))
    """

    def measure(self, batch: Batch) -> Tensor:
        return losses.joint_mmd(
            [batch.source_features, ops.softmax(batch.source_logits)],
            [batch.target_features, ops.softmax(batch.target_logits)],
            batch.alignment_weights,
        )


@register
class MCC(TransferCriterion):
    """Minimum class confusion on the target (Jin et al., 2020).

    Args:
        weight: λ₂.
        temperature: Softens the predictions.

    Example:

    >>> backbone = keras.Sequential([keras.layers.Dense(8)])
    >>> model = fda.FisherDA(backbone, 3, transfer=fda.MCC(temperature=2))
    """

    def __init__(self, weight: float = 1.0, temperature: float = 2.5, **kwargs: Any) -> None:
        check_at_least(1e-3, temperature=temperature)
        super().__init__(weight, **kwargs)
        self.temperature = temperature

    def measure(self, batch: Batch) -> Tensor:
        # At full weight, a class that the target lacks would claim examples of the others.
        weights = ops.minimum(batch.class_weights, 1.0)
        return losses.class_confusion(batch.target_logits, self.temperature, weights)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"temperature": self.temperature}


@register
class Adversarial(TransferCriterion):
    """A domain discriminator behind a gradient reversal (Ganin et al., 2016).

    The discriminator learns at full strength. `weight` and its schedule act on the reversed
    gradient alone.

    Args:
        weight: u, the limit of λ₂.
        hidden_units: The widths of the discriminator's hidden layers.
        dropout: The dropout rate after each of them.
        gamma: γ of `GradientReversal`.
        ramp_steps: `ramp_steps` of `GradientReversal`.

    Example:

    >>> backbone = keras.Sequential([keras.layers.Dense(8)])
    >>> model = fda.FisherDA(backbone, 3, transfer=fda.Adversarial(ramp_steps=500))
    """

    def __init__(
        self,
        weight: float = 1.0,
        hidden_units: Sequence[int] = (1024, 1024),
        dropout: float = 0.5,
        gamma: float = 10.0,
        ramp_steps: int = 10_000,
        **kwargs: Any,
    ) -> None:
        super().__init__(weight, **kwargs)
        self.hidden_units = tuple(hidden_units)
        self.dropout = dropout
        self.reversal = GradientReversal(weight, gamma, ramp_steps, dtype="float32")

    def build(self, batch_shape: Batch) -> None:
        self._build_discriminator(batch_shape.source_features[-1], 1)

    def _build_discriminator(self, input_width: int, output_width: int) -> None:
        layers = [keras.Input((input_width,))]
        for units in self.hidden_units:
            layers.append(keras.layers.Dense(units, "relu", dtype="float32"))
            layers.append(keras.layers.Dropout(self.dropout, dtype="float32"))
        layers.append(keras.layers.Dense(output_width, dtype="float32"))
        self.discriminator = keras.Sequential(layers)
        self.discriminator.dtype_policy = "float32"  # Or a mixed policy would round its input.

    def call(self, batch: Batch, training: bool = False) -> Tensor:
        features = ops.concatenate([batch.source_features, batch.target_features])
        logits = ops.concatenate([batch.source_logits, batch.target_logits])
        source_ones = ops.ones_like(batch.source_logits[:, 0])
        target_ones = ops.ones_like(batch.target_logits[:, 0])
        errors = self._errors(
            self.reversal(features, training=training),
            ops.stop_gradient(ops.softmax(logits)),
            ops.concatenate([source_ones, -target_ones])[:, None],
            training,
        )
        weights = batch.alignment_weights / ops.maximum(ops.mean(batch.alignment_weights), 1e-6)
        return ops.mean(errors * ops.concatenate([weights, target_ones])[:, None])

    def _errors(
        self, features: Tensor, predictions: Tensor, signs: Tensor, training: bool
    ) -> Tensor:
        """Returns the cross-entropies [2B, 1]. `signs` is 1 for the source, −1 for the target."""
        return ops.softplus(-signs * self.discriminator(features, training=training))

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {
            "hidden_units": self.hidden_units,
            "dropout": self.dropout,
            "gamma": self.reversal.gamma,
            "ramp_steps": self.reversal.ramp_steps,
        }


@register
class CDAN(Adversarial):
    """A discriminator that sees features together with predictions (Long et al., 2018).

    Up to 4,096 values it sees the outer product of the two; above that, the product of their fixed
    random projections to 1,024 values.

    Args:
        weight: As in `Adversarial`.
        hidden_units: The same.
        dropout: The same.
        gamma: The same.
        ramp_steps: The same.

    Example:

    >>> backbone = keras.Sequential([keras.layers.Dense(8)])
    >>> model = fda.FisherDA(backbone, 3, transfer=fda.CDAN(hidden_units=[256]))
    """

    def build(self, batch_shape: Batch) -> None:
        widths = batch_shape.source_features[-1], batch_shape.source_logits[-1]
        self.projections = [
            self.add_weight(
                shape=(width, 1024),
                initializer=keras.initializers.RandomNormal(stddev=1.0),
                trainable=False,
            )
            for width in widths
            if widths[0] * widths[1] > 4096
        ]
        self._build_discriminator(1024 if self.projections else widths[0] * widths[1], 1)

    def _errors(
        self, features: Tensor, predictions: Tensor, signs: Tensor, training: bool
    ) -> Tensor:
        if self.projections:
            of_features, of_predictions = self.projections
            joint = ops.matmul(features, of_features) * ops.matmul(predictions, of_predictions) / 32
        else:
            outer = predictions[:, :, None] * features[:, None, :]
            joint = ops.reshape(outer, (-1, outer.shape[1] * outer.shape[2]))
        return super()._errors(joint, predictions, signs, training)


@register
class MADA(Adversarial):
    """One discriminator per class, each for the examples predicted in it (Pei et al., 2018).

    The discriminators share their hidden layers, and an example's predicted probabilities weigh
    their losses.

    Args:
        weight: As in `Adversarial`.
        hidden_units: The same.
        dropout: The same.
        gamma: The same.
        ramp_steps: The same.

    Example:

    >>> backbone = keras.Sequential([keras.layers.Dense(8)])
    >>> model = fda.FisherDA(backbone, 3, transfer=fda.MADA(hidden_units=[256]))
    """

    def build(self, batch_shape: Batch) -> None:
        self._build_discriminator(batch_shape.source_features[-1], batch_shape.source_logits[-1])

    def _errors(
        self, features: Tensor, predictions: Tensor, signs: Tensor, training: bool
    ) -> Tensor:
        by_class = super()._errors(features, predictions, signs, training)
        return ops.sum(predictions * by_class, axis=1, keepdims=True)


CRITERIA: dict[str, type[TransferCriterion]] = {
    criterion.__name__.lower(): criterion
    for criterion in (Adversarial, MMD, CORAL, DAN, JAN, MADA, CDAN, MCC)
}

Transfer = str | TransferCriterion | Sequence[str | TransferCriterion] | None


def get_criteria(transfer: Transfer, weight: float | Sequence[float]) -> list[TransferCriterion]:
    """Makes criteria of names, with one weight for all or one each. Instances keep their own."""
    if isinstance(transfer, str):
        transfer = [name.strip() for name in transfer.split(",")]
    chosen = [transfer] if isinstance(transfer, TransferCriterion) else list(transfer or [])
    weights = list(weight) if isinstance(weight, Sequence) else [weight] * len(chosen)
    if len(weights) != len(chosen):
        raise ValueError(
            f"`transfer_weight` must be one number, or one for each of the {len(chosen)} criteria. "
            f"Received: transfer_weight={weight}"
        )
    criteria = []
    for criterion, criterion_weight in zip(chosen, weights, strict=True):
        if isinstance(criterion, TransferCriterion):
            criteria.append(criterion)
        elif criterion != "none":
            check_choice("transfer", criterion, [*CRITERIA, "none"])
            criteria.append(CRITERIA[criterion](criterion_weight))
    names = [criterion.name for criterion in criteria]
    if len(set(names)) < len(names):
        raise ValueError(f"Each criterion needs a name of its own. Received: transfer={names}")
    return criteria
