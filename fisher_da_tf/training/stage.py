"""A stage: all that decides how one model is trained."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol

import keras
import numpy as np

from fisher_da_tf import sampling
from fisher_da_tf.backbones.encoder import Encoder
from fisher_da_tf.core.criteria import TransferCriterion
from fisher_da_tf.core.model import FisherDA
from fisher_da_tf.errors import UserError
from fisher_da_tf.examples import Examples, PseudoLabels, Vectors
from fisher_da_tf.fitted import Note, Snapshot


class Validator(Protocol):
    """Scores checkpoints. `assessment/validators.py` has them all, and explains this."""

    needs_held_out_source: bool

    def note(self, snapshot: Snapshot) -> Note: ...

    def scores(self, notes: Sequence[Note]) -> np.ndarray: ...


@dataclasses.dataclass(frozen=True, kw_only=True)
class Objective:
    """A model and its loss, yet to be built.

    Attributes:
        options: The keyword arguments of `FisherDA`, but for its classes and criteria.
        criteria: A function that makes each transfer criterion.
        model_class: `FisherDA` or a subclass.
        uses_target: Whether batches hold target examples.
        follows_shares: Whether the source is weighed by the pseudo-labels' class shares.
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
        oversampling: How far rare source classes are oversampled, from 0 to 1 for equally often.
        seed: Fixes the new weights and the order of the examples.
    """

    steps: int
    round_steps: int
    patience: int | None
    batch_size: int
    learning_rate: float
    weight_decay: float
    max_gradient_norm: float | None
    oversampling: float
    seed: int


@dataclasses.dataclass(frozen=True, kw_only=True)
class Stage:
    """One model to train.

    Attributes:
        name: Names its checkpoints, its logs and its `Fitted`.
        title: What its progress bar is called.
        validators: Those that score its checkpoints, by name. The first selects.
        uses_pseudo_labels: Whether it trains on pseudo-labels, or on their class shares.
        relabel: Makes new pseudo-labels before each round, from the model's own vectors. Without
            it, the stage takes those that `fit_stages` is given.
        start: The name of an earlier stage. Each weight of the same name starts at its value.
        lineage: Stands for the earlier weights that it depends on, so that its checkpoints are not
            taken up once those have changed.
        least_area: The smallest share of an image or a feature map that a random view covers. By
            default only images are cropped, as the paper does it.
        is_optional: Whether the run goes on without it if it diverges.
    """

    name: str
    title: str
    encoder: Encoder
    objective: Objective
    schedule: Schedule
    validators: Mapping[str, Validator]
    uses_pseudo_labels: bool = False
    relabel: Callable[[Vectors], PseudoLabels] | None = None
    start: str | None = None
    lineage: str = ""
    least_area: float | None = None
    is_optional: bool = False

    @property
    def selector(self) -> str:
        """The name of the validator that selects the checkpoint."""
        return next(iter(self.validators))

    @property
    def checkpoint_name(self) -> str:
        """The name that its checkpoints are kept under."""
        return f"{self.name}-{self.lineage}" if self.lineage else self.name

    @property
    def changes_vectors(self) -> bool:
        """Whether training changes the vectors that pseudo-labels are made from."""
        return not (self.encoder.is_frozen or self.encoder.stores_columns)

    def held_out(self, source: Examples) -> np.ndarray:
        """Returns a mask [Ns] of the source examples that only its validators may see."""
        if not any(validator.needs_held_out_source for validator in self.validators.values()):
            return np.zeros(len(source), bool)
        held_out = sampling.hold_out(source.keys, source.labels, self.schedule.seed)
        if not held_out.any():
            raise UserError(
                "No source class has a second example to hold out. Use another --validator."
            )
        return held_out
