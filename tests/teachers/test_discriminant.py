"""Pseudo-labels and the accuracy estimate, on scikit-learn's digits."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.datasets import load_digits
from sklearn.neighbors import NearestCentroid

from fisher_da_tf import Discriminant
from fisher_da_tf.selection.estimate import estimate_accuracy

pytestmark = pytest.mark.filterwarnings("ignore:.*zero standard deviation")


@pytest.fixture(scope="module")
def digits():
    """A source, a target with a fixed pattern laid over it, and the labels of each."""
    x, y = load_digits(return_X_y=True)
    pattern = np.random.default_rng(0).normal(0, 6, 64)
    return x[::2].astype("float32"), y[::2], (x[1::2] + pattern).astype("float32"), y[1::2]


def test_they_undo_a_shift(digits):
    source, labels, target, truth = digits
    soft = Discriminant().teach((source, labels), target).soft_labels
    np.testing.assert_allclose(soft.sum(axis=1), 1, atol=1e-5)
    unadapted = NearestCentroid().fit(source, labels).score(target, truth)
    assert np.mean(soft.argmax(axis=1) == truth) > max(0.9, unadapted + 0.1)


def test_absent_classes_get_little_share_unless_shares_are_taken_as_equal():
    rng = np.random.default_rng(0)
    means, labels = rng.normal(size=(10, 32)), np.arange(500) % 10
    source = (means[labels] + rng.normal(0, 0.7, (500, 32))).astype("float32")
    target = (means[labels[:200] % 5] + rng.normal(0.2, 0.7, (200, 32))).astype("float32")
    estimated, equal = (
        Discriminant(flag).teach((source, labels), target).soft_labels for flag in (True, False)
    )
    np.testing.assert_allclose(estimated.mean(axis=0), [0.2] * 5 + [0] * 5, atol=0.03)
    assert equal[:, 5:].sum() > 2 * estimated[:, 5:].sum()


@pytest.mark.parametrize("size", [1, 2, 40])
def test_identical_vectors_give_finite_labels_and_estimates(size):
    source, labels, target = np.ones((4, 3), "float32"), np.arange(4) % 2, np.ones((size, 3))
    soft = Discriminant().teach((source, labels), target).soft_labels
    np.testing.assert_allclose(soft, 0.5, atol=1e-3)
    assert 0 <= estimate_accuracy(source, labels, target, soft.argmax(axis=1)) <= 1


def test_the_estimate_is_its_three_agreements(digits):
    source, labels, target, truth = digits
    rng = np.random.default_rng(0)
    guesses = np.where(rng.random(len(truth)) < 0.8, truth, rng.integers(10, size=len(truth)))
    source, target = (rows - rows.mean(axis=0) for rows in (source, target))
    across, within = cdist(target, source, "cosine"), cdist(target, target, "cosine")
    supported = np.mean(labels[across.argsort()[:, :5]] == guesses[:, None])
    consistent = np.mean(guesses[within.argsort()[:, 1:4]] == guesses[:, None])
    found = guesses[across.argmin(axis=0)] == labels
    mirrored = np.mean([found[labels == guess].mean() for guess in guesses])
    expected = 0.93 * supported + 0.71 * consistent - 0.55 * mirrored - 0.07
    assert estimate_accuracy(source, labels, target, guesses) == pytest.approx(expected, abs=1e-3)
