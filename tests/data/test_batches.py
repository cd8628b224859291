import numpy as np
import pytest
import tensorflow as tf

from fisher_da_tf.data.batches import Batches, Cropping


def numbered(count):
    return np.arange(count, dtype="float32").reshape(count, 1, 1)


def take(steps, *context):
    """Returns the source rows, their labels, the target rows and their pseudo-labels."""
    batches = Batches(numbered(10), np.arange(10) % 3, np.arange(2, 10), numbered(3), 4, seed=0)
    dataset = batches.dataset(steps, -numbered(3)[:, 0], tf.distribute.InputContext(*context))
    rows = [
        [np.ravel(part) for part in (x["source"], y, x["target"], x["pseudo_labels"])]
        for x, y in dataset
    ]
    return np.array(rows).swapaxes(0, 1)


def test_each_epoch_shows_each_example_once_with_its_label():
    source, labels, target, pseudo_labels = take(range(6))
    assert (np.sort(source.reshape(3, 8)) == np.arange(2, 10)).all()
    assert (np.sort(target.reshape(8, 3)) == np.arange(3)).all()
    assert (labels == source % 3).all() and (pseudo_labels == -target).all()
    assert len(np.unique(source.reshape(3, 8), axis=0)) == 3


def test_a_batch_depends_on_its_step_alone_however_it_is_shared():
    whole = take(range(6))
    np.testing.assert_array_equal(take(range(3, 5)), whole[:, 3:5])
    np.testing.assert_array_equal(take(range(6), 1, 0, 2).reshape(whole.shape), whole)
    workers = [take(range(6), 2, index, 2) for index in (0, 1)]
    np.testing.assert_array_equal(np.concatenate(workers, axis=2), whole)


@pytest.mark.parametrize(("flip", "columns"), [(0.9, [4, 6, 8]), (0.1, [8, 6, 4])])
def test_a_crop_of_a_quarter_in_the_right_corner(flip, columns):
    pixels = np.broadcast_to(np.arange(9, dtype="uint8")[:, None], (1, 9, 9, 3))
    view = Cropping(3, 0.25, mirror=True)(pixels, tf.constant([[0, 0.5, 0, 1, flip]]))
    np.testing.assert_allclose(view[0, 0, :, :, 0], [columns] * 3, atol=1e-5)
