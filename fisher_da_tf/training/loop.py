"""Training one stage: rounds of steps, each ended by a checkpoint that validators score."""

import dataclasses
import math
from collections.abc import Callable
from pathlib import Path
from typing import Protocol

import numpy as np

from fisher_da_tf import sampling
from fisher_da_tf.core.decision import decide
from fisher_da_tf.examples import PseudoLabels, Vectors, class_weights
from fisher_da_tf.fitted import Fitted, Sample, Snapshot, replaces_best
from fisher_da_tf.named_arrays import Arrays, Layout
from fisher_da_tf.training import devices, weights
from fisher_da_tf.training.divergence import DivergedError, check_loss_scale, check_losses
from fisher_da_tf.training.learner import Learner
from fisher_da_tf.training.stage import Stage
from fisher_da_tf.training.state import State
from fisher_da_tf.training.store import Store
from fisher_da_tf.training.watcher import Watcher

_FIRST_ROWS = 1000  # Of the target: enough to calibrate on, and to draw.


class Storage(Protocol):
    """Keeps the checkpoints of each stage under its name, and has a folder for logs."""

    logs: Path

    def save(self, stage: str, step: int, arrays: Arrays) -> None: ...

    def load(self, stage: str, layout: Layout) -> Arrays | None: ...


def fit_stage(
    stage: Stage,
    store: Store,
    pseudo_labels: Callable[[], PseudoLabels | None],
    start: Fitted | None,
    storage: Storage | None,
) -> Fitted:
    """Trains a stage to its end, from the weights of `start` if it has one. See `fit_stages`."""
    if start:
        stage = dataclasses.replace(stage, lineage=weights.digest(start.weights))
    learner = Learner(stage, store)
    if start:
        weights.assign(learner.variables, start.weights)
        if stage.relabel and not start.changed_vectors:
            # The network is still the frozen one, whose vectors are in the cache.
            learner.observer.remember(store.examples(stage.encoder.untrained()))

    loop = _Loop(learner, pseudo_labels)
    watcher = Watcher()
    if storage:
        loop.resume(storage)
        worker, workers = devices.worker_place(store.strategy)
        if worker == 0:
            # Workers cannot agree on a step to stop at, so they resume from their last checkpoint.
            watcher = Watcher(stage.title, storage.logs / stage.name, defers_signals=workers == 1)
        else:
            storage = None
    try:
        loop.run(watcher, storage)
    except DivergedError as error:
        if not loop.state.history.steps:
            raise
        return loop.finish(divergence=str(error))
    return loop.finish()


