import numpy as np
import pytest
import tensorflow as tf

import fisher_da_tf as fda


class Parity(fda.Teacher):
    """Reads the class off the vector, trusts only the even ones, and notes what it is shown."""

    def __init__(self):
        self.shown = []

    def label(self, source, target, num_classes):
        self.shown.append((np.bincount(source.labels).tolist(), len(target), set(target.labels)))
        classes = target.arrays[:, 0].astype(int) % 2
        return fda.Lesson(np.eye(num_classes)[classes], weights=1 - 0.5 * classes)


def test_large_domains_are_taught_in_parts_and_come_back_in_order():
    x, teacher = np.arange(12_000)[:, None], Parity()
    lesson = teacher.teach((x, x[:, 0] < 3000), x)
    assert teacher.shown == [([3750, 1250], 4000, {-1})] * 3
    np.testing.assert_array_equal(lesson.pseudo_labels, np.tile([[1, 0], [0, 0.5]], (6000, 1)))
    np.testing.assert_allclose(lesson.class_shares, [2 / 3, 1 / 3], rtol=1e-6)
    np.testing.assert_allclose(lesson.class_weights(np.array([0, 1, 1])), [2, 0.5], rtol=1e-6)


@pytest.mark.parametrize(
    ("source", "target", "message"),
    [
        ((np.ones((2, 3)), [0, 1]), np.ones((2, 4)), "Received: shapes"),
        ((np.ones((2, 3)), np.eye(2)), np.ones((2, 3)), "Received: shapes"),
        ((np.ones((2, 3)), ["a", "b"]), np.ones((2, 3)), "class numbers from 0"),
        ((np.ones((2, 3)), [0, 1]), np.full((2, 3), np.nan), "finite"),
    ],
)
def test_wrong_arrays_are_named(source, target, message):
    with pytest.raises(ValueError, match=message):
        Parity().teach(source, target)


def test_a_lesson_of_the_wrong_shape_names_its_teacher():
    class Hard(fda.Teacher):
        def label(self, source, target, num_classes):
            return fda.Lesson(np.zeros(len(target)))

    with pytest.raises(fda.UserError, match=r"Hard.label must return .* shape \(2, 2\)"):
        Hard().teach((np.eye(2), [0, 1]), np.eye(2))


@pytest.mark.parametrize("convert", [np.asarray, tf.data.Dataset.from_tensor_slices])
def test_pseudo_labels_stay_with_their_examples_in_batches(convert):
    x, soft = np.arange(6.0)[:, None], np.eye(6)
    inputs, _ = next(iter(fda.pair_domains((x, [0] * 6), convert(x), 12, pseudo_labels=soft)))
    np.testing.assert_array_equal(np.argmax(inputs["pseudo_labels"], 1), inputs["target"][:, 0])
    with pytest.raises(ValueError, match="for each target example"):
        fda.pair_domains((x, [0] * 6), convert(x), pseudo_labels=soft[:5])
