import numpy as np
import pytest
from sklearn import metrics

from fisher_da_tf.assessment.truth import Truth


def test_scores_match_scikit_learn():
    random = np.random.default_rng(1)
    labels, predictions = random.integers(-2, 4, 300), random.integers(0, 4, 300)
    measured = Truth(labels, 5).measure(predictions, np.ones(300), None)

    known = labels[labels >= 0], predictions[labels >= 0]
    recall, matrix = metrics.recall_score(*known, average=None), metrics.confusion_matrix(*known)
    assert measured.selected.overall == pytest.approx(metrics.accuracy_score(*known))
    assert measured.selected.class_mean == pytest.approx(metrics.balanced_accuracy_score(*known))
    assert measured.selected.by_class == pytest.approx([*recall, 0])
    assert measured.selected.worst_first == recall.argsort().tolist()
    mistakes = sorted(matrix[~np.eye(4, dtype=bool)], reverse=True)
    assert [count for _, _, count in measured.confusions] == mistakes[:10]
    assert all(matrix[truth, taken] == count for truth, taken, count in measured.confusions)


def test_answers_for_a_sample_are_scored_on_that_sample():
    assert Truth(np.array([0, 1, -1, 1, 1]), 2).score(np.array([0, 0, 0])).overall == 0.5


def test_thinning_keeps_each_share_of_some_class():
    labels = np.arange(300) % 3
    rows = Truth(labels, 3).thinned_rows(np.array([1, 0.1, 0]), np.random.default_rng(0))
    assert sorted(np.bincount(labels[rows], minlength=3)) == [0, 10, 100]


def test_an_example_of_no_class_is_right_only_when_called_unknown():
    labels, answers = np.array([0, 0, 1, -2, -2, -2, -2, -1]), np.array([0, -1, 1, -1, 0, 0, 1, -1])
    score = Truth(labels, 2).score(answers)
    assert (score.overall, score.of_all) == pytest.approx((2 / 3, 3 / 7))
    assert score.h_score == pytest.approx(2 * 0.75 * 0.25 / (0.75 + 0.25))


def test_calibration_error_has_ten_bins_of_equal_size():
    confidences = np.r_[np.full(50, 0.99), np.full(50, 0.96), 0.5]
    answers = np.r_[np.zeros(50, int), np.arange(50) % 2, 1]
    measured = Truth(np.r_[np.zeros(100, int), -1], 2).measure(answers, confidences, None)
    assert measured.reliability[:, 2].tolist() == [10] * 10
    assert measured.calibration_error == pytest.approx((0.01 + 0.46) / 2)
