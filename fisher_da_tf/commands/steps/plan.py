"""The one place where a config becomes a method and stages. Nothing below it knows the config."""

import dataclasses
import functools
import logging
from collections.abc import Callable, Sequence

from fisher_da_tf.adaptation.ensemble import label_target
from fisher_da_tf.adaptation.feature_space import Method
from fisher_da_tf.adaptation.meta_model import MetaModel, packaged
from fisher_da_tf.assessment.validators import VALIDATORS
from fisher_da_tf.backbones.encoder import Encoder
from fisher_da_tf.commands.steps.encoders import frozen_count_for, load_encoder
from fisher_da_tf.commands.steps.extensions import Extensions
from fisher_da_tf.core.criteria import CRITERIA, Adversarial, TransferCriterion
from fisher_da_tf.data.readers.class_names import are_class_names
from fisher_da_tf.data.task import Task
from fisher_da_tf.errors import UserError
from fisher_da_tf.runs.config import Config
from fisher_da_tf.training.stage import Objective, Schedule, Stage, Validator

# Settings that are arguments of `FisherDA` under the same name.
_MODEL_OPTIONS = (
    "fisher",
    "fisher_weight",
    "between_weight",
    "entropy_weight",
    "pseudo_label_weight",
    "task_loss",
    "prediction",
    "bottleneck",
    "feature_length",
    "center_domains",
)
_TASK_LOSS_ALONE = {
    "fisher": "none",
    "entropy_weight": 0.0,
    "pseudo_label_weight": 0.0,
    "center_domains": False,
    "prediction": "linear",
}
_CONFIDENT = 0.9  # A target example with this pseudo-label joins a refining Fisher loss.
_TUNING_RATE = 1 / 3  # Of the frozen stage's, which would undo what a network has learnt.
_LEAST_AREA = 0.5  # A tighter view would often miss what gave an example its pseudo-label.

logger = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class Plan:
    """What a run will do.

    Attributes:
        method: How the target is labelled.
        stages: Those of `source_only`, `adapted` and `refined` that it trains, in that order.
        student_stages: `student` and `tuned_student`, if the selected model is then distilled.
        unknown: What the model calls an example of none of the classes, or "".
        min_accuracy: The user's bar for the verdict, if any.
        accept_precision: The precision of the answers that the model accepts, if it marks any.
    """

    method: Method
    stages: Sequence[Stage]
    student_stages: Sequence[Stage]
    unknown: str
    min_accuracy: float | None
    accept_precision: float | None

    @property
    def all_stages(self) -> list[Stage]:
        """Both kinds."""
        return [*self.stages, *self.student_stages]

    def stage(self, name: str) -> Stage:
        """Returns the stage of that name."""
        return next(stage for stage in self.all_stages if stage.name == name)


def make_plan(
    config: Config,
    encoder: Encoder,
    task: Task,
    extensions: Extensions | None = None,
    *,
    with_source_only: bool = True,
    more_validators: Sequence[str] = (),
    meta_model: MetaModel | None = None,
) -> Plan:
    """Returns what `config` stands for.

    Args:
        config: The settings.
        encoder: What `load_encoder` makes of them.
        task: The data.
        extensions: The user's classes.
        with_source_only: Whether a source-only model stands by, where that is cheap: on a frozen
            backbone, or on a small one that starts from scratch.
        more_validators: Which validators to record, besides those that select.
        meta_model: One in place of the package's.
    """
    extensions = extensions or Extensions()
    method = _method(config, task, extensions, meta_model or packaged())
    if task.is_taught and not config.pseudo_label_weight:
        # The teach rows' labels reach a model as pseudo-labels, even where no others do.
        config = config.model_copy(update={"pseudo_label_weight": 1.0})
    objective = _objective(config, extensions)
    needs_labels = config.pseudo_label_weight or method.estimates_shares or method.expects_unknown
    adapted = Stage(
        name="adapted",
        title="Adapting" if objective.uses_target else "Source only",
        encoder=encoder,
        objective=objective,
        schedule=_schedule(config),
        validators=_validators(_validator_names(config, task, more_validators)),
        uses_pseudo_labels=objective.uses_target and bool(needs_labels),
    )

    stages = [adapted]
    is_cheap = encoder.is_frozen or not encoder.backbone.pretrained
    if with_source_only and is_cheap and objective.uses_target:
        stages.insert(0, _source_only(adapted))
    if config.refine != "none":
        stages.append(_refined(config, adapted))
    stages = [_relabelling(stage, method) for stage in stages]
    return Plan(
        method=method,
        stages=stages,
        student_stages=_student_stages(config, adapted, task),
        unknown=config.unknown,
        min_accuracy=config.min_accuracy,
        accept_precision=config.accept_precision,
    )


def _method(config: Config, task: Task, extensions: Extensions, meta_model: MetaModel) -> Method:
    estimates_shares = config.class_shares == "estimate"
    if extensions.teacher_class and not (config.pseudo_label_weight or estimates_shares):
        raise UserError("--teacher_class would have no effect. Raise --pseudo_label_weight.")
    from_names = are_class_names(task.source)
    if from_names:
        assert meta_model.for_names, "The meta-model was fitted without families of images."
        meta_model = meta_model.for_names
    return Method(
        num_classes=len(task.class_names),
        teacher=extensions.teacher_class() if extensions.teacher_class else None,
        estimates_shares=estimates_shares,
        expects_unknown=bool(config.unknown),
        guesses=bool(config.pseudo_label_weight) or not task.is_taught,
        from_names=from_names,
        meta_model=meta_model,
    )


