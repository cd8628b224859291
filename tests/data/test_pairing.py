import functools

import keras
import numpy as np
import pandas as pd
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


@pytest.mark.parametrize("convert", [lambda x: x, dataset, lambda x: dataset(x).batch(3, True)])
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
        ((X, np.ones((6, 2))), X, r"one-hot rows.*Received: \[1. 1.\]"),
        ((X, np.zeros((6, 3))), X, "one-hot rows"),
        ((X, Y), iter(X), "`target` .* cannot be a generator"),
        (zip(X, Y, strict=True), X, "`source` .* cannot be a generator"),
        (([X, X], Y), [X, X], "one array, not a list"),
        (({"a": X}, Y), {"a": X}, "one array, not a list or dictionary"),
    ],
)
def test_mistakes_are_explained(source, target, message):
    with pytest.raises(ValueError, match=message):
        pair_domains(source, target)


def test_folders_as_keras_loads_them(make_images):
    make_images("s/cat/1.jpg", "s/cat/2.jpg", "s/dog/1.jpg", "t/1.jpg")
    load = functools.partial(keras.utils.image_dataset_from_directory, image_size=(4, 6))
    inputs, labels = next(iter(pair_domains(load("s"), load("t", labels=None), batch_size=3)))
    assert inputs["source"].shape == inputs["target"].shape == (3, 4, 6, 3)
    assert sorted(labels.numpy()) == [0, 0, 1]
    with pytest.raises(ValueError, match="labels=None"):
        pair_domains(load("s"), load("s"))


def test_large_arrays_that_are_sorted_by_class_are_shuffled_whole():
    rows = np.arange(50_000)
    labels = draw((rows[:, None], rows // 10_000), X)[2]
    assert len(set(labels)) > 2


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_missing_value_is_refused(value):
    x = np.ones((6, 3))
    x[4, 1] = value
    with pytest.raises(ValueError, match=rf"`source` holds {value} at \[4, 1\]"):
        pair_domains((x, Y), np.ones((6, 3)))
    with pytest.raises(tf.errors.InvalidArgumentError, match="`target` holds a NaN"):
        draw((np.ones((6, 3)), Y), dataset(x))
    with pytest.raises(ValueError, match=rf"`sample_weight` holds {value} at \[4\]"):
        pair_domains((np.ones((6, 3)), Y, x[:, 1]), np.ones((6, 3)))
    with pytest.raises(ValueError, match=rf"`pseudo_labels` holds {value} at \[4, 1\]"):
        pair_domains((np.ones((6, 3)), Y), np.ones((6, 3)), pseudo_labels=x)


def test_a_data_frame_with_nullable_columns_is_read_and_its_gap_is_named():
    frame = pd.DataFrame({"a": [0.5] * 6, "b": [True] * 6}).convert_dtypes()
    inputs, _ = next(iter(pair_domains((frame, Y), frame, batch_size=1)))
    np.testing.assert_array_equal(inputs["target"], [[0.5, 1]])
    frame.iloc[3, 0] = pd.NA
    with pytest.raises(ValueError, match=r"`source` holds <NA> at \[3, 0\]"):
        pair_domains((frame, Y), frame)
