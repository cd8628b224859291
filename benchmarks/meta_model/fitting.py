"""From cases to a meta-model. Each family weighs the same, and half of that is its real tasks'."""

import collections
import dataclasses
from collections.abc import Callable, Iterator, Sequence

import numpy as np
from sklearn.linear_model import LogisticRegression, Ridge

from benchmarks.meta_model.cases import Case
from benchmarks.meta_model.regressions import Sample, fit_linear, fit_margin, quantile
from fisher_da_tf.adaptation.candidates.proposals import TREES
from fisher_da_tf.adaptation.consensus import Consensus, margin_signals
from fisher_da_tf.adaptation.meta_model import INTERCEPT, Linear, Margin, MetaModel, apply
from fisher_da_tf.adaptation.signals import Signals
from fisher_da_tf.adaptation.unknown.finding import expectation_signals, presence_signals
from fisher_da_tf.adaptation.votes import Votes
from fisher_da_tf.examples import UNLABELLED

_LOSS_AVERSION = 2.0  # Each point below the source-only candidate costs this many more.
_LARGEST_LEAD = 0.2  # Over the mean candidate. A few disasters must not decide the fit.
_TEMPERATURE = 0.06  # A candidate with this much more lead weighs e times as much.
_ROWS = 64  # Of each case, for a regression on rows.
_FOLDS = 5  # Groups of families, for errors on those that a regression has not seen.
_RANGE_TAIL = 0.05
_GAIN_TAIL = 0.1
_FALSE_ALARMS = {"suspected": 0.05, "evident": 0.02}  # Among targets without unknown classes.
_EXPECTED_ODDS = 2.0  # That a user who passes `--unknown` has such classes.
_NAMES_PENALTY = 5.0  # Class names have far fewer tasks to be fitted on.
_IMAGES_WEIGHT = 3.0  # For unknown classes, which tables hardly show.


def fit(cases: Sequence[Case]) -> MetaModel:
    """Fits every part, and again for class names if two or more families have such cases."""
    named = [case for case in cases if case.from_names]
    labelled = [case for case in cases if not case.from_names]
    for_names = None
    if len({case.family for case in named}) > 1:
        # On so few families, fitted weights did worse than a plain mean.
        for_names = _fit_parts(named, even_weights(named[0].votes), _NAMES_PENALTY)
    log_weight = fit_weights([case for case in labelled if case.votes])
    return dataclasses.replace(_fit_parts(labelled, log_weight, 1.0), for_names=for_names)


def even_weights(votes: Votes) -> Linear:
    """Returns the `log_weight` of a plain mean."""
    return dict.fromkeys([INTERCEPT, *votes.names], 0.0)


def _fit_parts(cases: Sequence[Case], log_weight: Linear, penalty: float) -> MetaModel:
    closed = [case for case in cases if case.votes]
    right, accuracy, gain, gain_margin = _fit_judging(closed, log_weight, penalty)
    right_if_taught, accuracy_if_taught = _fit_taught([case for case in cases if case.guidance])
    return MetaModel(
        log_weight=log_weight,
        right=right,
        accuracy=accuracy,
        right_if_taught=right_if_taught,
        accuracy_if_taught=accuracy_if_taught,
        gain=gain,
        gain_margin=gain_margin,
        **_fit_unknown(cases),
    )


def weights_of(cases: Sequence[Case]) -> dict[Case, float]:
    """Returns each case's weight."""
    sizes = collections.Counter((case.family, case.is_real) for case in cases)
    return {case: 1 / sizes[case.family, case.is_real] for case in cases}


def fit_weights(cases: Sequence[Case], without: str | None = None) -> Linear:
    """Regresses each candidate's lead in accuracy on its signals, but for one signal if named."""
    samples = []
    for case, weight in weights_of(cases).items():
        is_right = case.votes.answers == case.truth
        for taught, share in ((np.full_like(case.taught, UNLABELLED), 0.8), (case.taught, 0.2)):
            accuracies = is_right[:, taught == UNLABELLED].mean(axis=1)
            merits = accuracies - _LOSS_AVERSION * np.maximum(accuracies[0] - accuracies, 0)
            leads = np.clip(merits - merits.mean(), -_LARGEST_LEAD, _LARGEST_LEAD)
            signals = case.votes.weight_signals(taught)
            centred = {k: x - x.mean() for k, x in signals.items() if without not in k.split(" × ")}
            samples.append(Sample(centred, leads / _TEMPERATURE, share * weight))
    return fit_linear(Ridge(0.01), samples)


def consensus_of(case: Case, log_weight: Linear) -> Consensus:
    """Returns the ensemble's labels, without any teach row."""
    return Consensus.of(case.votes, log_weight, case.votes.classes.max() + 1)


