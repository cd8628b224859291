"""Running a list of stages, and choosing the run's model among them."""

import dataclasses
import logging
from collections.abc import Mapping, Sequence
from pathlib import Path

from fisher_da_tf.assessment.validators import VALIDATORS
from fisher_da_tf.fitted import Fitted
from fisher_da_tf.training import weights
from fisher_da_tf.training.divergence import DivergedError
from fisher_da_tf.training.loop import run_stage
from fisher_da_tf.training.stage import Stage
from fisher_da_tf.training.store import Store

logger = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True, eq=False)
class Outcome:
    """A finished run.

    Attributes:
        fitted: Each stage's result by its name, in order.
        last_stage: The stage that adaptation led up to, without any that its judges dropped.
        selected_stage: The stage whose model is the run's: the last, its fallback, or a student.
        fallback_stage: The stage that stands by, if there is one.
    """

    fitted: Mapping[str, Fitted]
    last_stage: Stage
    selected_stage: Stage
    fallback_stage: Stage | None

    @property
    def fallback(self) -> Fitted | None:
        """The result of the stage that stands by."""
        return self.fitted[self.fallback_stage.name] if self.fallback_stage else None

    @property
    def awaits_committee(self) -> bool:
        """Whether no validator has judged the fallback."""
        return bool(self.fallback_stage and not self.fallback_stage.referee)

    def with_fallback(self) -> "Outcome":
        """Returns the outcome in which the fallback's model is the run's."""
        return dataclasses.replace(self, selected_stage=self.fallback_stage or self.last_stage)

    @property
    def last(self) -> Fitted:
        """The last stage's result."""
        return self.fitted[self.last_stage.name]

    @property
    def selected(self) -> Fitted:
        """The run's model."""
        return self.fitted[self.selected_stage.name]


def run_stages(stages: Sequence[Stage], store: Store, folder: Path | None = None) -> Outcome:
    """Runs `stages` in order, or up to one that diverges, and selects without target labels."""
    fitted: dict[str, Fitted] = {}
    fallback = None
    for stage in stages:
        start = fitted[stage.start] if stage.start else None
        if start:
            stage = dataclasses.replace(stage, lineage=weights.digest(start.weights))
        if not (stage.is_fallback or stage.judges):
            last, fitted[stage.name] = stage, run_stage(stage, store, start, folder)
            if fitted[stage.name].divergence:
                break
        elif found := _run_spare(stage, store, start, folder):
            fitted[stage.name] = found
            if stage.is_fallback:
                fallback = stage
            elif not (start and any(_beats(start, found, judge) for judge in stage.judges)):
                last = stage
    outcome = Outcome(fitted, last, last, fallback)
    if (
        fallback
        and fallback.referee
        and _beats(fitted[fallback.name], outcome.last, fallback.referee)
    ):
        return outcome.with_fallback()
    return outcome


def _run_spare(
    stage: Stage, store: Store, start: Fitted | None, folder: Path | None
) -> Fitted | None:
    try:
        if not (fitted := run_stage(stage, store, start, folder)).divergence:
            return fitted
    except DivergedError:
        pass
    name = stage.name.replace("_", "-")
    logger.warning(f"The {name} model diverged, so the run goes on without it.")
    return None


def _beats(fallback: Fitted, other: Fitted, validator: str) -> bool:
    own = fallback.history.notes[validator][fallback.history.best]
    scores = VALIDATORS[validator].scores([*other.history.notes[validator], own])
    return bool(scores[-1] > scores[other.history.best])
