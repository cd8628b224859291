"""What is said of a target without its labels, beside the truth, on made-up vectors."""

import numpy as np
import pytest

import fisher_da_tf as fda
from fisher_da_tf.adaptation.ensemble import Evidence, Panel


def blobs(seed, counts, target_counts, width, spread, shift=0.0):
    """Returns a source, its labels, a target and its labels, which may have further classes."""
    rng = np.random.default_rng(seed)
    centres = spread * rng.normal(size=(len(target_counts), width))
    labels, truth = (np.repeat(np.arange(len(c)), c) for c in (counts, target_counts))
    source, target = (centres[y] + rng.normal(size=(len(y), width)) for y in (labels, truth))
    target += shift * rng.normal(size=width)
    return source.astype("float32"), labels, target.astype("float32"), truth


def weigh(source, labels, target, truth, expects_unknown=False):
    """Returns the evidence, the accuracy of the committee's answers, and its range."""
    evidence = Evidence.of(source, labels, target, labels.max() + 1, expects_unknown)
    classes, rejected = evidence.chances.argmax(axis=1), (evidence.unknown > 0.5) & expects_unknown
    accuracy = np.mean(np.where(rejected, truth > labels.max(), classes == truth))
    return evidence, accuracy, evidence.estimate(classes, rejected)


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
def test_separable_classes_are_found_and_known_to_be(counts, target_counts, width):
    evidence, accuracy, estimate = weigh(*blobs(0, counts, target_counts, width, 5))
    assert accuracy > 0.97 and 0.7 < estimate.low <= accuracy <= estimate.high
    assert evidence.unknown.mean() < 0.05


@pytest.mark.parametrize("width", [1, 2, 20])
def test_overlap_is_neither_hidden_nor_taken_for_unknown_classes(width):
    source, labels, target, truth = blobs(width, [500] * 2, [500] * 2, width, 0)
    source[:, 0] += labels
    target[:, 0] += truth
    evidence, accuracy, estimate = weigh(source, labels, target, truth)
    assert 0.5 < estimate.low <= accuracy <= estimate.high < estimate.low + 0.35
    assert estimate.expected == pytest.approx(0.69, abs=0.06)
    assert evidence.unknown.mean() < 0.05


@pytest.mark.parametrize("classes", [2, 5])
def test_random_labels_cannot_be_learnt(classes):
    source, labels, target, truth = blobs(0, [100] * classes, [50] * classes, 16, 2)
    shuffled = np.random.default_rng(0).permutation(labels)
    assert Panel([weigh(source, labels, target, truth)[0]]).unlearnable is None
    evidence, _, estimate = weigh(source, shuffled, target, truth)
    assert f"chance gets {1 / classes:.0%}" in Panel([evidence]).unlearnable
    assert estimate.expected == pytest.approx(1 / classes, abs=0.02)


def test_skewed_shares_survive_a_shift_where_the_discriminant_tears_them_apart():
    source, labels, target, truth = blobs(1, [100] * 4, [500, 20, 20, 20], 64, 0.5, shift=0.4)
    committee, discriminant = (
        teacher.teach((source, labels), target)
        for teacher in (fda.Committee(), fda.Discriminant(False))
    )
    np.testing.assert_allclose(committee.class_shares, np.bincount(truth) / 560, atol=0.1)
    told = fda.Committee(estimate_shares=False).teach((source, labels), target)
    np.testing.assert_allclose(told.class_shares, 0.25, atol=0.1)
    assert discriminant.class_shares[0] < 0.6


def test_outcomes_and_ranges_follow_the_answers():
    source, labels, target, truth = blobs(2, [100] * 5, [200] * 5, 64, 0.7, shift=0.5)
    evidence, none = Evidence.of(source, labels, target, 5), np.zeros(1000, bool)
    poor = np.where(np.arange(1000) % 3, truth, (truth + 1) % 5)
    pairs = (truth, poor), (poor, truth), (truth, truth)
    assert [evidence.compare(*pair).outcome for pair in pairs] == [
        "helped",
        "harmed",
        "no_difference",
    ]
    low, _, high = evidence.estimate(poor, none)
    assert 0.55 < low < 0.666 < high < 0.75


def test_thin_evidence_gives_a_wider_range():
    def width(rows, spread):
        estimate = weigh(*blobs(3, [100] * 4, [rows] * 4, 32, spread, shift=0.5))[2]
        return estimate.high - estimate.low

    assert width(200, 2) < 0.1 and width(200, 2) < min(width(2, 2), width(200, 0.3) / 2)


@pytest.mark.parametrize("expects_unknown", [False, True])
def test_the_range_is_about_all_examples(expects_unknown):
    case = blobs(4, [60] * 6, [50] * 9, 64, 1.5, shift=0.3)
    evidence, accuracy, estimate = weigh(*case, expects_unknown)
    assert evidence.unknown.mean() == pytest.approx(1 / 3, abs=0.1)
    assert accuracy == pytest.approx(1 if expects_unknown else 2 / 3, abs=0.03)
    assert estimate.low <= accuracy <= estimate.high < estimate.low + 0.3


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("width", [1, 30, 300])
def test_odd_inputs_give_probabilities(width):
    source, labels, target, _ = blobs(0, [9, 1, 5], [9, 9, 9], width, 3)
    for x, y, rows in (
        (source, labels, target[:1]),
        (source, labels, target[:2]),
        (source, labels, 1e4 * target),
        (source[[0, 9, 10]], labels[[0, 9, 10]], target[:1]),
        (np.ones_like(source), labels, np.ones_like(target)),
        (0 * source, labels, 0 * target),
    ):
        evidence, _, estimate = weigh(x, y, rows, np.zeros(len(rows)), expects_unknown=True)
        np.testing.assert_allclose(evidence.chances.sum(axis=1), 1, atol=1e-4)
        assert 0 <= estimate.low <= estimate.expected <= estimate.high <= 1
