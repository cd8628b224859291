import numpy as np
from sklearn.metrics import pairwise_distances

from fisher_da_tf.adaptation.source_summary import LEAST_PER_PROTOTYPE, SourceSummary


def domain(width):
    rng = np.random.default_rng(0)
    y = rng.permutation(np.repeat([0, 1, 3], [900, 300, 2]))
    scatter = rng.normal(size=(len(y), 6)) @ rng.normal(size=(6, width))
    x = rng.normal(size=(4, width))[y] * 3 + scatter + rng.normal(size=(len(y), width))
    return (x * np.logspace(-6, 6, width)).astype("float32"), y


def test_synthetic_examples_keep_each_class_count_and_mean_and_the_scatter_in_any_unit():
    for width in (8, 300):
        x, y = domain(width)
        made, labels = SourceSummary.of(x, y).sample()
        assert np.bincount(labels).tolist() == [900, 300, 0, 2]
        x, made = x / x.std(axis=0), made / x.std(axis=0)
        for label in (0, 1, 3):
            np.testing.assert_allclose(
                made[labels == label].mean(0), x[y == label].mean(0), atol=1e-3
            )
        assert np.abs(np.cov(made.T) - np.cov(x.T)).max() < 0.15


def test_no_prototype_is_an_example_not_even_an_outlier():
    x, y = domain(8)
    x[np.argmax(y == 1)] *= 1000
    summary = SourceSummary.of(x, y)
    assert summary.counts[summary.labels != 3].min() >= LEAST_PER_PROTOTYPE
    assert pairwise_distances(summary.prototypes, x).min() > 0
