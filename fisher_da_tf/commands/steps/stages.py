"""The one place where a config becomes stages. Nothing below it knows the config."""

import dataclasses
import functools
import logging
from collections.abc import Callable, Sequence

from fisher_da_tf.adaptation.committee.teacher import Committee
from fisher_da_tf.adaptation.discriminant import Discriminant
from fisher_da_tf.adaptation.guided.teacher import Given, Guided
from fisher_da_tf.adaptation.teacher import Teacher
from fisher_da_tf.adaptation.unknown.teacher import Screened
from fisher_da_tf.backbones.encoder import Encoder
from fisher_da_tf.commands.steps.encoders import frozen_count_for, load_encoder
from fisher_da_tf.commands.steps.extensions import Extensions
from fisher_da_tf.core.criteria import CRITERIA, Adversarial, TransferCriterion
from fisher_da_tf.data.sources import Sources
from fisher_da_tf.errors import UserError
from fisher_da_tf.runs.config import Config
from fisher_da_tf.training.stage import Objective, Schedule, Stage

# Settings that are arguments of `FisherDA` under the same name.
_MODEL_OPTIONS = (
    *("fisher", "fisher_weight", "between_weight", "entropy_weight", "pseudo_label_weight"),
    *("task_loss", "prediction", "bottleneck", "feature_length", "center_domains"),
)
_TASK_LOSS_ALONE = {
    **{"fisher": "none", "entropy_weight": 0.0, "pseudo_label_weight": 0.0},
    **{"center_domains": False, "prediction": "linear"},
}
_CONFIDENT = 0.9  # A target example with this pseudo-label joins a refining Fisher loss.
_TUNING_RATE = 1 / 3  # Of the frozen stage's, which would undo what a network has learnt.
_LEAST_AREA = 0.5  # A tighter view would often miss what gave an example its pseudo-label.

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
    judges = [] if config.refine == "none" else [selectors[0], *["ami"] * (selectors != ["last"])]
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
        validators=(*dict.fromkeys([*selectors, *more_validators, *referees, *judges]),),
    )
    refined = [_refined(config, adapted, judges)] if judges else []
    if not (with_source_only and objective.uses_target):
        return [adapted, *refined]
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
    return [source_only, adapted, *refined]


def _refined(config: Config, frozen: Stage, judges: Sequence[str]) -> Stage:
    if not frozen.encoder.backbone.pretrained:
        raise UserError(f"{config.backbone} trains whole from the start. Use --refine=none.")
    options = {**frozen.objective.options, "fisher_target_confidence": _CONFIDENT}
    return dataclasses.replace(
        _tuning(
            frozen, frozen_count_for(frozen.encoder.backbone, config, "refine"), config.refine_steps
        ),
        name="refined",
        title="Refining",
        objective=dataclasses.replace(frozen.objective, options=options),
        judges=judges,
    )


def plan_student(config: Config, stages: Sequence[Stage], source: Sources) -> list[Stage]:
    """Returns a student's stages, if any, to follow `stages`. `distil` gives them a teacher."""
    if not config.student:
        return []
    if source.vectors is not None:
        raise UserError("--student is for images. A table's model is small already.")
    adapted = next(stage for stage in stages if stage.name == "adapted")
    own = dataclasses.replace(config, backbone=config.student, finetune="none", student="")
    encoder, options = load_encoder(own, source), adapted.objective.options
    options = {**options, "pseudo_label_weight": max(options["pseudo_label_weight"], 1.0)}
    head = dataclasses.replace(
        adapted,
        name="student",
        title="Student",
        encoder=encoder,
        objective=dataclasses.replace(
            adapted.objective, options=options, criteria=(), uses_target=True
        ),
        validators=("last",),
    )
    if not (encoder.backbone.pretrained and config.student_steps):
        return [head]
    # A network whose last stage is not known trains whole.
    tuned = _tuning(head, encoder.backbone.last_stage or 0, config.student_steps)
    return [
        head,
        dataclasses.replace(
            tuned, name="tuned_student", title="Tuning the student", judges=("last",)
        ),
    ]


def _tuning(frozen: Stage, frozen_count: int, steps: int) -> Stage:
    """Returns a stage that goes on from `frozen` with less of its backbone frozen."""
    rate = _TUNING_RATE * frozen.schedule.learning_rate
    return dataclasses.replace(
        frozen,
        start=frozen.name,
        encoder=dataclasses.replace(frozen.encoder, frozen_count=frozen_count),
        schedule=dataclasses.replace(frozen.schedule, steps=steps, learning_rate=rate),
        least_area=_LEAST_AREA,
    )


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
