"""The candidates' answers and their signals: all that is measured before the meta-model speaks."""

import dataclasses

import numpy as np
from scipy import sparse

from fisher_da_tf.adaptation import signals
from fisher_da_tf.adaptation.candidates.proposals import SOURCE_ONLY, TREES, propose
from fisher_da_tf.adaptation.geometry import on_one_thread
from fisher_da_tf.adaptation.problem import pose
from fisher_da_tf.adaptation.signals import HeldOut, Signals

CIRCUMSTANCES = ("wide", "source skew", "few examples", "chance", "shifted")
_LABELS_WORTH = 20  # With this many teach rows, their accuracy counts half.


@dataclasses.dataclass(frozen=True, eq=False)
class Votes:
    """What C candidates say of N target rows, among the source's own S classes."""

    names: tuple[str, ...]  # [C], with the source-only candidate first
    classes: np.ndarray  # [S], the numbers of the source's classes
    probabilities: np.ndarray  # [C, N, S]
    answers: np.ndarray  # [C, N], class numbers
    graph: sparse.csr_array  # [N, N], each row's neighbours
    held_out: HeldOut | None  # The best, unless the source has no examples to spare
    of_task: Signals
    of_candidates: Signals  # Each [C]

    def weight_signals(self, taught: np.ndarray | None = None) -> Signals:
        """Returns what predicts each candidate's accuracy, given any teach rows' labels [N]."""
        own = self.of_candidates | {"agreement": self._agreement()}
        shifted = self.of_task.get("shifted", 0.0)
        found = own | {f"{name} × shifted": own[name] * shifted for name in own}
        circumstances = [key for key in CIRCUMSTANCES if key in self.of_task]
        for name, is_it in zip(self.names, np.eye(len(self.names)), strict=True):
            found[name] = is_it
            found |= {f"{name} × {key}": is_it * self.of_task[key] for key in circumstances}
        if taught is not None:
            right = np.sum(self.answers == taught, axis=1)
            found["teach rows"] = right / (np.sum(taught >= 0) + _LABELS_WORTH)
        return found

    def answers_of(self, name: str) -> np.ndarray:
        """Returns one candidate's classes [N]."""
        return self.answers[self.names.index(name)]

    def _agreement(self) -> np.ndarray:
        return np.array([np.mean(self.answers == own) for own in self.answers])


@on_one_thread
def collect_votes(source: np.ndarray, source_labels: np.ndarray, target: np.ndarray) -> Votes:
    """Runs the candidates.

    Args:
        source: A backbone's vectors, or standardised columns, [Ns, D].
        source_labels: [Ns], of two or more classes.
        target: [N, D].
    """
    classes, labels = np.unique(source_labels, return_inverse=True)
    if len(classes) < 2:
        raise ValueError("The source needs examples of at least two classes.")
    problem = pose(source, labels, target)
    proposals = propose(problem)
    plain = (proposals[SOURCE_ONLY] + proposals.get(TREES, proposals[SOURCE_ONLY])) / 2
    answers = np.stack([each.argmax(axis=1) for each in proposals.values()])
    held_out = signals.hold_out(problem)
    return Votes(
        names=tuple(proposals),
        classes=classes,
        probabilities=np.stack([*proposals.values()], dtype="float32"),
        answers=classes[answers],
        graph=problem.graph,
        held_out=max(held_out, key=lambda each: each.balanced, default=None),
        of_task=signals.of_task(problem, held_out),
        of_candidates=signals.of_candidates(problem, answers, plain),
    )
