"""The user's bar, the threshold for a precision, and suspect labels, on arrays."""

import numpy as np
import pytest

from fisher_da_tf.assessment.acceptance import certify, find_acceptance
from fisher_da_tf.assessment.bar import judge_bar
from fisher_da_tf.assessment.by_class import score_classes
from fisher_da_tf.assessment.checks import Checks
from fisher_da_tf.assessment.estimate import Estimate
from fisher_da_tf.assessment.suspects import find_suspects
from fisher_da_tf.examples import UNLABELLED


@pytest.mark.parametrize(
    ("bar", "is_met", "words"),
    [(0.7, True, "70% is met"), (0.955, False, "95.5% is not met"), (0.9, None, "label about")],
)
def test_a_bar_is_met_only_from_the_low_end_on(bar, is_met, words):
    found = judge_bar(bar, Estimate(0.7, 0.8, 0.95), 0, 1000)
    assert found.is_met is is_met
    assert words in found.sentence


def test_the_labels_asked_for_are_those_that_settle_the_bar():
    # 1.645² × 0.85 × 0.15 / 0.05² is 138.
    accuracy = Estimate(0.7, 0.85, 0.95)
    assert judge_bar(0.9, accuracy, 0, 10**6).more_labels == 140
    assert judge_bar(0.9, accuracy, 50, 10**6).more_labels == 90
    assert judge_bar(0.9, accuracy, 0, 15).more_labels == 15


def test_95_percent_takes_45_rows_without_a_mistake():
    confidences = np.linspace(0.5, 0.9, 45)
    right = np.ones(45, bool)
    assert certify(0.95, confidences, right) == 0
    assert certify(0.95, confidences[1:], right[1:]) is None
    assert certify(0.95, confidences, np.arange(45) > 0) is None


@pytest.mark.parametrize("digits", [1, 9])
def test_a_precision_that_no_threshold_has_is_certified_one_time_in_ten_at_most(digits):
    rng = np.random.default_rng(0)
    draws = [(rng.random(150).round(digits), rng.random(150) < 0.899) for _ in range(300)]
    assert 0 < np.mean([certify(0.9, *draw) is not None for draw in draws]) < 0.13


def answers(size, overconfidence=0.0):
    rng = np.random.default_rng(1)
    confidences = 1 - 0.5 * rng.random(size) ** 4
    labels = (rng.random(size) > confidences - overconfidence).astype(int)
    return np.zeros(size, int), confidences, labels


def test_only_check_rows_certify_and_as_many_as_were_asked_for_are_about_enough():
    classes, confidences, labels = answers(4000)
    guess = find_acceptance(0.95, classes, confidences, None)
    assert not guess.certified
    assert "an estimate" in guess.sentence
    assert np.mean(labels[confidences > guess.threshold] == 0) == pytest.approx(0.95, abs=0.01)
    assert 45 <= guess.more_labels < 200

    rows = np.arange(300)
    found = find_acceptance(0.95, classes, confidences, Checks(rows, labels[rows]))
    assert found.certified
    assert found.share == np.mean(confidences > found.threshold) > guess.share / 2
    assert np.mean(labels[confidences > found.threshold] == 0) > 0.95
    skipped = Checks(rows, np.where(rows % 4, labels[rows], UNLABELLED))
    assert not find_acceptance(0.95, classes, confidences, skipped).certified


def test_the_rows_asked_for_mostly_certify_where_only_part_of_the_answers_are_sure():
    rng = np.random.default_rng(0)
    confidences = np.r_[rng.uniform(0.99, 1, 2400), rng.uniform(0.4, 0.8, 1600)]
    right = rng.random(4000) < confidences
    count = find_acceptance(0.95, np.zeros(4000, int), confidences, None).more_labels
    draws = [rng.choice(4000, count, replace=False) for _ in range(40)]
    assert np.mean([certify(0.95, confidences[at], right[at]) is not None for at in draws]) > 0.6


def test_a_target_that_is_checked_whole_goes_by_its_labels():
    labels = np.zeros(40, int)
    found = find_acceptance(0.98, labels, np.linspace(0.6, 1, 40), Checks(np.arange(40), labels))
    assert (found.share, found.certified) == (1, False)


def test_check_rows_overrule_confidences_that_promise_too_much():
    classes, confidences, labels = answers(4000, overconfidence=0.3)
    rows = np.arange(200)
    assert find_acceptance(0.95, classes, confidences, Checks(rows, labels[rows])).share < 0.05


def test_no_answer_is_accepted_if_none_is_sure_enough():
    found = find_acceptance(0.98, np.zeros(9, int), np.full(9, 0.9), None)
    assert (found.share, found.more_labels) == (0, None)


def test_uneven_classes_get_their_recall_and_precision():
    classes = np.array([0] * 8 + [1, 1, 0, -1])
    checks = Checks(np.arange(12), np.array([0] * 7 + [1, 1, 0, UNLABELLED, 1]))
    common, rare, absent = score_classes(classes, None, checks, np.array([90, 10, 10]))
    assert common == pytest.approx((8 / 11, 7 / 8, 7 / 8))
    assert rare == pytest.approx((3 / 11, 1 / 3, 1 / 2))
    assert absent == (0, None, None)
    assert score_classes(np.arange(12) % 2, None, checks, np.array([50, 40])) == []


@pytest.mark.parametrize("width", [6, 300])
def test_flipped_labels_lead_the_suspects_even_as_copies(width):
    rng = np.random.default_rng(0)
    truth = np.arange(150) % 3
    vectors = 3 * rng.normal(size=(3, width))[truth] + rng.normal(size=(150, width))
    labels = np.where(np.arange(150) < 9, (truth + 1) % 3, truth)
    rows = np.r_[np.arange(150), [0] * 5]
    found = find_suspects(vectors[rows].astype("float32"), labels[rows], keys=rows)
    assert set(rows[found.rows[:14]]) == set(range(9))
    np.testing.assert_array_equal(found.suggested[:14], truth[rows[found.rows[:14]]])
    assert len(found.rows) < 18
    assert (np.diff(found.scores) <= 0).all()


def test_a_lone_example_of_its_class_is_no_suspect():
    vectors = np.random.default_rng(0).normal(size=(5, 4)).astype("float32")
    assert not len(find_suspects(vectors, np.arange(5), np.arange(5)).rows)
