"""A stage: all that decides how one model is trained."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import keras

from fisher_da_tf.adaptation.teacher import Teacher
from fisher_da_tf.backbones.encoder import Encoder
from fisher_da_tf.core.criteria import TransferCriterion
from fisher_da_tf.core.model import FisherDA


@dataclasses.dataclass(frozen=True, kw_only=True)
class Objective:
    """A model and its loss, yet to be built.

    Attributes:
        options: The keyword arguments of `FisherDA`, but for its classes and criteria.
        criteria: A function that makes each transfer criterion.
        model_class: `FisherDA` or a subclass.
        uses_target: Whether batches hold target examples.
        follows_shares: Whether the source is weighed by the teacher's class shares.
    """

    options: Mapping[str, Any]
    criteria: Sequence[Callable[[], TransferCriterion]] = ()
    model_class: type[FisherDA] = FisherDA
    uses_target: bool = True
    follows_shares: bool = False

    def build(
        self,
        backbone: keras.Model,
        class_names: Sequence[str],
        seed: int,
        **layers: keras.Layer | None,
    ) -> FisherDA:
        """Returns a built model, with any `layers` as attributes, whose weights follow `seed`."""
        keras.utils.set_random_seed(seed)
        model = self.model_class(
            backbone,
            num_classes=len(class_names),
            transfer=[make() for make in self.criteria],
            class_names=class_names,
            **self.options,
        )
        for name, layer in layers.items():
            setattr(model, name, layer)
        model.build_from_config({"input_shape": backbone.input_shape})
        return model


@dataclasses.dataclass(frozen=True, kw_only=True)
class Schedule:
    """How long and how fast a stage trains.

    Attributes:
        steps: The most steps to take.
        round_steps: The steps of a round, which ends in a scored checkpoint.
        patience: How many steps after the best checkpoint to stop, if at all.
        batch_size: Examples per domain, over all replicas.
        evening: How far rare source classes are drawn more often, from 0 to 1 for equally often.
        seed: Fixes the new weights and the order of the examples.
    """

    steps: int
    round_steps: int
    patience: int | None
    batch_size: int
    learning_rate: float
    weight_decay: float
    max_gradient_norm: float | None
    evening: float
    seed: int


@dataclasses.dataclass(frozen=True, kw_only=True)
class Stage:
    """One model to train.

    Attributes:
        name: Names its checkpoints, its logs and its `Fitted`.
        title: What its progress bar is called.
        teacher: Labels the target: once on a frozen encoder or a table's columns, and otherwise
            before each round.
        validators: Those that score its checkpoints. The first selects.
        start: The name of an earlier stage. Each weight of the same name starts at its value.
        judges: The validators that must all find it as good as that stage, or it is dropped. So
            is it if it diverges. Without judges it always counts.
        lineage: Stands for the earlier weights that it depends on, so that its checkpoints are not
            taken up once those have changed.
        least_area: The smallest share of an image or a feature map that a random view covers. By
            default only images are cropped, as the paper does it.
        is_fallback: Whether it only stands by, to replace the last stage's model if that does
            worse. A run goes on without a fallback that diverges.
        referee: The validator that tells whether it does worse. Without one, the committee does.
    """

    name: str
    title: str
    encoder: Encoder
    objective: Objective
    teacher: Teacher | None
    schedule: Schedule
    validators: Sequence[str]
    start: str | None = None
    judges: Sequence[str] = ()
    lineage: str = ""
    least_area: float | None = None
    is_fallback: bool = False
    referee: str | None = None

    @property
    def redraws_lessons(self) -> bool:
        """Whether training changes the vectors that the teacher reads."""
        is_fixed = self.encoder.is_frozen or self.encoder.stores_columns
        return bool(self.teacher and self.teacher.reads_vectors) and not is_fixed
