"""What `monitor` says of a batch, as a page and as JSON."""

import dataclasses
import itertools
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from fisher_da_tf import files
from fisher_da_tf.assessment.columns import MovedColumn, share_distance
from fisher_da_tf.assessment.monitoring import BatchVerdict
from fisher_da_tf.assessment.reference import Reference
from fisher_da_tf.report.bars import CLASSES_SHOWN, Bar, BarTable, scale_for
from fisher_da_tf.report.formats import percent
from fisher_da_tf.report.page import template
from fisher_da_tf.report.pictures import Shown

GENERATOR = "fisher-da monitor"
GENERATOR_TAG = f'<meta name="generator" content="{GENERATOR}">'


class MovedExample(NamedTuple):
    """An example that is unlike the run's target.

    Attributes:
        path: Its file or row number, as `predictions.csv` would have it.
        distance: To the centre of its answer, as a multiple of the usual one.
    """

    shown: Shown
    path: str
    answer: int
    confidence: float
    distance: float


@dataclasses.dataclass(frozen=True, kw_only=True, eq=False)
class BatchSummary:
    """A judged batch.

    Attributes:
        name: What to call it.
        answer_names: [K + 1], the classes and then the model's name for "unknown", or "".
        counts: [K + 1], how often the model gave each answer.
        accepted: The share of its answers that it accepts, if it marks any.
        columns: Those of a table that moved, the furthest first.
        examples: Likewise.
        commands: The shell command for each action of the verdict.
    """

    name: str
    answer_names: Sequence[str]
    verdict: BatchVerdict
    reference: Reference
    counts: np.ndarray
    accepted: float | None
    columns: Sequence[MovedColumn]
    examples: Sequence[MovedExample]
    commands: Mapping[str, str]

    @property
    def shares(self) -> tuple[np.ndarray, np.ndarray]:
        """[K + 1] each answer's share, in the run's target and in the batch."""
        return self.reference.counts / self.reference.counts.sum(), self.counts / self.counts.sum()

    @property
    def about_shares(self) -> str:
        """How the answers' shares moved, in a sentence."""
        distance, luck = share_distance(self.reference.counts, self.counts)
        if distance <= 2 * luck:
            return "The classes' shares of the answers are as before, but for luck."
        before, now = self.shares
        label = int(np.argmax(np.abs(now - before)))
        doubt = " After drift, that can be the model's mistake." if self.verdict.drifted else ""
        return (
            f"{distance:.0%} of the answers moved between classes. “{self.answer_names[label]}” "
            f"went from {before[label]:.0%} to {now[label]:.0%}.{doubt}"
        )

    def share_table(self) -> BarTable:
        """Lists the answers, from the one that moved most."""
        before, now = self.shares
        order = np.argsort(-np.abs(now - before), kind="stable")
        labels = [label for label in order.tolist() if self.answer_names[label]][:CLASSES_SHOWN]
        rows = [Bar(x, now[x], before[x], [percent(now[x]), percent(before[x])]) for x in labels]
        return BarTable(["Now", "Before"], scale_for(max(before.max(), now.max())), rows)

    def as_dict(self) -> dict[str, Any]:
        """Returns the content of `monitor.json`."""
        verdict = self.verdict
        before, now = self.shares
        names = self.answer_names
        return {
            "generator": GENERATOR,
            **{key: getattr(verdict, key) for key in ("drifted", "changed", "headline", "reason")},
            "bar": verdict.bar and verdict.bar.as_dict(),
            "estimate": [verdict.accuracy.low, verdict.accuracy.high],
            "estimated_accuracy": verdict.accuracy.expected,
            "estimate_before": [self.reference.accuracy.low, self.reference.accuracy.high],
            "is_measured": verdict.is_measured,
            "majority_accuracy": verdict.majority_accuracy,
            "by_class": {x: y._asdict() for x, y in zip(names, verdict.by_class, strict=False)},
            "accepted_share": self.accepted,
            "warnings": verdict.warnings,
            "action": verdict.action,
            "next_step": verdict.next_step,
            "next_command": self.commands[verdict.action],
            "examples": int(self.counts.sum()),
            "class_names": names[:-1],
            "class_shares": now[:-1].tolist(),
            "class_shares_before": before[:-1].tolist(),
            "unknown_share": now[-1],
            "moved_columns": [column._asdict() for column in self.columns],
            "moved_examples": [
                {"path": x.path, "label": names[x.answer], "distance": x.distance}
                for x in self.examples
            ],
        }


def write_batch_page(path: Path, summary: BatchSummary) -> None:
    """Writes the page, whole or not at all."""
    page = template("batch.html").render(
        generator_tag=GENERATOR_TAG,
        batch=summary,
        verdict=summary.verdict,
        class_name=summary.answer_names.__getitem__,
        next_id=itertools.count().__next__,
    )
    files.write_text(path, page)
