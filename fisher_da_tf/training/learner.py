"""A stage's live model. It exists while the stage runs, and shares no weight that can change."""

from collections.abc import Sequence

import keras
import numpy as np
import tensorflow as tf

from fisher_da_tf import sampling
from fisher_da_tf.backbones.encoder import Encoder
from fisher_da_tf.core.criteria import CRITERIA, Adversarial
from fisher_da_tf.core.model import FisherDA
from fisher_da_tf.core.optimizer import InversePowerDecay, PaperSGD
from fisher_da_tf.data.batches import Batches, Cropping
from fisher_da_tf.named_arrays import Arrays, Layout
from fisher_da_tf.training import weights
from fisher_da_tf.training.observer import Observer
from fisher_da_tf.training.stage import Stage
from fisher_da_tf.training.stepping import Stepper
from fisher_da_tf.training.store import Store


class Learner:
    """A compiled model, with the means to train it and to look at it.

    Attributes:
        source: As the stage's encoder stored it.
        target: The same.
        training_rows: The source examples that it trains on.
        held_out_rows: Those that validators score it on, if any needs them.
        drawn_labels: The source's labels, in the shares that batches hold them in.
        variables: The model's, by name.
        optimizer_variables: Its optimiser's.
    """

    def __init__(self, stage: Stage, store: Store) -> None:
        self.stage = stage
        self.source, self.target = store.examples(stage.encoder)
        held_out = stage.held_out(self.source)
        self.training_rows = np.flatnonzero(~held_out)
        self.held_out_rows = np.flatnonzero(held_out)[: sampling.SAMPLE_SIZE]
        schedule = stage.schedule
        with store.strategy.scope():
            encoder = stage.encoder.fresh()
            self.model = stage.objective.build(
                encoder.suffix(), store.task.class_names, schedule.seed
            )
            self._compile(store.strategy)
        self.variables = weights.named_variables(self.model, encoder.backbone)
        self.optimizer_variables = weights.optimizer_variables(self.model, self.variables)
        self.observer = Observer(self.model, encoder)
        labels = self.source.labels
        self.drawn_labels = labels[sampling.oversample_rare(labels, schedule.oversampling)]
        drawn = sampling.oversample_rare(labels[self.training_rows], schedule.oversampling)
        batches = Batches(
            self.source.arrays,
            labels,
            self.training_rows[drawn],
            self.target.arrays if stage.objective.uses_target else None,
            schedule.batch_size,
            schedule.seed,
            _cropping(encoder, stage.least_area),
        )
        is_quick = encoder.is_frozen or encoder.backbone.size is None
        self.stepper = Stepper(self.model, batches, is_quick, autograph=not self._is_stock_head())

    @property
    def layout(self) -> Layout:
        """The names of the model's variables."""
        names = {id(variable): name for name, variable in self.variables.items()}
        return Layout(
            variables=list(self.variables),
            weights=[names[id(weight)] for weight in self.model.weights],
            trainable=[names[id(weight)] for weight in self.model.trainable_variables],
        )

    def _is_stock_head(self) -> bool:
        """Whether a step runs neither a backbone nor any of a user's code."""
        return (
            self.stage.encoder.is_frozen
            and type(self.model) is FisherDA
            and all(type(x) is CRITERIA.get(x.name) for x in self.model.criteria)
        )

    def _compile(self, strategy: tf.distribute.Strategy) -> None:
        model = self.model
        encoder = self.stage.encoder
        schedule = self.stage.schedule
        optimizer = PaperSGD(
            InversePowerDecay(schedule.learning_rate),
            l2=schedule.weight_decay,
            max_gradient_norm=schedule.max_gradient_norm,
        )
        if encoder.precision == "mixed_float16" and not encoder.is_frozen:
            optimizer = keras.optimizers.LossScaleOptimizer(optimizer)
        # Only a discriminator repays XLA's second of compiling. Convolutions are slower in it,
        # replicas cannot gather in it, and a user's code may not run in it.
        prefers_xla = (
            self._is_stock_head()
            and any(isinstance(criterion, Adversarial) for criterion in model.criteria)
            and strategy is tf.distribute.get_strategy()
        )
        model.compile(optimizer, jit_compile=prefers_xla)
        model.optimizer.build(model.trainable_variables)


def whole_model(
    stage: Stage, trained: Arrays, class_names: Sequence[str], **layers: keras.Layer | None
) -> FisherDA:
    """Returns a stage's model on the whole stock backbone, so that it takes raw examples."""
    encoder = stage.encoder.fresh()
    model = stage.objective.build(encoder.whole(), class_names, stage.schedule.seed, **layers)
    weights.assign(weights.named_variables(model, encoder.backbone), trained)
    return model


def _cropping(encoder: Encoder, least_area: float | None) -> Cropping | None:
    if not encoder.stores_pixels:
        # A crop of a feature map stands in for one of its image, which would have to be run anew.
        if least_area and len(encoder.view_shape) == 3:
            return Cropping(encoder.view_shape[0], least_area, False)
        return None
    side = encoder.view_shape[0]
    if not encoder.backbone.pretrained:
        # Small images such as digits survive neither a tight crop nor a mirror.
        return Cropping(side, 0.75, False)
    return Cropping(side, least_area or 0.08, True)
