"""What is said of a target without its labels, beside the truth, on made-up vectors."""

import numpy as np
import pytest

import fisher_da_tf as fda


def judge(case, expects_unknown=False):
    """Returns the ensemble, the true accuracy of its own classes, and the verdict on them."""
    ensemble = case.adapt(expects_unknown=expects_unknown)
    classes = ensemble.probabilities.argmax(axis=1)
    rejected = (ensemble.unknown > 0.5) & expects_unknown
    truth = case.truth[: len(classes)]
    accuracy = np.mean(np.where(rejected, truth > case.labels.max(), classes == truth))
    _, verdict = case.assess(ensemble, case.stage("adapted", classes), unknown=rejected)
    return ensemble, accuracy, verdict


@pytest.mark.parametrize(
    ("counts", "target_counts", "width"),
    [
        ([3] * 400, [3] * 400, 64),
        ([1] * 10, [30] * 10, 6),
        ([1] * 10, [30] * 10, 64),
        ([2000, 20, 20, 20, 20], [100] * 5, 4),
        ([2000, 20, 20, 20, 20], [900, 3, 3, 3, 3], 16),
        ([50] * 4, [0, 0, 10, 300], 16),
    ],
    ids=["many", "one each", "one each, wide", "one huge", "both huge", "classes lacking"],
)
def test_separable_classes_are_found_and_known_to_be(make_case, counts, target_counts, width):
    ensemble, accuracy, verdict = judge(make_case(0, counts, target_counts, width, 5))
    low, high = verdict.estimate
    assert accuracy > 0.97
    assert 0.7 < low <= accuracy <= high
    assert ensemble.unknown.mean() < 0.05


@pytest.mark.parametrize("width", [1, 2, 20])
def test_overlap_is_neither_hidden_nor_taken_for_unknown_classes(make_case, width):
    case = make_case(width, [500] * 2, [500] * 2, width, 0)
    case.source[:, 0] += case.labels
    case.target[:, 0] += case.truth
    ensemble, accuracy, verdict = judge(case)
    low, expected, high = verdict.accuracy
    assert 0.4 < low <= accuracy <= high < low + 0.5
    assert expected == pytest.approx(0.69, abs=0.1)
    assert ensemble.unknown.mean() < 0.05


@pytest.mark.parametrize("classes", [2, 5])
def test_random_labels_cannot_be_learnt(make_case, classes):
    case = make_case(0, [100] * classes, [50] * classes, 16, 2)
    assert judge(case)[2].advice != "mend_source"
    case.labels = np.random.default_rng(0).permutation(case.labels)
    _, _, verdict = judge(case)
    assert verdict.advice == "mend_source"
    assert "source cannot be learnt" in verdict.headline
    assert f"chance gets {1 / classes:.0%}" in verdict.reason
    assert verdict.accuracy.expected == pytest.approx(1 / classes, abs=0.02)


def test_skewed_shares_survive_a_shift_where_the_discriminant_tears_them_apart(make_case):
    case = make_case(1, [100] * 4, [500, 20, 20, 20], 64, 0.5, shift=0.4)

    def shares(teacher):
        return teacher.teach((case.source, case.labels), case.target).class_shares

    np.testing.assert_allclose(shares(fda.Committee()), np.bincount(case.truth) / 560, atol=0.1)
    np.testing.assert_allclose(shares(fda.Committee(estimate_shares=False)), 0.25, atol=0.1)
    assert shares(fda.Discriminant(False))[0] < 0.6


def test_the_range_follows_the_predictions(make_case):
    case = make_case(2, [100] * 5, [200] * 5, 64, 0.7, shift=0.5)
    poor = np.where(np.arange(1000) % 3, case.truth, (case.truth + 1) % 5)
    _, verdict = case.assess(case.adapt(), case.stage("adapted", poor))
    low, high = verdict.estimate
    assert 0.55 < low < 0.666 < high < 0.75


def test_a_users_teacher_is_judged_and_not_believed(make_case):
    case = make_case(2, [100] * 5, [200] * 5, 64, 0.7, shift=0.5)
    wrong = (case.truth + 1) % 5

    class Fixed(fda.Teacher):
        def __init__(self, classes):
            self.classes = classes

        def label(self, source, target, num_classes):
            return fda.Lesson(np.eye(num_classes)[self.classes[target.keys]])

    def verdict_on(classes):
        ensemble = case.adapt(teacher=Fixed(classes))
        assert (ensemble.pseudo_labels.values.argmax(axis=1) == classes).all()
        return case.assess(ensemble, case.stage("adapted", classes))[1]

    assert verdict_on(case.truth).accuracy.expected > 0.9
    assert verdict_on(wrong).accuracy.expected < 0.35
    assert verdict_on(wrong).action != "export"


def test_thin_evidence_gives_a_wider_range(make_case):
    def width(rows, spread):
        _, _, verdict = judge(make_case(3, [100] * 4, [rows] * 4, 32, spread, shift=0.5))
        return np.ptp(verdict.estimate)

    assert width(200, 2) < min(0.1, width(200, 0.3) / 2)
    assert width(200, 0.3) < width(2, 0.3)


@pytest.mark.parametrize("expects_unknown", [False, True])
def test_the_range_is_about_all_examples(make_case, expects_unknown):
    case = make_case(4, [60] * 6, [50] * 9, 64, 1.5, shift=0.3)
    ensemble, accuracy, verdict = judge(case, expects_unknown)
    low, high = verdict.estimate
    assert 0 <= low <= high <= 1
    assert ensemble.unknown.mean() == pytest.approx(1 / 3, abs=0.1)
    assert accuracy == pytest.approx(1 if expects_unknown else 2 / 3, abs=0.03)
    assert low <= accuracy <= high < low + 0.3
    assert (verdict.advice == "allow_unknown") != expects_unknown


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("width", [1, 30, 300])
def test_odd_inputs_give_probabilities(make_case, width):
    case = make_case(0, [9, 1, 5], [9, 9, 9], width, 3)
    source, labels, target = case.source, case.labels, case.target
    for case.source, case.labels, case.target in (
        (source, labels, target[:1]),
        (source, labels, target[:2]),
        (source, labels, 1e4 * target),
        (source[[0, 9, 10]], labels[[0, 9, 10]], target[:1]),
        (np.ones_like(source), labels, np.ones_like(target)),
        (0 * source, labels, 0 * target),
    ):
        ensemble, _, verdict = judge(case, expects_unknown=True)
        low, expected, high = verdict.accuracy
        np.testing.assert_allclose(ensemble.probabilities.sum(axis=1), 1, atol=1e-4)
        assert 0 <= low <= expected <= high <= 1
