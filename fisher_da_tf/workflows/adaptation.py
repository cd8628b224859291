"""Training the adapted and the source-only model, and choosing between them."""

import dataclasses
import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import tensorflow as tf

from fisher_da_tf.selection.validators import VALIDATORS
from fisher_da_tf.training import devices
from fisher_da_tf.training.monitor import Monitor
from fisher_da_tf.workflows.inputs import Inputs
from fisher_da_tf.workflows.models import Extensions
from fisher_da_tf.workflows.runs.folder import RunFolder
from fisher_da_tf.workflows.settings.config import Config
from fisher_da_tf.workflows.trainer import DivergedError, Trainer

logger = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True, eq=False)
class Outcome:
    """A finished training.

    Attributes:
        trainer: The adapted model's. Its model holds the weights of its best checkpoint.
        baseline: The source-only model's, if one was trained.
        source_only_selected: Whether the validator prefers that to every adapted checkpoint.
        probabilities: [N, K], from the selected model, for the whole target.
        last_probabilities: The same from the adapted model's last checkpoint.
        source_only_probabilities: The same from the source-only model.
        divergence: Why training stopped, if a loss ran away after a good checkpoint.
    """

    trainer: Trainer
    baseline: Trainer | None
    source_only_selected: bool
    probabilities: np.ndarray
    last_probabilities: np.ndarray
    source_only_probabilities: np.ndarray | None
    divergence: DivergedError | None

    @property
    def selected(self) -> Trainer:
        """The trainer of the selected model."""
        return self.baseline if self.baseline and self.source_only_selected else self.trainer

    @property
    def selected_step(self) -> int:
        """The step of the selected checkpoint."""
        return self.selected.history.steps[self.selected.history.best]


def adapt(
    config: Config,
    inputs: Inputs,
    strategy: tf.distribute.Strategy,
    *,
    extensions: Extensions | None = None,
    folder: RunFolder | None = None,
    validators: Sequence[str] = (),
    with_baseline: bool = True,
) -> Outcome:
    """Trains on `inputs` and selects a model, without target labels.

    Args:
        config: The settings.
        inputs: The domains. A backbone that trains is changed in place.
        strategy: Where to train.
        extensions: The user's classes.
        folder: Where to keep checkpoints and logs. Without one, training is silent.
        validators: Which validators to record, besides the one that selects.
        with_baseline: Whether to train a source-only model too, where that is cheap: on a frozen
            backbone, or on a small one that starts from scratch.
    """
    cut = inputs.cut

    def run(trainer: Trainer, name: str, title: str) -> None:
        if folder is None:
            return trainer.run(Monitor())
        index, count = devices.worker_place(strategy)
        log_dir: Path | None = None if index else folder.logs / name
        # Workers cannot agree on a step to stop at, so they resume from their last checkpoint.
        monitor = Monitor(None if index else title, log_dir, defers_signals=count == 1)
        return trainer.run(monitor, folder.checkpoints / name)

    with_baseline = with_baseline and (cut.is_frozen or not cut.backbone.pretrained)
    # On a target that lacks classes, `information` prefers the model that predicts them all.
    referee = "ami" if config.validator == "information" else config.validator
    validators = [*validators, referee] if with_baseline else validators
    trainer = Trainer(config, inputs, strategy, extensions or Extensions(), validators)
    baseline = source_only = None
    if with_baseline and trainer.uses_target:
        initial_weights = trainer.model.get_weights()
        baseline = Trainer(
            config.source_only(), inputs, strategy, Extensions(), [*trainer.validators]
        )
        try:
            run(baseline, "source_only", "Source only")
            source_only = baseline.observer.target_probabilities()
        except DivergedError:
            logger.warning("The source-only model diverged, so the run goes on without it.")
            baseline = None
        trainer.model.set_weights(initial_weights)  # The two share the backbone.

    divergence = None
    try:
        run(trainer, "adapted", "Adapting")
    except DivergedError as error:
        if not trainer.history.steps:
            raise
        divergence = error

    history = trainer.history
    ends_at_best = divergence or history.best == len(history.steps) - 1
    last = None if ends_at_best else trainer.observer.target_probabilities()
    trainer.model.set_weights(history.best_weights)
    best = trainer.observer.target_probabilities()
    last = best if last is None else last
    if baseline and source_only is not None and _beats(baseline, trainer, referee):
        baseline.model.set_weights(baseline.history.best_weights)
        return Outcome(trainer, baseline, True, source_only, last, source_only, divergence)
    return Outcome(trainer, baseline, False, best, last, source_only, divergence)


def _beats(baseline: Trainer, trainer: Trainer, validator: str) -> bool:
    notes = [*trainer.history.notes[validator], baseline.history.notes[validator][-1]]
    scores = VALIDATORS[validator].scores(notes)
    return bool(scores[-1] > scores[trainer.history.best])
