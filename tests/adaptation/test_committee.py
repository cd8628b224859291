"""The ensemble on made-up vectors, and the meta-model's file."""

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

import fisher_da_tf as fda
from fisher_da_tf.adaptation.consensus import Consensus
from fisher_da_tf.adaptation.meta_model import INTERCEPT, MetaModel, packaged
from fisher_da_tf.adaptation.unknown.finding import presence_signals
from fisher_da_tf.adaptation.unknown.signals import measure
from fisher_da_tf.adaptation.votes import collect_votes

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def shifted(counts, target_counts, away, towards_first=0.0):
    """Classes along the first axes, and a target that lies `away` and nearer to the first class."""
    rng = np.random.default_rng(0)
    labels, truth = (np.repeat(np.arange(len(c)), c) for c in (counts, target_counts))
    source, target = (3 * np.eye(64)[y] + rng.normal(size=(len(y), 64)) for y in (labels, truth))
    target[:, -1] += away
    target[:, 0] += towards_first
    return source, labels, target, truth


def accuracy(source, labels, target, truth):
    return np.mean(fda.Committee().teach((source, labels), target).soft_labels.argmax(1) == truth)


@pytest.mark.parametrize("target_counts", [[90, 210], [210, 90], [150, 150], [60, 120, 120]])
def test_a_target_that_tips_into_one_class_gets_its_classes_back(target_counts):
    source, labels, target, truth = shifted([150] * len(target_counts), target_counts, 25, 8)
    assert np.mean(LogisticRegression().fit(source, labels).predict(target) == 0) > 0.85
    assert accuracy(source, labels, target, truth) > 0.85


@pytest.mark.parametrize("target_counts", [[270, 30], [300, 0], [20, 260, 20], [0, 40, 0]])
@pytest.mark.parametrize("away", [0, 2])
def test_uneven_shares_are_not_taken_for_a_shift(target_counts, away):
    source, labels, target, truth = task = shifted([150] * len(target_counts), target_counts, away)
    assert accuracy(*task) > LogisticRegression().fit(source, labels).score(target, truth) - 0.03


def test_a_rare_class_gets_no_more_false_alarms_than_from_a_regression():
    rng = np.random.default_rng(0)
    labels, truth = (rng.random((2, 2000)) < 0.03).astype(int)
    source, target = (
        np.outer(y, [2, 2, 1, 0, 0, 0]) + rng.normal(size=(2000, 6)) for y in (labels, truth)
    )
    target[:, :3] += 0.5
    plain = LogisticRegression().fit(source, labels).score(target, truth)
    assert accuracy(source, labels, target, truth) >= plain


def test_trees_are_heard_where_no_plane_parts_the_classes():
    source, target = np.random.default_rng(0).uniform(-1, 1, (2, 600, 2))
    labels, truth = ((x.prod(axis=1) > 0).astype(int) for x in (source, target))
    assert accuracy(source, labels, target, truth) > 0.9


@pytest.mark.parametrize(("classes", "rows", "error"), [(3, 1, 300), (3, 1, 1e4), (2, 6, 100)])
def test_a_few_wild_rows_do_not_mislead_it(classes, rows, error):
    source, labels, target, truth = shifted([150] * classes, [100] * classes, 8)
    target[:rows, 0] += error
    assert accuracy(source, labels, target, truth) > 0.9


@pytest.mark.parametrize("repeated", ["source", "target"])
def test_copies_of_one_example_give_probabilities(repeated):
    source, labels, target, _ = shifted([20, 20], [20, 20], 8)
    (source if repeated == "source" else target)[:] = source[0].copy()
    soft_labels = fda.Committee().teach((source, labels), target).soft_labels
    np.testing.assert_allclose(soft_labels.sum(axis=1), 1, atol=1e-5)


def test_teach_rows_give_weight_to_the_candidates_that_answer_them_rightly():
    source, labels, target, truth = shifted([150, 150], [270, 30], 8, 2)
    votes = collect_votes(source, labels, target)
    accuracies = np.mean(votes.answers == truth, axis=1)
    taught = np.where(np.arange(300) % 6, -1, truth)
    before, after = (Consensus.of(votes, packaged().log_weight, 2, x) for x in (None, taught))
    assert after.weights @ accuracies > before.weights @ accuracies


def test_the_file_was_fitted_to_todays_signals():
    source, labels, target, truth = shifted([30, 30], [30, 30], 2)
    votes = collect_votes(source, labels, target)
    meta_model = MetaModel.from_json(packaged().to_json())
    consensus = Consensus.of(votes, meta_model.log_weight, 2)
    of_unknown = measure(source, labels, target)
    for model, signals in [
        (meta_model.log_weight, votes.weight_signals(truth)),
        (meta_model.right, consensus.row_signals()),
        (meta_model.gain, consensus.gain_signals(consensus.labels, truth, 1 - truth)),
        (meta_model.unknown, of_unknown),
        (meta_model.presence, presence_signals(of_unknown, truth)),
    ]:
        assert model.keys() == {INTERCEPT, *signals}