def _fit_judging(
    cases: Sequence[Case], log_weight: Linear, penalty: float
) -> tuple[Linear, Margin, Linear, Margin]:
    """Fits the confidences, the range and the gain. `penalty` scales the regularisation."""
    weights = weights_of(cases)
    found = {case: consensus_of(case, log_weight) for case in cases}
    rows = {
        case: _first_rows(each.row_signals(), each.answers == case.truth, weights[case])
        for case, each in found.items()
    }

    def fit_right(cases: Sequence[Case]) -> Linear:
        regression = LogisticRegression(C=500 / penalty, max_iter=500)
        return fit_linear(regression, [rows[case] for case in cases])

    errors = []
    gains = collections.defaultdict(list)
    for case, right in left_out(cases, fit_right):
        consensus = found[case]
        probabilities = consensus.calibrated(right)
        after = consensus.answers
        before = [case.votes.answers[0]]
        if case.is_table and TREES in case.votes.names:
            before.append(case.votes.answers_of(TREES))
        for answers, share in ((after, 0.8), (before[0], 0.2)):
            error = _error(probabilities, answers, case.truth, consensus.task_signals)
            errors.append(Sample(*error, share * weights[case]))
        for answers in before:
            changed = np.mean(after != answers)
            if changed:
                gain = np.mean(after == case.truth) - np.mean(answers == case.truth)
                signals = consensus.gain_signals(probabilities, after, answers)
                weight = weights[case] * min(changed, 0.1) / len(before)  # Few changes are noise.
                gains[case].append(Sample(signals, gain / changed, weight))

    def fit_gain(cases: Sequence[Case]) -> Linear:
        samples = [sample for case in cases for sample in gains[case]]
        return fit_linear(Ridge(0.03 * penalty), [*samples, *map(_mirrored, samples)])

    gain_errors = [
        Sample(found[case].task_signals, each.outcomes - apply(gain, each.signals), each.weight)
        for case, gain in left_out(cases, fit_gain)
        for each in gains[case]
    ]
    accuracy = fit_margin(errors, _RANGE_TAIL, penalty)
    return fit_right(cases), accuracy, fit_gain(cases), fit_margin(gain_errors, _GAIN_TAIL, penalty)


def _fit_taught(cases: Sequence[Case]) -> tuple[Linear, Margin]:
    """Fits the confidences and the range of a run with teach rows."""
    weights = weights_of(cases)

    def fit_right(cases: Sequence[Case]) -> Linear:
        samples = []
        for case in cases:
            guidance = case.guidance
            is_right = guidance.scores.argmax(axis=1) == case.truth
            signals = guidance.row_signals | guidance.task_signals
            samples.append(_first_rows(signals, is_right, weights[case], case.taught < 0))
        return fit_linear(LogisticRegression(C=100), samples)

    errors = []
    for case, right in left_out(cases, fit_right):
        untaught = case.taught < 0
        probabilities = case.guidance.calibrated(right)[untaught]
        answers = probabilities.argmax(axis=1)
        error = _error(probabilities, answers, case.truth[untaught], case.guidance.task_signals)
        errors.append(Sample(*error, weights[case]))
    return fit_right(cases), fit_margin(errors, _RANGE_TAIL)


def _fit_unknown(cases: Sequence[Case]) -> dict:
    """Fits which rows are unknown, with both kinds weighed alike, and whether any are."""
    cases = [case for case in cases if not (case.is_open and case.votes)]
    sizes = collections.Counter((case.family, case.is_open) for case in cases)
    weights = {
        case: (1 if case.is_table else _IMAGES_WEIGHT) / sizes[case.family, case.is_open]
        for case in cases
    }
    rows = [
        sample
        for case in cases
        if case.is_open
        for sample in _both_kinds(case.unknown_signals, case, weights[case])
    ]
    unknown = fit_linear(LogisticRegression(C=300), rows)
    tasks = {}
    for case in cases:
        signals = presence_signals(case.unknown_signals, apply(unknown, case.unknown_signals))
        tasks[case] = Sample(signals, np.array(case.is_open), weights[case])

    def fit_presence(cases: Sequence[Case]) -> Linear:
        return fit_linear(LogisticRegression(C=30), [tasks[case] for case in cases])

    presences = {
        case: float(apply(model, tasks[case].signals))
        for case, model in left_out(cases, fit_presence)
    }
    closed = [case for case in cases if not case.is_open]
    alike = [1 / sizes[case.family, False] for case in closed]
    odds = [presences[case] for case in closed]
    limits = {name: quantile(odds, alike, 1 - share) for name, share in _FALSE_ALARMS.items()}

    expected = []
    for case in cases:
        signals = expectation_signals(apply(unknown, case.unknown_signals), presences[case])
        if case.is_open:
            expected += _both_kinds(signals, case, weights[case] * _EXPECTED_ODDS / 2)
        else:
            expected.append(_first_rows(signals, case.truth < 0, weights[case]))
    return {
        "unknown": unknown,
        "presence": fit_presence(cases),
        **limits,
        "unknown_if_expected": fit_linear(LogisticRegression(C=300), expected),
    }


def _both_kinds(signals: Signals, case: Case, weight: float) -> list[Sample]:
    """Returns some unknown rows and some known ones, each kind at that weight."""
    is_unknown = case.truth < 0
    return [_first_rows(signals, is_unknown, weight, among) for among in (is_unknown, ~is_unknown)]


def left_out(
    cases: Sequence[Case], fit_on: Callable[[Sequence[Case]], Linear]
) -> Iterator[tuple[Case, Linear]]:
    """Yields each case with a regression that was fitted without its family."""
    families = sorted({case.family for case in cases})
    for fold in range(min(_FOLDS, len(families))):
        held = families[fold::_FOLDS]
        model = fit_on([case for case in cases if case.family not in held])
        yield from ((case, model) for case in cases if case.family in held)


def _first_rows(
    signals: Signals, outcomes: np.ndarray, weight: float, among: np.ndarray | bool = True
) -> Sample:
    rows = np.flatnonzero(np.broadcast_to(among, outcomes.shape))[:_ROWS]
    sampled = {
        name: values[rows] if np.ndim(values) else values for name, values in signals.items()
    }
    return Sample(sampled, outcomes[rows], weight)


def _mirrored(sample: Sample) -> Sample:
    return Sample({name: -x for name, x in sample.signals.items()}, -sample.outcomes, sample.weight)


def _error(
    probabilities: np.ndarray, answers: np.ndarray, truth: np.ndarray, of_task: Signals
) -> tuple[Signals, np.ndarray]:
    chances = probabilities[np.arange(len(answers)), answers]
    return margin_signals(chances, of_task), np.mean(answers == truth) - chances.mean()
