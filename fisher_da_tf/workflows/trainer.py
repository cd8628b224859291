"""The training loop: rounds of steps, each ended by a checkpoint that a validator scores."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

from fisher_da_tf.core.criteria import Adversarial
from fisher_da_tf.data.batches import Batches
from fisher_da_tf.errors import UserError
from fisher_da_tf.selection import sampling
from fisher_da_tf.selection.validators import VALIDATORS, Candidate, Features, replaces_best
from fisher_da_tf.teachers.discriminant import label_target
from fisher_da_tf.training import checkpoints, devices
from fisher_da_tf.training.history import History, group
from fisher_da_tf.training.monitor import Monitor
from fisher_da_tf.training.observer import Observer
from fisher_da_tf.training.stepping import Stepper
from fisher_da_tf.workflows import models
from fisher_da_tf.workflows.inputs import Inputs
from fisher_da_tf.workflows.settings.config import Config

# Validators and pseudo-labels look at no more examples at once than this.
SAMPLE_SIZE = 5000
_RUNAWAY = 1e12


class DivergedError(UserError):
    """A loss term ran away."""


class Trainer:
    """Trains one model on `inputs`. It has no way to reach the target's labels.

    Args:
        config: The settings.
        inputs: The domains.
        strategy: Where to train.
        extensions: The user's classes.
        validators: Which validators to record, besides the one that selects.
    """

    def __init__(
        self,
        config: Config,
        inputs: Inputs,
        strategy: tf.distribute.Strategy,
        extensions: models.Extensions,
        validators: Sequence[str] = (),
    ) -> None:
        self.config = config
        self.inputs = inputs
        self.strategy = strategy
        self.validators = {name: VALIDATORS[name] for name in (config.validator, *validators)}
        self.history = History()
        self.step = self.resumed_from_step = 0
        self.pseudo_labels: np.ndarray | None = None
        self.uses_target = config.uses_target or bool(extensions.names)
        self._features: Features | None = None
        self._compile(extensions)
        self.observer = Observer(self.model, inputs)
        domains = inputs.domains
        held_out = np.zeros(len(inputs.source), bool)
        if any(validator.needs_held_out_source for validator in self.validators.values()):
            held_out = sampling.hold_out(domains.source_keys, domains.source_labels, config.seed)
            if not held_out.any():
                raise UserError(
                    "No source class has a second example to hold out. Use another --validator."
                )
        self.held_out_rows = np.flatnonzero(held_out)[:SAMPLE_SIZE]
        self.batches = Batches(
            *(inputs.source, domains.source_labels, np.flatnonzero(~held_out)),
            inputs.target if self.uses_target else None,
            *(config.batch_size, config.seed, inputs.cropping),
        )
        is_quick = inputs.cut.is_frozen or inputs.cut.backbone.size is None
        self.stepper = Stepper(self.model, self.batches, is_quick)

    def _compile(self, extensions: models.Extensions) -> None:
        config, cut = self.config, self.inputs.cut
        with self.strategy.scope():
            self.model = models.build_model(
                config, cut.suffix(config.batch_norm), self.inputs.domains.class_names, extensions
            )
            # Only a discriminator repays XLA's second of compiling. Convolutions are slower in it,
            # replicas cannot gather in it, and a user's code may not run in it.
            prefers_xla = (
                cut.is_frozen
                and any(isinstance(criterion, Adversarial) for criterion in self.model.criteria)
                and self.strategy is tf.distribute.get_strategy()
                and not extensions.names
            )
            self.model.compile(
                models.build_optimizer(config, "float32" if cut.is_frozen else cut.precision),
                jit_compile=prefers_xla,
            )
            self.model.optimizer.build(self.model.trainable_variables)

    def run(self, monitor: Monitor, folder: Path | None = None) -> None:
        """Trains to the end, resuming from the checkpoints in `folder` and writing new ones."""
        config = self.config
        if folder and (arrays := checkpoints.load_checkpoint(folder)):
            self._restore(arrays)
        with monitor.watching(self.step, config.steps):
            while not self._is_finished():
                stop = (self.step // config.checkpoint_every + 1) * config.checkpoint_every
                stop = min(stop, config.steps)
                if self.step % config.checkpoint_every == 0:
                    self._label_target()
                losses = self._train(range(self.step, stop), monitor)
                if self.step == stop:
                    self._score(losses)
                    monitor.checkpoint(stop, losses, self.history.scores(config.validator)[-1])
                if folder and devices.worker_place(self.strategy)[0] == 0:
                    checkpoints.save_checkpoint(folder, self.step, self._state())
                monitor.raise_if_interrupted()

    def _is_finished(self) -> bool:
        steps, patience = self.history.steps, self.config.patience or math.inf
        if not steps:
            return False
        return steps[-1] >= self.config.steps or steps[-1] - steps[self.history.best] >= patience

    def _train(self, steps: range, monitor: Monitor) -> dict[str, float]:
        """Takes `steps`, or fewer if interrupted, and returns the mean of each loss term."""
        labels = self.pseudo_labels if self.config.pseudo_label_weight else None
        for step, losses in self.stepper.take(steps, labels):
            self.step = step
            _check_losses(losses, self.step)
            monitor.advance(self.step, losses)
            if monitor.interrupted:
                break
        return losses

    def _label_target(self) -> None:
        """Draws pseudo-labels and class shares from the backbone's vectors, when they change."""
        config, cut = self.config, self.inputs.cut
        is_wanted = config.pseudo_label_weight or config.class_shares == "estimate"
        if not is_wanted or not self.uses_target or (cut.is_frozen and self.step):
            return
        labels = self.inputs.domains.source_labels
        num_classes, size = self.model.num_classes, len(self.inputs.target)
        if not (cut.backbone.pretrained or self.step):
            self.pseudo_labels = np.zeros((size, num_classes), "float32")
            return
        rows = self.batches.source_rows
        rows = rows[sampling.stratified_rows(labels[rows], SAMPLE_SIZE)]
        source = self.observer.pooled("source", rows)
        self.pseudo_labels = np.concatenate(
            [
                label_target(
                    *(source, labels[rows], self.observer.pooled("target", part), num_classes),
                    estimate_shares=config.class_shares == "estimate",
                )
                for part in np.array_split(np.arange(size), math.ceil(size / SAMPLE_SIZE))
            ]
        )
        if config.class_shares == "estimate":
            source_shares = np.bincount(labels, minlength=num_classes) / len(labels)
            self.model.head.class_weights.assign(self.pseudo_labels.mean(axis=0) / source_shares)

    def candidate(self) -> Candidate:
        """Returns the model as validators see it now."""
        observer, rows = self.observer, self.held_out_rows
        if self._features is None or not self.inputs.cut.is_frozen:
            # Rows are ordered by a digest of their content, so the first are a random sample.
            target = observer.pooled("target", np.arange(len(self.inputs.target))[:SAMPLE_SIZE])
            source = observer.pooled("source", rows) if len(rows) else target[:0]
            self._features = Features(source, target, self.model.num_classes)
        return Candidate(
            self._features,
            self.inputs.domains.source_labels[rows],
            observer.probabilities("source", self._features.source),
            observer.probabilities("target", self._features.target),
        )

    def _score(self, losses: Mapping[str, float]) -> None:
        history, candidate = self.history, self.candidate()
        if not np.isfinite(candidate.target_probabilities).all():
            _check_losses({"task": math.nan}, self.step)
        notes = {name: validator.note(candidate) for name, validator in self.validators.items()}
        history.add(self.step, candidate.target_probabilities.argmax(axis=1), losses, notes)
        if replaces_best(history.scores(self.config.validator), history.best):
            history.best, history.best_weights = len(history.steps) - 1, self.model.get_weights()

    def _variables(self) -> list[keras.Variable]:
        """The weights, the state of dropout's generators, and the optimiser's state."""
        return [*self.model.variables, *self.model.optimizer.variables]

    def _state(self) -> dict[str, np.ndarray]:
        state = {f"variables/{i}": v.numpy() for i, v in enumerate(self._variables())}
        if self.pseudo_labels is not None:
            state["pseudo_labels"] = self.pseudo_labels
        return state | self.history.to_arrays() | {"step": np.array(self.step)}

    def _restore(self, arrays: Mapping[str, np.ndarray]) -> None:
        values = group(arrays, "variables").values()
        if [value.shape for value in values] != [tuple(v.shape) for v in self._variables()]:
            raise UserError(
                "The checkpoint holds other weights than the model, whose code or backbone must "
                "have changed. Use another --workdir."
            )
        for variable, value in zip(self._variables(), values, strict=True):
            variable.assign(value)
        self.pseudo_labels = arrays.get("pseudo_labels")
        self.history = History.from_arrays(arrays)
        self.step = self.resumed_from_step = int(arrays["step"])


def _check_losses(losses: Mapping[str, float], step: int) -> None:
    sizes = {name: math.inf if math.isnan(value) else abs(value) for name, value in losses.items()}
    # One term drags the others along. If all overflow at once, the first, `task`, is named.
    name = max(sizes, key=sizes.__getitem__)
    if sizes[name] < _RUNAWAY:
        return
    advice = {
        "task": "--learning_rate",
        "fisher": "--fisher_weight, --between_weight or --learning_rate",
        "entropy": "--entropy_weight",
        "pseudo_label": "--pseudo_label_weight",
    }.get(name, "its weight (--transfer_weight) or --learning_rate")
    raise DivergedError(
        f"The {name} loss diverged by step {step} ({losses[name]:.3g}). "
        f"Lower {advice}, and use a new --workdir."
    )