def _schedule(config: Config) -> Schedule:
    return Schedule(
        steps=config.steps,
        round_steps=config.checkpoint_every,
        patience=config.patience,
        batch_size=config.batch_size,
        learning_rate=config.learning_rate,
        weight_decay=config.weight_decay,
        max_gradient_norm=config.max_gradient_norm,
        oversampling=config.balance_source,
        seed=config.seed,
    )


def _validator_names(config: Config, task: Task, more: Sequence[str]) -> list[str]:
    """Returns the one that selects checkpoints, and then all others to record."""
    names = [config.validator, *more]
    if task.is_taught and config.validator == "information":
        names.insert(0, "taught")
    return names


def _validators(names: Sequence[str]) -> dict[str, Validator]:
    return {name: VALIDATORS[name] for name in names}


def _source_only(adapted: Stage) -> Stage:
    options = {**adapted.objective.options, **_TASK_LOSS_ALONE}
    return dataclasses.replace(
        adapted,
        name="source_only",
        title="Source only",
        objective=Objective(options=options, uses_target=False),
        validators=_validators(["last", *adapted.validators]),
        uses_pseudo_labels=False,
        is_optional=True,
    )


def _refined(config: Config, frozen: Stage) -> Stage:
    backbone = frozen.encoder.backbone
    if not backbone.pretrained:
        raise UserError(f"{config.backbone} trains whole from the start. Use --refine=none.")
    tuning = _tuning(frozen, frozen_count_for(backbone, config, "refine"), config.refine_steps)
    options = {**frozen.objective.options, "fisher_target_confidence": _CONFIDENT}
    objective = dataclasses.replace(frozen.objective, options=options)
    return dataclasses.replace(tuning, name="refined", title="Refining", objective=objective)


def _relabelling(stage: Stage, method: Method) -> Stage:
    """Has a stage whose vectors change label the target anew in each round."""
    if not (stage.uses_pseudo_labels and stage.changes_vectors):
        return stage
    return dataclasses.replace(stage, relabel=functools.partial(label_target, method=method))


def _student_stages(config: Config, adapted: Stage, task: Task) -> list[Stage]:
    if not config.student:
        return []
    if task.source.vectors is not None:
        raise UserError("--student is for images. A table's model is small already.")
    own_config = config.model_copy(update={"backbone": config.student, "finetune": "none"})
    encoder = load_encoder(own_config, task.source)
    options = {
        **adapted.objective.options,
        "pseudo_label_weight": max(config.pseudo_label_weight, 1.0),
    }
    objective = dataclasses.replace(
        adapted.objective, options=options, criteria=(), uses_target=True
    )
    head = dataclasses.replace(
        adapted,
        name="student",
        title="Student",
        encoder=encoder,
        objective=objective,
        validators=_validators(["last"]),
        uses_pseudo_labels=True,
    )
    if not (encoder.backbone.pretrained and config.student_steps):
        return [head]
    # A network whose last stage is not known trains whole.
    tuned = _tuning(head, encoder.backbone.last_stage or 0, config.student_steps)
    return [head, dataclasses.replace(tuned, name="tuned_student", title="Tuning the student")]


def _tuning(frozen: Stage, frozen_count: int, steps: int) -> Stage:
    """Returns a stage that goes on from `frozen` with less of its backbone frozen."""
    rate = _TUNING_RATE * frozen.schedule.learning_rate
    return dataclasses.replace(
        frozen,
        start=frozen.name,
        encoder=dataclasses.replace(frozen.encoder, frozen_count=frozen_count),
        schedule=dataclasses.replace(frozen.schedule, steps=steps, learning_rate=rate),
        least_area=_LEAST_AREA,
        is_optional=True,
    )


def _objective(config: Config, extensions: Extensions) -> Objective:
    criteria = _criteria(config, extensions.criterion)
    adapts = config.entropy_weight or config.pseudo_label_weight or config.center_domains
    return Objective(
        options={name: getattr(config, name) for name in _MODEL_OPTIONS},
        criteria=criteria,
        model_class=extensions.model_class,
        uses_target=bool(adapts or criteria or extensions.classes),
        follows_shares=config.class_shares == "estimate",
    )


def _criteria(
    config: Config, own: type[TransferCriterion] | None
) -> list[Callable[[], TransferCriterion]]:
    weights = config.transfer_weight
    if len(weights) == 1:
        weights *= len(config.transfer)
    adversarial = {
        "dropout": config.discriminator_dropout,
        "gamma": config.ramp_gamma,
        "ramp_steps": config.ramp_steps,
    }
    chosen: list[Callable[[], TransferCriterion]] = []
    for name, weight in zip(config.transfer, weights, strict=True):
        if name != "none":
            options = adversarial if issubclass(CRITERIA[name], Adversarial) else {}
            chosen.append(functools.partial(CRITERIA[name], weight, name=name, **options))
    if own:
        chosen.append(functools.partial(own, weights[-1], name=own.__name__))
    if not chosen and set(weights) - {0, 1}:
        logger.warning("--transfer_weight has no effect without a criterion. Add --transfer=mcc.")
    return chosen
