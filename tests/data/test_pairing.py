import numpy as np
import pytest
import tensorflow as tf

from fisher_da_tf import pair_domains

X, Y = np.arange(6)[:, None], np.arange(6) % 3
dataset = tf.data.Dataset.from_tensor_slices


def draw(source, target, seed=0):
    """Returns three batches of four, joined: the source, the target, the labels and any weights."""
    batches = pair_domains(source, target, 4, seed).take(3).as_numpy_iterator()
    rows = [(x["source"][:, 0], x["target"][:, 0], *rest) for x, *rest in batches]
    return [np.concatenate(column) for column in zip(*rows, strict=True)]


@pytest.mark.parametrize("convert", [lambda arrays: arrays, dataset])
def test_each_domain_is_shuffled_and_repeated_by_itself(convert):
    source, target, labels, weights = draw(convert((X, Y, X[:, 0] / 2)), convert(X[:3] + 10))
    assert np.sort(source.reshape(2, 6)).tolist() == [[0, 1, 2, 3, 4, 5]] * 2
    assert source[:6].tolist() != source[6:].tolist()
    assert np.sort(target.reshape(4, 3)).tolist() == [[10, 11, 12]] * 4
    np.testing.assert_array_equal(labels, source % 3)
    np.testing.assert_array_equal(weights, source / 2)


def test_the_seed_fixes_the_order_and_the_domains_are_not_in_step():
    first, again, other = (draw((X, Y), X, seed) for seed in (0, 0, 5))
    np.testing.assert_array_equal(first, again)
    assert not np.array_equal(first[0], other[0])
    assert not np.array_equal(first[0], first[1])


@pytest.mark.parametrize(
    ("source", "target", "message"),
    [
        (X, X, r"`source` must be `\(x, y\)`"),
        ((X, Y), (X, Y), "never sees target labels"),
        ((X, Y), X[:0], "`target` has no examples"),
        ((X, Y), np.zeros((6, 2)), "one shape"),
        ((X, Y[:5]), X, r"one length. Received: \[6, 5\]"),
        ((X, Y - 1), X, "Received: -1"),
        ((X, Y / 2), X, "Received: 0.5"),
        ((X, list("catdog")), X, "Received: c"),
    ],
)
def test_mistakes_are_explained(source, target, message):
    with pytest.raises(ValueError, match=message):
        pair_domains(source, target)


def test_a_batched_dataset_is_refused():
    with pytest.raises(ValueError, match="unbatch"):
        pair_domains(dataset((X, Y)).batch(4), dataset(X).batch(4))


def test_large_arrays_that_are_sorted_by_class_are_shuffled_whole():
    rows = np.arange(50_000)
    labels = draw((rows[:, None], rows // 10_000), X)[2]
    assert len(set(labels)) > 2
