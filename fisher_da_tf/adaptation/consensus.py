"""The candidates' weighted mean, and the signals that tell how far to believe it."""

import dataclasses
import functools

import numpy as np
from scipy import special

from fisher_da_tf.adaptation.geometry import as_shares, membership, widen
from fisher_da_tf.adaptation.graph import consistency
from fisher_da_tf.adaptation.meta_model import Linear, apply
from fisher_da_tf.adaptation.signals import Signals, log_odds
from fisher_da_tf.adaptation.votes import Votes

_FLATTENING = 0.5  # When the ensemble is wrong, its second choice is less sure than it thinks.


@dataclasses.dataclass(frozen=True, eq=False)
class Consensus:
    """The ensemble's soft labels for N target rows.

    Attributes:
        weights: [C], each candidate's.
        labels: [N, K]. Their mean estimates the target's class shares.
    """

    votes: Votes
    weights: np.ndarray
    labels: np.ndarray

    @classmethod
    def of(
        cls, votes: Votes, log_weight: Linear, num_classes: int, taught: np.ndarray | None = None
    ) -> "Consensus":
        """Weighs the candidates, also by their answers for any teach rows in `taught` [N]."""
        weights = special.softmax(apply(log_weight, votes.weight_signals(taught))).astype("float32")
        mixed = np.tensordot(weights, votes.probabilities, 1)
        return cls(votes, weights, widen(mixed, votes.classes, num_classes))

    def with_teacher(self, labels: np.ndarray) -> "Consensus":
        """Lets a user's teacher's `labels` [N, K] count half as much as all candidates together."""
        return dataclasses.replace(self, labels=as_shares(self.labels + labels / 2))

    @property
    def is_learnable(self) -> bool:
        """False if no classifier tells the source's own classes apart."""
        return self.votes.held_out is None or self.votes.held_out.is_learnable

    @functools.cached_property
    def answers(self) -> np.ndarray:
        """[N], the likeliest classes."""
        return self.labels.argmax(axis=1)

    @functools.cached_property
    def backing(self) -> np.ndarray:
        """[N], the weight of the candidates that give each row's answer."""
        return self.weights @ (self.votes.answers == self.answers)

    @functools.cached_property
    def task_signals(self) -> Signals:
        """Those of the task, and the candidates' at their weights."""
        votes = self.votes
        means = {name: float(self.weights @ own) for name, own in votes.of_candidates.items()}
        return votes.of_task | means | {"consensus": float(self.backing.mean())}

    def row_signals(self) -> Signals:
        """Returns what predicts whether each row's answer is right."""
        same = membership(self.answers, self.labels.shape[1])
        own = {
            "probability": log_odds(self.labels.max(axis=1)),
            "backing": log_odds(self.backing),
            "neighbours": (self.votes.graph @ same * same).sum(axis=1),
        }
        # These rank the rows of one task. Their means have another bearing on its accuracy.
        found: Signals = {name: values - values.mean() for name, values in own.items()}
        if "source accuracy" in self.task_signals:  # Class names have none.
            found["source odds"] = log_odds(self.task_signals["source accuracy"])
            # Without a shift, the source's labels calibrate its classifiers.
            unshifted = 1 - self.task_signals["shifted"]
            found |= {f"{name} × unshifted": value * unshifted for name, value in found.items()}
        means = {f"mean {name}": float(values.mean()) for name, values in own.items()}
        return found | means | self.task_signals

    def calibrated(self, right: Linear) -> np.ndarray:
        """Returns [N, K], the probability that each class is the right answer for each row."""
        is_known = np.isin(np.arange(self.labels.shape[1]), self.votes.classes)
        if not self.is_learnable:
            return as_shares(np.ones_like(self.labels) * is_known)
        chances = special.expit(apply(right, self.row_signals()))
        return with_chances(self.answers, chances, (self.labels + 1e-6 * is_known) ** _FLATTENING)

    def gain_signals(
        self, probabilities: np.ndarray, after: np.ndarray, before: np.ndarray
    ) -> Signals:
        """Returns what predicts the net share of changed answers [N] that are now right."""
        rows = np.flatnonzero(after != before)
        changed = len(rows) / len(after)
        lead = float(np.mean(probabilities[rows, after[rows]] - probabilities[rows, before[rows]]))
        tidier = consistency(self.votes.graph, after) - consistency(self.votes.graph, before)
        # Each changes its sign if the two models swap, so no task favours the adapted one as such.
        scaled = {f"lead × {name}": lead * value for name, value in self.task_signals.items()}
        return {"lead": lead, "tidier": float(np.clip(tidier / changed, -1, 1)), **scaled}


def with_chances(answers: np.ndarray, chances: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Returns [N, K] with `chances` [N] at the `answers`, and the rest shared out as `others`."""
    best = np.arange(len(answers)), answers
    others = others.astype("float32")
    others[best] = 0
    others = as_shares(others)
    rival = others.max(axis=1)
    chances = np.maximum(chances, rival / (1 + rival) + 1e-4)  # The answer stays the likeliest.
    others *= 1 - chances[:, None]
    others[best] = chances
    return others


def margin_signals(chances: np.ndarray, of_task: Signals) -> Signals:
    """Returns what predicts how far an accuracy lies from the mean of its rows' `chances` [N]."""
    return of_task | {
        "doubt": np.log(np.mean(chances * (1 - chances)) + 0.005),
        "luck": len(chances) ** -0.5,
    }
