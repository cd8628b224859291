import numpy as np
import pytest

import fisher_da_tf as fda
from fisher_da_tf.adaptation.pseudo_labels import label_in_parts
from fisher_da_tf.examples import UNLABELLED
from fisher_da_tf.row_file import RowFile


@pytest.mark.parametrize(("num_classes", "is_on_disk"), [(7, False), (1500, True)])
def test_the_parts_of_a_target_are_joined_in_order(num_classes, is_on_disk):
    size = 12_000
    classes = np.arange(size) % num_classes
    weights = np.random.default_rng(0).random(size, "float32")

    def label(rows):
        one_hot = np.eye(num_classes, dtype="float32")[classes[rows]]
        return fda.Lesson(one_hot, weights[rows], unknown=np.isin(rows, [3, 11_000]))

    labels = label_in_parts(label, np.full(size, UNLABELLED), num_classes)
    rows = np.array([[0, 5999], [6000, 11_999]])
    assert isinstance(labels.values, RowFile) == is_on_disk
    np.testing.assert_array_equal(labels.values[rows].argmax(axis=2), classes[rows])
    np.testing.assert_array_equal(labels.values[rows].max(axis=2), weights[rows])
    assert set(range(size)) - set(labels.rows) == {3, 11_000}
    expected_shares = np.bincount(classes, weights) / weights.sum()
    np.testing.assert_allclose(labels.class_shares, expected_shares, rtol=1e-4)
