"""Running one stage: rounds of steps, each ended by a checkpoint that validators score."""

import math
from pathlib import Path

import numpy as np

from fisher_da_tf.core.decision import decide
from fisher_da_tf.data.examples import Examples
from fisher_da_tf.selection import sampling
from fisher_da_tf.selection.validators import VALIDATORS, Candidate, Features
from fisher_da_tf.teachers.teacher import Lesson, Teacher, draw_lesson
from fisher_da_tf.training import checkpoints, devices, weights
from fisher_da_tf.training.divergence import DivergedError, check_losses
from fisher_da_tf.training.fitted import SAMPLED, Fitted, Sample
from fisher_da_tf.training.learner import Learner
from fisher_da_tf.training.monitor import Monitor
from fisher_da_tf.training.progress import Progress
from fisher_da_tf.training.stage import Stage
from fisher_da_tf.training.store import Store


def run_stage(
    stage: Stage, store: Store, start: Fitted | None = None, folder: Path | None = None
) -> Fitted:
    """Trains a stage to its end. It has no way to reach the labels that score a run.

    Args:
        stage: What to train.
        store: The examples.
        start: The stage that it starts from, if it names one.
        folder: The run's folder, to resume from and to keep checkpoints and logs in. Without
            one, training is silent.

    Raises:
        DivergedError: If a loss runs away before the first checkpoint.
    """
    learner = Learner(stage, store)
    weights.assign(learner.variables, start.weights if start else {})
    loop, monitor, saving = _Loop(learner), Monitor(), None
    if folder:
        index, count = devices.worker_place(store.strategy)
        kept = checkpoints.stage_folder(folder, stage.name)
        loop.resume(kept)
        if index == 0:
            # Workers cannot agree on a step to stop at, so they resume from their last checkpoint.
            monitor = Monitor(stage.title, folder / "logs" / stage.name, defers_signals=count == 1)
            saving = kept
    try:
        loop.run(monitor, saving)
    except DivergedError as error:
        if not loop.progress.history.steps:
            raise
        return loop.finish(divergence=str(error))
    return loop.finish()


