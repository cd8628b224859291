"""The discriminant, on scikit-learn's digits."""

import numpy as np
import pytest
from sklearn.datasets import load_digits
from sklearn.neighbors import NearestCentroid

from fisher_da_tf import Discriminant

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
def test_identical_vectors_give_finite_labels(size):
    source, labels, target = np.ones((4, 3), "float32"), np.arange(4) % 2, np.ones((size, 3))
    soft = Discriminant().teach((source, labels), target).soft_labels
    np.testing.assert_allclose(soft, 0.5, atol=1e-3)