class _Loop:
    def __init__(self, learner: Learner, given_labels: Callable[[], PseudoLabels | None]) -> None:
        self.learner = learner
        self.stage = learner.stage
        self.state = State(labelling_weights=weights.read(learner.variables))
        self._given_labels = given_labels
        self._resumed_from_step = 0
        self._last_snapshot: Snapshot | None = None

    def resume(self, storage: Storage) -> None:
        arrays = storage.load(self.stage.checkpoint_name, self.learner.layout)
        if arrays is not None:
            self.state = self.state.restored(arrays, self.learner)
            self._resumed_from_step = self.state.step

    def run(self, watcher: Watcher, storage: Storage | None) -> None:
        state = self.state
        schedule = self.stage.schedule
        with watcher.watching(state.step, max(state.step, schedule.steps)):
            while not self._is_finished():
                round_end = (state.step // schedule.round_steps + 1) * schedule.round_steps
                stop = min(round_end, schedule.steps)
                if state.step < stop:
                    self._train(range(state.step, stop), watcher)
                if state.step >= stop:  # Unless it was interrupted.
                    self._score(watcher)
                if storage:
                    arrays = state.to_arrays(self.learner)
                    storage.save(self.stage.checkpoint_name, state.step, arrays)
                watcher.raise_if_interrupted()

    def _is_finished(self) -> bool:
        history = self.state.history
        schedule = self.stage.schedule
        if not history.steps:
            return False
        waited = history.steps[-1] - history.steps[history.best]
        return history.steps[-1] >= schedule.steps or waited >= (schedule.patience or math.inf)

    def _train(self, steps: range, watcher: Watcher) -> None:
        """Takes `steps`, or fewer if interrupted."""
        learner = self.learner
        labels = None
        rows = None
        pseudo_labels = self._pseudo_labels()
        if pseudo_labels:
            self._follow_shares(pseudo_labels.class_shares)
            if learner.model.pseudo_label_weight:
                labels = pseudo_labels.values
            rows = pseudo_labels.rows
            if rows is None:
                rows = np.arange(len(learner.target))
            rows = sampling.oversample_taught(rows, learner.target.labels >= 0)
        elif learner.target.kept_out is not None:
            rows = learner.target.not_kept_out(np.arange(len(learner.target)))
        watcher.start_steps()
        for step, losses in learner.stepper.take(steps, labels, rows):
            self.state.step = step
            self.state.losses = losses
            check_losses(losses, step)
            check_loss_scale(learner.model.optimizer, step)
            watcher.advance(step, losses)
            if watcher.interrupted:
                break

    def _pseudo_labels(self) -> PseudoLabels | None:
        """Returns this round's. After a break within a round, the same are made again."""
        stage = self.stage
        state = self.state
        learner = self.learner
        if not stage.uses_pseudo_labels:
            return None
        if not stage.relabel:
            return self._given_labels()
        now = weights.read(learner.variables)
        if state.step % stage.schedule.round_steps == 0:
            state.labelling_weights = now
        if not stage.encoder.backbone.pretrained and state.step < stage.schedule.round_steps:
            # A network that starts from scratch has no vectors worth labelling yet.
            shape = (len(learner.target), learner.model.num_classes)
            return PseudoLabels(np.broadcast_to(np.float32(0), shape))
        weights.assign(learner.variables, state.labelling_weights)
        pool = learner.observer.pool
        labels = stage.relabel(Vectors(learner.source, learner.training_rows, learner.target, pool))
        weights.assign(learner.variables, now)
        return labels

    def _follow_shares(self, shares: np.ndarray | None) -> None:
        """Weighs the source's classes as the target is estimated to hold them."""
        self.state.label_shares = shares
        if self.stage.objective.follows_shares and shares is not None:
            head = self.learner.model.head
            head.class_weights.assign(class_weights(shares, self.learner.drawn_labels))

    def _snapshot(self) -> Snapshot:
        """Returns the model as validators see it now."""
        learner = self.learner
        observer = learner.observer
        last = self._last_snapshot
        if last and self.stage.encoder.is_frozen:
            source = last.source
            target = last.target
            cache = last.cache
        else:
            # Rows are ordered by a digest of their content, so the first are a random sample.
            first_rows = np.arange(min(len(learner.target), sampling.SAMPLE_SIZE))
            target = observer.pool(learner.target, first_rows)
            source = target.take(first_rows[:0])
            if len(learner.held_out_rows):
                source = observer.pool(learner.source, learner.held_out_rows)
            cache = {}
        self._last_snapshot = Snapshot(
            source,
            target,
            observer.probabilities(source.arrays, "source"),
            observer.probabilities(target.arrays, "target"),
            cache,
        )
        return self._last_snapshot

    def _score(self, watcher: Watcher) -> None:
        state = self.state
        history = state.history
        validators = self.stage.validators
        snapshot = self._snapshot()
        if not np.isfinite(snapshot.target_probabilities).all():
            check_losses({"task": math.nan}, state.step)
        notes = {name: validator.note(snapshot) for name, validator in validators.items()}
        classes = decide(snapshot.target_probabilities).numpy().classes
        history.append(state.step, classes, state.losses, notes)
        scores = validators[self.stage.selector].scores(history.notes[self.stage.selector])
        if replaces_best(scores, history.best):
            history.best = len(scores) - 1
            state.best_weights = weights.read(self.learner.variables)
        watcher.checkpoint(state.step, state.losses, scores[-1])

    def finish(self, divergence: str | None = None) -> Fitted:
        """Goes back to the selected checkpoint, and runs it over both domains."""
        learner = self.learner
        observer = learner.observer
        state = self.state
        last_classes = None
        if not (divergence or state.history.ends_at_best):
            last_classes, _ = observer.classify(observer.pool_all(learner.target).arrays)
        weights.assign(learner.variables, state.best_weights)

        target = observer.pool_all(learner.target)
        classes, predicted_shares = observer.classify(target.arrays)
        first = target.arrays[:_FIRST_ROWS]
        source_rows = sampling.stratified_rows(
            learner.source.labels, sampling.SAMPLE_SIZE, sampling.LEAST_PER_CLASS
        )
        source = observer.pool(learner.source, source_rows)
        return Fitted(
            stage=self.stage.name,
            validator=self.stage.selector,
            uses_target=self.stage.objective.uses_target,
            changed_vectors=self.stage.changes_vectors,
            weights=state.best_weights,
            history=state.history,
            step=state.step,
            resumed_from_step=self._resumed_from_step,
            classes=classes,
            last_classes=classes if last_classes is None else last_classes,
            probabilities=observer.probabilities(first, "target"),
            source=Sample(source_rows, source, observer.features(source.arrays, "source")),
            target=Sample(np.arange(len(target)), target, observer.features(first, "target")),
            predicted_shares=predicted_shares,
            label_shares=state.label_shares,
            snapshot=self._snapshot() if len(learner.held_out_rows) else None,
            divergence=divergence,
        )