class _Loop:
    def __init__(self, learner: Learner) -> None:
        self.learner = learner
        self.stage = learner.stage
        self.progress = Progress(lesson_weights=weights.read(learner.variables))
        self._resumed_from_step = 0
        self._lesson: Lesson | None = None
        self._features: Features | None = None

    def resume(self, folder: Path) -> None:
        if arrays := checkpoints.load_checkpoint(folder):
            self.progress = self.progress.restored(arrays, self.learner)
            self._resumed_from_step = self.progress.step

    def run(self, monitor: Monitor, folder: Path | None) -> None:
        progress, schedule = self.progress, self.stage.schedule
        with monitor.watching(progress.step, max(progress.step, schedule.steps)):
            while not self._is_finished():
                round_end = (progress.step // schedule.round_steps + 1) * schedule.round_steps
                stop = min(round_end, schedule.steps)
                if progress.step < stop:
                    self._train(range(progress.step, stop), monitor)
                if progress.step >= stop:
                    self._score(monitor)
                if folder:
                    arrays = progress.to_arrays(self.learner)
                    checkpoints.save_checkpoint(folder, progress.step, arrays)
                monitor.raise_if_interrupted()

    def _is_finished(self) -> bool:
        history, schedule = self.progress.history, self.stage.schedule
        if not history.steps:
            return False
        waited = history.steps[-1] - history.steps[history.best]
        return history.steps[-1] >= schedule.steps or waited >= (schedule.patience or math.inf)

    def _train(self, steps: range, monitor: Monitor) -> None:
        """Takes `steps`, or fewer if interrupted."""
        if self.stage.teacher:
            self._update_lesson(self.stage.teacher)
        is_taught = self._lesson and self.learner.model.pseudo_label_weight
        labels = self._lesson.pseudo_labels if self._lesson and is_taught else None
        for step, losses in self.learner.stepper.take(steps, labels):
            self.progress.step, self.progress.losses = step, losses
            check_losses(losses, step)
            monitor.advance(step, losses)
            if monitor.interrupted:
                break

    def _update_lesson(self, teacher: Teacher) -> None:
        """Draws a lesson when the encoder has changed, or the last one again after a break."""
        stage, progress, learner = self.stage, self.progress, self.learner
        now = weights.read(learner.variables)
        if not stage.encoder.is_frozen and progress.step % stage.schedule.round_steps == 0:
            self._lesson, progress.lesson_weights, progress.lesson_labels = None, now, None
        if self._lesson:
            return
        shape = len(learner.target), learner.model.num_classes
        knows_nothing = not (stage.encoder.backbone.pretrained or stage.start)
        if knows_nothing and progress.step < stage.schedule.round_steps:
            self._lesson = Lesson(np.broadcast_to(np.float32(0), shape))
            return
        if progress.lesson_labels is None:
            weights.assign(learner.variables, progress.lesson_weights)
            self._lesson = draw_lesson(
                *(teacher, learner.source, learner.training_rows, learner.target),
                *(learner.model.num_classes, learner.observer.pool),
            )
            weights.assign(learner.variables, now)
        else:
            self._lesson = Lesson(progress.lesson_labels)
        progress.taught_shares = self._lesson.class_shares
        if stage.objective.follows_shares:
            class_weights = self._lesson.class_weights(learner.source.labels)
            learner.model.head.class_weights.assign(class_weights)

    def _candidate(self) -> Candidate:
        """Returns the model as validators see it now."""
        learner, observer, rows = self.learner, self.learner.observer, self.learner.held_out_rows
        if self._features is None or not self.stage.encoder.is_frozen:
            # Rows are ordered by a digest of their content, so the first are a random sample.
            first = np.arange(min(len(learner.target), sampling.SAMPLE_SIZE))
            target = observer.pool(learner.target, first).arrays
            source = observer.pool(learner.source, rows).arrays if len(rows) else target[:0]
            self._features = Features(source, target, learner.model.num_classes)
        return Candidate(
            self._features,
            learner.source.labels[rows],
            observer.probabilities(self._features.source, "source"),
            observer.probabilities(self._features.target, "target"),
        )

    def _score(self, monitor: Monitor) -> None:
        progress, validators, candidate = self.progress, self.stage.validators, self._candidate()
        if not np.isfinite(candidate.target_probabilities).all():
            check_losses({"task": math.nan}, progress.step)
        notes = {name: VALIDATORS[name].note(candidate) for name in validators}
        classes = decide(candidate.target_probabilities).numpy().classes
        progress.history = progress.history.extended(progress.step, classes, progress.losses, notes)
        if progress.history.ends_at_best:
            progress.best_weights = weights.read(self.learner.variables)
        score = progress.history.scores(validators[0])[-1]
        monitor.checkpoint(progress.step, progress.losses, score)

    def finish(self, divergence: str | None = None) -> Fitted:
        learner, progress, observer = self.learner, self.progress, self.learner.observer
        self._lesson = None  # With many classes, it is large.
        is_at_best = divergence or progress.history.ends_at_best
        last = None if is_at_best else observer.answer(learner.target)[0]
        weights.assign(learner.variables, progress.best_weights)
        answers, shares = observer.answer(learner.target)
        is_weighted = self.stage.validators[0] == "iwcv"
        return Fitted(
            weights=progress.best_weights,
            history=progress.history,
            step=progress.step,
            resumed_from_step=self._resumed_from_step,
            answers=answers,
            last_classes=(answers if last is None else last).classes,
            source=self._sample(
                learner.source, sampling.stratified_rows(learner.source.labels, SAMPLED)
            ),
            target=self._sample(learner.target, np.arange(min(len(learner.target), SAMPLED))),
            predicted_shares=shares,
            taught_shares=progress.taught_shares,
            effective_sample_size=(
                self._candidate().features.effective_sample_size if is_weighted else None
            ),
            divergence=divergence,
        )

    def _sample(self, stored: Examples, rows: np.ndarray) -> Sample:
        observer = self.learner.observer
        pooled = observer.pool(stored, rows).arrays
        return Sample(rows, pooled, observer.features(pooled, stored.domain))
