"""Building the model that a config describes."""

import dataclasses
from collections.abc import Sequence

import keras

from fisher_da_tf.core import criteria
from fisher_da_tf.core.model import FisherDA
from fisher_da_tf.core.optimizer import InversePowerDecay, PaperSGD
from fisher_da_tf.errors import UserError
from fisher_da_tf.workflows.settings.config import Config


@dataclasses.dataclass(frozen=True)
class Extensions:
    """A user's own code. It comes from a flag or a Python call, never from a file of a run."""

    model_class: type[FisherDA] = FisherDA
    criterion: type[criteria.TransferCriterion] | None = None

    def __post_init__(self) -> None:
        if self.model_class.embed is not FisherDA.embed:
            raise UserError(
                f"{self.model_class.__name__} overrides `embed`, which an export calls and a run "
                "does not, so the two would disagree. Override `pool` or `classify`."
            )

    @property
    def names(self) -> dict[str, str]:
        """The names of the user's classes, by flag."""
        given = {"model_class": self.model_class, "criterion": self.criterion}
        return {flag: cls.__name__ for flag, cls in given.items() if cls and cls is not FisherDA}


def build_model(
    config: Config, backbone: keras.Model, class_names: Sequence[str], extensions: Extensions
) -> FisherDA:
    """Returns a built model whose new weights depend on `config.seed` alone."""
    keras.utils.set_random_seed(config.seed)
    model = extensions.model_class(
        backbone,
        num_classes=len(class_names),
        fisher=config.fisher,
        transfer=_criteria(config, extensions),
        fisher_weight=config.fisher_weight,
        between_weight=config.between_weight,
        entropy_weight=config.entropy_weight,
        pseudo_label_weight=config.pseudo_label_weight,
        task_loss=config.task_loss,
        prediction=config.prediction,
        bottleneck=config.bottleneck,
        feature_length=config.feature_length,
        center_domains=config.center_domains,
        class_names=class_names,
    )
    model.build_from_config({"input_shape": backbone.input_shape})
    return model


def build_optimizer(config: Config, precision: str) -> keras.optimizers.Optimizer:
    """Returns the paper's optimiser, with the loss scaling that float16 needs."""
    optimizer = PaperSGD(InversePowerDecay(config.learning_rate), l2=config.weight_decay)
    if precision == "mixed_float16":
        return keras.optimizers.LossScaleOptimizer(optimizer)
    return optimizer


def copy_head(trained: FisherDA, other: FisherDA) -> None:
    """Copies every weight but the backbone's."""

    def own_weights(model: FisherDA) -> list[keras.Variable]:
        in_backbone = {id(weight) for weight in model.backbone.weights}
        return [weight for weight in model.weights if id(weight) not in in_backbone]

    for weight, copy in zip(own_weights(trained), own_weights(other), strict=True):
        copy.assign(weight.numpy())


def _criteria(config: Config, extensions: Extensions) -> list[criteria.TransferCriterion]:
    weights = config.transfer_weight * (len(config.transfer) // len(config.transfer_weight))
    adversarial = {
        "dropout": config.discriminator_dropout,
        "gamma": config.ramp_gamma,
        "ramp_steps": config.ramp_steps,
    }
    chosen = []
    for name, weight in zip(config.transfer, weights, strict=True):
        if criterion := criteria.CRITERIA.get(name):
            options = adversarial if issubclass(criterion, criteria.Adversarial) else {}
            chosen.append(criterion(weight, name=name, **options))
    if extensions.criterion:
        chosen.append(extensions.criterion(weights[-1], name=extensions.criterion.__name__))
    return chosen
