"""The one place where a config becomes stages. Nothing below it knows the config."""

import dataclasses
import functools
import logging
from collections.abc import Callable

import keras

from fisher_da_tf.backbones.backbone import Backbone
from fisher_da_tf.backbones.encoder import Encoder
from fisher_da_tf.backbones.loading import load_backbone
from fisher_da_tf.core.criteria import CRITERIA, Adversarial, TransferCriterion
from fisher_da_tf.data.sources import Sources
from fisher_da_tf.errors import UserError
from fisher_da_tf.teachers.committee.teacher import Committee
from fisher_da_tf.teachers.discriminant import Discriminant
from fisher_da_tf.teachers.guided.teacher import Given, Guided
from fisher_da_tf.teachers.teacher import Teacher
from fisher_da_tf.teachers.unknown.teacher import Screened
from fisher_da_tf.training import devices
from fisher_da_tf.training.stage import Objective, Schedule, Stage
from fisher_da_tf.training.store import Store
from fisher_da_tf.training.weighing import weighed
from fisher_da_tf.workflows.settings.config import Config
from fisher_da_tf.workflows.settings.extensions import Extensions

# Settings that are arguments of `FisherDA` under the same name.
_MODEL_OPTIONS = (
    *("fisher", "fisher_weight", "between_weight", "entropy_weight", "pseudo_label_weight"),
    *("task_loss", "prediction", "bottleneck", "feature_length", "center_domains"),
)
_TASK_LOSS_ALONE = {
    **{"fisher": "none", "entropy_weight": 0.0, "pseudo_label_weight": 0.0},
    **{"center_domains": False, "prediction": "linear"},
}

logger = logging.getLogger(__name__)


def plan_stages(
    config: Config,
    encoder: Encoder,
    extensions: Extensions | None = None,
    *,
    with_source_only: bool = True,
    more_validators: tuple[str, ...] = (),
    is_taught: bool = False,
) -> list[Stage]:
    """Returns the stages that `config` stands for.

    Args:
        config: The settings.
        encoder: What `load_encoder` makes of them.
        extensions: The user's classes.
        with_source_only: Whether a source-only model stands by, where that is cheap: on a frozen
            backbone, or on a small one that starts from scratch.
        more_validators: Which validators to record, besides those that select.
        is_taught: Whether any target example has a label.
    """
    extensions = extensions or Extensions()
    teacher = _teacher(config, extensions, is_taught)
    selectors = [config.validator]
    if is_taught:  # Labels reach a model as pseudo-labels, even where no others do.
        config = dataclasses.replace(config, pseudo_label_weight=config.pseudo_label_weight or 1.0)
        selectors = ["taught", "information"] if config.validator == "information" else selectors
    objective = _objective(config, extensions)
    with_source_only &= encoder.is_frozen or not encoder.backbone.pretrained
    referee = None if selectors[0] == "taught" else _referee(config)
    referees = [referee] if referee and with_source_only else []
    adapted = Stage(
        name="adapted",
        title="Adapting" if objective.uses_target else "Source only",
        encoder=encoder,
        objective=objective,
        teacher=teacher if objective.uses_target else None,
        schedule=Schedule(
            steps=config.steps,
            round_steps=config.checkpoint_every,
            patience=config.patience,
            batch_size=config.batch_size,
            learning_rate=config.learning_rate,
            weight_decay=config.weight_decay,
            max_gradient_norm=config.max_gradient_norm,
            evening=config.balance_source,
            seed=config.seed,
        ),
        validators=(*dict.fromkeys([*selectors, *more_validators, *referees]),),
    )
    if not (with_source_only and objective.uses_target):
        return [adapted]
    source_only = dataclasses.replace(
        adapted,
        name="source_only",
        title="Source only",
        objective=Objective(options={**objective.options, **_TASK_LOSS_ALONE}, uses_target=False),
        teacher=None,
        validators=(*dict.fromkeys(["last", *adapted.validators]),),
        is_fallback=True,
        referee=referee,
    )
    return [source_only, adapted]


