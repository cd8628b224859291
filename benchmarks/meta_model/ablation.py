"""Scoring the pseudo-labels with each family left out, and what each part of the method adds."""

import dataclasses
from collections.abc import Mapping, Sequence

import numpy as np

from benchmarks.meta_model.cases import Case
from benchmarks.meta_model.fitting import (
    consensus_of,
    even_weights,
    fit_weights,
    left_out,
    weights_of,
)
from fisher_da_tf.adaptation.consensus import margin_signals
from fisher_da_tf.adaptation.meta_model import Linear, MetaModel
from fisher_da_tf.adaptation.votes import CIRCUMSTANCES

_LOSS = 0.05
_KINDS = {  # By whether a case is real, and whether it starts from names.
    (True, False): "Real tasks",
    (False, False): "Variants",
    (True, True): "Real tasks, from names",
    (False, True): "Variants, from names",
}


def left_out_table(cases: Sequence[Case], meta_models: Mapping[str, MetaModel]) -> list[list[str]]:
    """Returns the figures of real tasks and of variants, by their family's own left-out model."""
    table = [["", "Cases", "Source only", "Ensemble", "The range holds", "Its width"]]
    for (is_real, from_names), name in _KINDS.items():
        of_kind = [
            case for case in cases if (case.is_real, case.from_names) == (is_real, from_names)
        ]
        weights = weights_of([case for case in of_kind if case.votes])
        if not weights:
            continue
        figures = [_figures(case, meta_models[case.family]) for case in weights]
        means = 100 * np.average(figures, axis=0, weights=[*weights.values()])
        table.append([name, str(len(weights)), *(f"{mean:.1f}" for mean in means)])
    return table


def ablation_table(cases: Sequence[Case]) -> list[list[str]]:
    """Returns the mean accuracy, and the share of losses over 5 points, without each part."""
    cases = [case for case in cases if case.votes and not case.from_names]
    votes = cases[0].votes
    rows = {"nothing": _score(cases, cases)}
    rows["all weights"] = _summary(
        cases, [_accuracy(case, even_weights(case.votes)) for case in cases]
    )
    for name in votes.names[1:]:
        rows[name] = _score(cases, [_without_candidate(case, name) for case in cases])
    for name in (*votes.of_candidates, "agreement", *CIRCUMSTANCES):
        rows[name] = _score(cases, cases, without=name)
    header = ["Without", "Accuracy", "Over 5 below source only"]
    return [header, *([name, *cells] for name, cells in rows.items())]


def _figures(case: Case, meta_model: MetaModel) -> tuple[float, float, bool, float]:
    if case.from_names:
        meta_model = meta_model.for_names
    consensus = consensus_of(case, meta_model.log_weight)
    accuracy = np.mean(consensus.answers == case.truth)
    chances = consensus.calibrated(meta_model.right).max(axis=1)
    signals = margin_signals(chances, consensus.task_signals)
    low, high = np.clip(meta_model.accuracy.around(chances.mean(), signals), 0, 1)
    return _source_only(case), accuracy, low <= accuracy <= high, high - low


def _score(cases: Sequence[Case], changed: Sequence[Case], without: str | None = None) -> list[str]:
    fitted = dict(left_out(changed, lambda others: fit_weights(others, without)))
    return _summary(cases, [_accuracy(case, fitted[case]) for case in changed])


def _summary(cases: Sequence[Case], accuracies: Sequence[float]) -> list[str]:
    has_lost = np.subtract(accuracies, [*map(_source_only, cases)]) < -_LOSS
    means = np.average([accuracies, has_lost], axis=1, weights=[*weights_of(cases).values()])
    return [f"{100 * mean:.1f}" for mean in means]


def _accuracy(case: Case, log_weight: Linear) -> float:
    return np.mean(consensus_of(case, log_weight).answers == case.truth)


def _source_only(case: Case) -> float:
    return np.mean(case.votes.answers[0] == case.truth)


def _without_candidate(case: Case, name: str) -> Case:
    votes = case.votes
    kept = np.not_equal(votes.names, name)
    fewer = dataclasses.replace(
        votes,
        names=tuple(np.compress(kept, votes.names).tolist()),
        probabilities=votes.probabilities[kept],
        answers=votes.answers[kept],
        of_candidates={key: values[kept] for key, values in votes.of_candidates.items()},
    )
    return dataclasses.replace(case, votes=fewer)
