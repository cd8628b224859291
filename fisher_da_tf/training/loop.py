"""Running one stage: rounds of steps, each ended by a checkpoint that validators score."""

import math
from pathlib import Path

import numpy as np

from fisher_da_tf import sampling
from fisher_da_tf.adaptation.teacher import Lesson, Teacher, class_weights, lessons_in_parts
from fisher_da_tf.assessment.validators import VALIDATORS, Candidate, Features
from fisher_da_tf.core.decision import decide
from fisher_da_tf.fitted import Fitted, Sample
from fisher_da_tf.runs import checkpoints
from fisher_da_tf.training import devices, weights
from fisher_da_tf.training.divergence import DivergedError, check_losses
from fisher_da_tf.training.learner import Learner
from fisher_da_tf.training.monitor import Monitor
from fisher_da_tf.training.progress import Progress
from fisher_da_tf.training.stage import Stage
from fisher_da_tf.training.store import Store
from fisher_da_tf.training.syllabus import Syllabus

_FIRST_ROWS = 1000  # Of the target: enough to calibrate on, and to draw.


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
    if (
        start
        and stage.redraws_lessons
        and not any(x.startswith("backbone/") for x in start.weights)
    ):
        # The network is still the frozen one, whose vectors are in the cache.
        learner.observer.remember(store.examples(stage.encoder.untrained()))
    if folder:
        index, count = devices.worker_place(store.strategy)
        kept = checkpoints.stage_folder(folder, stage.name, stage.lineage)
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
        self._syllabus: Syllabus | None = None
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
        labels = rows = None
        if self.stage.teacher:
            self._syllabus = self._next_syllabus(self.stage.teacher)
            labels = (
                self._syllabus.pseudo_labels if self.learner.model.pseudo_label_weight else None
            )
            rows = self._target_rows(self._syllabus)
        monitor.start_steps()
        for step, losses in self.learner.stepper.take(steps, labels, rows):
            self.progress.step, self.progress.losses = step, losses
            check_losses(losses, step)
            monitor.advance(step, losses)
            if monitor.interrupted:
                break

    def _target_rows(self, syllabus: Syllabus) -> np.ndarray:
        target = self.learner.target
        rows = np.arange(len(target)) if syllabus.rows is None else syllabus.rows
        return sampling.stressed_rows(rows, target.labels >= 0)

    def _next_syllabus(self, teacher: Teacher) -> Syllabus:
        """Draws a lesson when the encoder has changed, or the last one again after a break."""
        stage, progress, learner = self.stage, self.progress, self.learner
        now = weights.read(learner.variables)
        if stage.redraws_lessons and progress.step % stage.schedule.round_steps == 0:
            self._syllabus, progress.lesson_weights, progress.lesson_labels = None, now, None
        if self._syllabus:
            return self._syllabus
        shape = len(learner.target), learner.model.num_classes
        knows_nothing = not (
            stage.encoder.backbone.pretrained or stage.encoder.stores_columns or stage.lineage
        )
        if knows_nothing and progress.step < stage.schedule.round_steps:
            return Syllabus(np.broadcast_to(np.float32(0), shape))
        if progress.lesson_labels is None:
            weights.assign(learner.variables, progress.lesson_weights)
            observer = learner.observer
            lessons = lessons_in_parts(
                *(teacher, learner.source, learner.training_rows, learner.target),
                *(
                    learner.model.num_classes,
                    observer.as_taught if teacher.reads_vectors else observer.by_key,
                ),
            )
            syllabus = Syllabus.of(lessons, *shape)
            weights.assign(learner.variables, now)
        else:
            syllabus = Syllabus.of([Lesson(progress.lesson_labels)], *shape)
        progress.taught_shares = shares = syllabus.class_shares
        if stage.objective.follows_shares and shares is not None:
            learner.model.head.class_weights.assign(class_weights(shares, learner.drawn_labels))
        return syllabus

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
            learner.target.labels[: sampling.SAMPLE_SIZE],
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
        is_at_best = divergence or progress.history.ends_at_best
        last = None if is_at_best else observer.classify(observer.pool_all(learner.target))[0]
        weights.assign(learner.variables, progress.best_weights)
        target = observer.pool_all(learner.target)
        classes, shares = observer.classify(target)
        source_rows = sampling.stratified_rows(
            learner.source.labels, sampling.SAMPLE_SIZE, sampling.LEAST_PER_CLASS
        )
        source, first = observer.pool(learner.source, source_rows).arrays, target[:_FIRST_ROWS]
        is_weighted = self.stage.validators[0] == "iwcv"
        return Fitted(
            weights=progress.best_weights,
            history=progress.history,
            step=progress.step,
            resumed_from_step=self._resumed_from_step,
            classes=classes,
            last_classes=classes if last is None else last,
            probabilities=observer.probabilities(first, "target"),
            source=Sample(source_rows, source, observer.features(source, "source")),
            target=Sample(np.arange(len(target)), target, observer.features(first, "target")),
            predicted_shares=shares,
            taught_shares=progress.taught_shares,
            effective_sample_size=(
                self._candidate().features.effective_sample_size if is_weighted else None
            ),
            divergence=divergence,
        )
