import numpy as np
from sklearn.metrics import pairwise_distances

from fisher_da_tf.adaptation.source_summary import LEAST_PER_PROTOTYPE, SourceSummary


def domain(width):
    rng = np.random.default_rng(0)
    y = rng.permutation(np.repeat([0, 1, 3], [900, 300, 5]))
    scatter = rng.normal(size=(len(y), 6)) @ rng.normal(size=(6, width))
    x = rng.normal(size=(4, width))[y] * 3 + scatter + rng.normal(size=(len(y), width))
    return (x * np.logspace(-6, 6, width)).astype("float32"), y


def test_synthetic_examples_keep_each_class_count_and_mean_and_the_scatter_in_any_unit():
    for width in (8, 300):
        x, y = domain(width)
        made, labels = SourceSummary.of(x, y, x[:0]).sample()
        assert np.bincount(labels).tolist() == [900, 300, 0, 5]
        x, made = x / x.std(axis=0), made / x.std(axis=0)
        for label in (0, 1, 3):
            np.testing.assert_allclose(
                made[labels == label].mean(0), x[y == label].mean(0), atol=1e-3
            )
        assert np.abs(np.cov(made.T) - np.cov(x.T)).max() < 0.15


def test_no_prototype_is_an_example_not_even_an_outlier():
    x, y = domain(8)
    x[np.argmax(y == 1)] *= 1000
    summary = SourceSummary.of(x, y, x[:0])
    assert summary.counts.min() >= LEAST_PER_PROTOTYPE
    assert pairwise_distances(summary.prototypes, x).min() > 0


def test_a_class_of_one_example_hides_among_the_nearest_spare_ones():
    x = 10 * np.eye(3, 8, dtype="float32")
    spare = np.repeat(x, 20, axis=0) + np.random.default_rng(0).normal(size=(60, 8))
    summary = SourceSummary.of(x, np.arange(3), spare)
    assert summary.counts.tolist() == [LEAST_PER_PROTOTYPE] * 3
    distances = pairwise_distances(summary.prototypes, np.concatenate([x, spare]))
    assert distances.min() > 0.3
    assert distances.diagonal().max() < 2
    assert SourceSummary.of(x, np.arange(3), spare[:0]).counts.tolist() == [1] * 3
