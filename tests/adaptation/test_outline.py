"""A far shift among few classes, which carries a whole target over the source's boundary."""

import numpy as np
import pytest

import fisher_da_tf as fda
from fisher_da_tf.adaptation.committee.consensus import find_consensus
from fisher_da_tf.adaptation.committee.outline import by_outline, has_outline
from fisher_da_tf.adaptation.committee.problem import pose
from fisher_da_tf.adaptation.committee.regression import regression_logits
from fisher_da_tf.adaptation.committee.shares import split_difference
from fisher_da_tf.adaptation.confidence import calibrate

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def shifted(counts, target_counts, away, towards_first=0.0):
    """Classes along the first axes, and a target that lies `away` and nearer to the first class."""
    rng = np.random.default_rng(0)
    labels, truth = (np.repeat(np.arange(len(c)), c) for c in (counts, target_counts))
    source, target = (3 * np.eye(64)[y] + rng.normal(size=(len(y), 64)) for y in (labels, truth))
    source[:, -1] += 100
    target[:, -1] += 100
    target[:, -2] += away
    target[:, 0] += towards_first
    return source, labels, target, truth


@pytest.mark.parametrize("target_counts", [[90, 210], [210, 90], [150, 150], [60, 120, 120]])
def test_a_target_that_tips_into_one_class_gets_its_classes_back(target_counts):
    source, labels, target, truth = shifted([150] * len(target_counts), target_counts, 25, 8)
    assert np.mean(regression_logits(source, labels, target).argmax(axis=1) == 0) > 0.85
    answers = fda.Committee().teach((source, labels), target).soft_labels.argmax(axis=1)
    assert np.mean(answers == truth) > 0.9


@pytest.mark.parametrize("target_counts", [[270, 30], [30, 270], [300, 0], [20, 260, 20]])
def test_uneven_shares_are_read_though_the_teachers_found_even_ones(target_counts):
    source, labels, target, truth = shifted([150] * len(target_counts), target_counts, 8)
    problem, even = (
        pose(source, labels, target),
        np.full(len(target_counts), 1 / len(target_counts)),
    )
    found = by_outline(problem, split_difference(problem, even), even, [even])
    np.testing.assert_allclose(found.mean(axis=0), np.divide(target_counts, 300), atol=0.08)
    assert np.mean(found.argmax(axis=1) == truth) > 0.92


@pytest.mark.parametrize(("classes", "rows", "error"), [(3, 1, 300), (3, 1, 1e4), (2, 6, 100)])
def test_a_few_wild_rows_do_not_mislead_it(classes, rows, error):
    source, labels, target, truth = shifted([150] * classes, [100] * classes, 8)
    target[:rows, 0] += error
    answers = fda.Committee().teach((source, labels), target).soft_labels.argmax(axis=1)
    assert np.mean(answers == truth) > 0.92


def test_a_far_target_whose_outline_is_clear_gets_a_confidence_near_its_accuracy():
    source, labels, target, truth = shifted([150, 150], [90, 210], 25, 8)
    chances = calibrate(find_consensus(source, labels, target, 2))
    accuracy = np.mean(chances.argmax(axis=1) == truth)
    assert chances.max(axis=1).mean() == pytest.approx(accuracy, abs=0.08)


@pytest.mark.parametrize("repeated", ["source", "target"])
def test_copies_of_one_example_give_probabilities(repeated):
    source, labels, target, _ = shifted([20, 20], [20, 20], 8)
    (source if repeated == "source" else target)[:] = source[0].copy()
    soft_labels = fda.Committee().teach((source, labels), target).soft_labels
    np.testing.assert_allclose(soft_labels.sum(axis=1), 1, atol=1e-5)


@pytest.mark.parametrize(
    ("counts", "size", "expected"),
    [([10, 10], 30, True), ([500, 9], 30, False), ([10, 10], 29, False), ([10] * 4, 30, False)],
)
def test_it_takes_few_classes_and_enough_examples(counts, size, expected):
    assert has_outline(pose(*shifted(counts, [size], 8)[:3])) is expected