def load_encoder(config: Config, source: Sources, inherited: Backbone | None = None) -> Encoder:
    """Loads the backbone, unless one is `inherited`, and decides how much of it is frozen."""
    keras.utils.set_random_seed(config.seed)
    vectors = source.vectors
    if inherited and config.finetune != "none":
        raise UserError(
            f"--finetune={config.finetune} needs the source's images, and the run in --source "
            "keeps only a summary of their vectors. Use --finetune=none."
        )
    backbone = inherited or load_backbone(
        config.backbone,
        config.pooling,
        vectors,
        last_blocks=config.last_blocks,
        squash=config.squash_columns,
    )
    frozen_count = backbone.frozen_count(config.finetune)
    if frozen_count is None:
        raise UserError(
            f"The last stage of {config.backbone} is not known, as it is for ResNet and DINOv2. "
            "Use --finetune=none or --finetune=all."
        )
    if config.backbone == "small_cnn" and config.views != "center":
        raise UserError("small_cnn sees whole images, and never mirrored. Use --views=center.")
    # Bfloat16 keeps under three digits, and the columns of a table often need more.
    is_exact = vectors is not None and config.precision == "auto"
    precision = "float32" if is_exact else devices.resolve_precision(config.precision)
    views = config.views if vectors is None else "center"
    return Encoder(backbone, frozen_count, views, precision, config.batch_norm)


class EncoderPool:
    """Loads encoders as `load_encoder` does, and a pretrained one only once."""

    def __init__(self, inherited: Backbone | None = None) -> None:
        self._inherited = inherited
        self._kept: dict[tuple[object, ...], Encoder] = {}

    def get(self, config: Config, source: Sources) -> Encoder:
        """Returns the encoder for a config."""
        network = config.backbone, config.finetune, config.last_blocks, config.batch_norm
        key = *network, config.pooling, config.views, config.precision
        encoder = self._kept.get(key) or load_encoder(config, source, self._inherited)
        if encoder.backbone.pretrained:
            self._kept = {key: encoder}
        return encoder

    def prepare(self, config: Config, store: Store) -> tuple[Encoder, Store]:
        """Weighs the store's sources, and returns what is kept of them with its encoder."""
        store = weighed(store, functools.partial(self.get, config))
        return self.get(config, store.task.source), store


def _objective(config: Config, extensions: Extensions) -> Objective:
    adapts = config.entropy_weight or config.pseudo_label_weight or config.center_domains
    return Objective(
        options={name: getattr(config, name) for name in _MODEL_OPTIONS},
        criteria=(criteria := _criteria(config, extensions.criterion)),
        model_class=extensions.model_class,
        uses_target=bool(adapts or criteria or extensions.classes),
        follows_shares=config.class_shares == "estimate",
    )


def _criteria(
    config: Config, own: type[TransferCriterion] | None
) -> list[Callable[[], TransferCriterion]]:
    weights = config.transfer_weight * (len(config.transfer) // len(config.transfer_weight))
    adversarial = {
        "dropout": config.discriminator_dropout,
        "gamma": config.ramp_gamma,
        "ramp_steps": config.ramp_steps,
    }
    chosen: list[Callable[[], TransferCriterion]] = []
    for name, weight in zip(config.transfer, weights, strict=True):
        if criterion := CRITERIA.get(name):
            options = adversarial if issubclass(criterion, Adversarial) else {}
            chosen.append(functools.partial(criterion, weight, name=name, **options))
    if not (chosen or own) and set(config.transfer_weight) - {0, 1}:
        logger.warning("--transfer_weight has no effect without a criterion. Add --transfer=mcc.")
    if own:
        chosen.append(functools.partial(own, weights[-1], name=own.__name__))
    return chosen


def _teacher(config: Config, extensions: Extensions, is_taught: bool) -> Teacher | None:
    estimates_shares = config.class_shares == "estimate"
    is_heard = config.pseudo_label_weight or estimates_shares
    if extensions.teacher_class and not is_heard:
        raise UserError("--teacher_class would have no effect. Raise --pseudo_label_weight.")
    teacher = (
        Committee(estimates_shares)
        if config.teacher == "committee"
        else Discriminant(estimates_shares)
    )
    chosen = extensions.teacher_class() if extensions.teacher_class else teacher
    if is_taught:
        chosen = Guided(chosen) if config.pseudo_label_weight else Given()
    if config.unknown:
        return Screened(chosen)
    return chosen if is_heard or is_taught else None


def _referee(config: Config) -> str | None:
    """Returns the validator that compares the adapted with the source-only model, if one does."""
    if config.validator != "information":
        return config.validator
    # On a target that lacks classes, `information` prefers the model that predicts them all.
    return None if config.teacher == "committee" else "ami"
