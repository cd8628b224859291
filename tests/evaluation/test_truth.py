import numpy as np
import pytest
from sklearn import metrics

from fisher_da_tf.evaluation.truth import Truth


def test_scores_match_scikit_learn():
    random = np.random.default_rng(1)
    labels, predictions = random.integers(-2, 4, 300), random.integers(0, 4, 300)
    measured = Truth(labels, 5).measure(predictions, None)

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
