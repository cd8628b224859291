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


def test_a_crop_is_at_most_a_third_taller_than_wide_and_is_mirrored_only_if_asked():
    pixels = np.moveaxis(np.indices((13, 13), "float32"), 0, -1)[None]  # Their own coordinates.
    view = Cropping(2, 0.75, mirror=False)(pixels, tf.constant([[0.0, 1, 0, 0, 0]]))
    np.testing.assert_allclose(view[0, 0], [[[0, 0], [0, 9]], [[12, 0], [12, 9]]], atol=1e-5)


def draw_views(steps, seed=0):
    """Returns the rows and the views [steps, 2, 8] that are drawn from each domain."""
    stored = np.arange(8 * 3, dtype="float32").reshape(8, 3, 1)
    batches = Batches(stored, np.zeros(8, int), np.arange(8), stored, 8, seed)
    dataset = batches.dataset(steps, None, tf.distribute.InputContext())
    return np.divmod([[np.ravel(x["source"]), np.ravel(x["target"])] for x, _ in dataset], 3)


def test_every_view_is_drawn_equally_often_by_the_step_alone():
    views = draw_views(range(60))[1].astype(int)
    np.testing.assert_allclose(np.bincount(views.ravel()) / views.size, [1 / 3] * 3, atol=0.04)
    np.testing.assert_array_equal(draw_views(range(50, 60))[1], views[50:])


def test_another_seed_and_the_other_domain_get_other_rows_and_views():
    for first, other in zip(draw_views(range(2)), draw_views(range(2), seed=1), strict=True):
        assert not np.array_equal(first, other)
        assert not np.array_equal(first[:, 0], first[:, 1])
