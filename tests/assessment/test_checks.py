import numpy as np
import pytest
from scipy import stats

from fisher_da_tf.assessment.checks import Checks, sampled_share
from fisher_da_tf.assessment.comparison import compare_checked
from fisher_da_tf.examples import NO_CLASS, UNLABELLED

SIZE, CHECKED, DRAWS = 1000, 50, 150


def simulate(distort):
    """Returns the share of intervals that hold, and their width against Wilson's."""
    rng, holds, widths = np.random.default_rng(0), [], []
    wilson = [stats.binomtest(k, CHECKED).proportion_ci(0.9, "wilson") for k in range(CHECKED + 1)]
    for accuracy in (0.3, 0.55, 0.72, 0.83, 0.91, 0.97):
        probabilities = rng.beta(2 * accuracy, 2 * (1 - accuracy), SIZE)
        right, confidences = rng.random(SIZE) < probabilities, distort(probabilities, rng)
        for _ in range(DRAWS):
            rows = rng.choice(SIZE, CHECKED, replace=False)
            low, _, high = sampled_share(right[rows], confidences[rows], confidences)
            holds.append(low <= right.mean() <= high)
            widths.append((high - low, np.ptp(wilson[right[rows].sum()])))
    return np.mean(holds), np.divide(*np.mean(widths, axis=0))


@pytest.mark.parametrize(
    ("distort", "widest"),
    [
        (lambda probabilities, _: probabilities, 0.97),
        (lambda probabilities, _: 0.9 + probabilities / 10, 1.0),
        (lambda probabilities, _: 1 - probabilities, 1.0),
        (lambda probabilities, rng: rng.random(SIZE), 1.0),
    ],
    ids=["calibrated", "too sure", "backwards", "noise"],
)
def test_the_interval_holds_whatever_the_confidences_are_worth(distort, widest):
    holds, width = simulate(distort)
    assert 0.88 <= holds <= 0.96 and width < widest


@pytest.mark.parametrize("size", [60, 500, 200_000])
def test_the_interval_holds_where_mistakes_are_rare(size):
    everywhere, counts = np.ones(size), np.arange(CHECKED + 1)
    ends = np.array(
        [sampled_share(counts[:-1] < k, everywhere[:CHECKED], everywhere) for k in counts]
    )
    for total in np.round(size * np.array([0, 0.02, 0.95, 0.96, 0.97, 0.98, 0.995, 1])):
        holds = (ends[:, 0] <= total / size) & (total / size <= ends[:, 2])
        assert stats.hypergeom.pmf(counts[holds], size, total, CHECKED).sum() >= 0.9


def test_a_skipped_row_is_wrong_for_the_low_end_and_right_for_the_high_end():
    classes, confidences, among = np.zeros(500, int), np.full(500, 0.8), np.ones(500, bool)

    def interval(last_ten):
        labels = np.array([0] * 35 + [1] * 5 + [last_ten] * 10)
        return Checks(np.arange(50), labels).interval(classes, confidences, among)

    skipped = interval(UNLABELLED)
    assert (skipped.low, skipped.high) == (interval(1).low, interval(0).high)


def test_unknown_is_right_for_none_of_these_alone_and_a_whole_target_is_known_exactly():
    checks = Checks(np.arange(4), np.array([NO_CLASS, NO_CLASS, 1, UNLABELLED]))
    answers = np.array([-1, 0, 1, -1])
    assert checks.right(answers).tolist() == [True, False, True, False]
    assert checks.interval(answers, np.ones(4), np.ones(4, bool)) == (0.5, 0.625, 0.75)


@pytest.mark.parametrize(
    ("wins", "losses", "skipped", "outcome"),
    [
        (5, 0, 0, "helped"),
        (4, 0, 0, "cannot_tell"),
        (5, 0, 1, "cannot_tell"),
        (1, 7, 0, "harmed"),
        (1, 1, 0, "no_difference"),
    ],
)
def test_the_paired_comparison_is_a_sign_test(wins, losses, skipped, outcome):
    labels = np.array([1] * wins + [0] * losses + [UNLABELLED] * skipped)
    adapted = (np.arange(100) < len(labels)).astype(int)
    checks = Checks(np.arange(len(labels)), labels)
    assert compare_checked(checks, adapted, np.zeros(100, int)).outcome == outcome
