import keras
import numpy as np
import pytest
import tensorflow as tf

import fisher_da_tf as fda
from fisher_da_tf.core.layers import RunningMean
from fisher_da_tf.core.pooling import CubicMeanPooling
from fisher_da_tf.core.views import ViewAverage, Views


def slope(layer, x, **options):
    x = tf.constant(x, "float32")
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = layer(x, **options)
    return y.numpy(), tape.gradient(y, x).numpy()


def test_the_reversal_follows_the_papers_schedule_over_training_calls_alone():
    reversal = fda.GradientReversal(strength=0.7, gamma=6.0, ramp_steps=4)
    for step in range(6):
        expected = 2 * 0.7 / (1 + np.exp(-6.0 * step / 4)) - 0.7
        for training in (False, True):
            value, gradient = slope(reversal, [3.0], training=training)
            assert value == 3.0
            np.testing.assert_allclose(gradient, -expected, atol=1e-6)
    assert slope(fda.GradientReversal(0.5, ramp_steps=0), [3.0])[1] == -0.5


@pytest.mark.parametrize("form", ["trace_ratio", "trace_difference"])
def test_fisher_centers_match_numpy(form):
    features, labels = np.random.default_rng(0).normal(size=(5, 4)), np.array([0, 2, 2, 0, 0])
    layer = fda.FisherCenters(3, form, between_weight=0.5)
    value, centers = layer(features, labels[:, None]), layer.centers.numpy()
    within, between = ((features - centers[labels]) ** 2).sum(), 3 * centers.var(axis=0).sum()
    expected = within / between if form == "trace_ratio" else within - 0.5 * between
    np.testing.assert_allclose(value, expected, rtol=1e-5)


def test_the_running_mean_is_a_decaying_weighted_average_that_inference_leaves_alone():
    rng = np.random.default_rng(0)
    batches, weights = rng.normal(5, 1, (3, 4, 2)), rng.uniform(size=(3, 4))
    layer = RunningMean()
    for features, batch_weights in zip(batches, weights, strict=True):
        centered = layer(features, batch_weights, training=True)
        layer(features + 100)
    decayed = weights * 0.99 ** np.array([[2], [1], [0]])
    mean = np.average(batches.reshape(12, 2), axis=0, weights=decayed.ravel())
    np.testing.assert_allclose(centered, batches[-1] - mean, atol=1e-5)
    np.testing.assert_allclose(layer(batches[0]), batches[0] - mean, atol=1e-5)


@pytest.mark.parametrize(
    ("views", "kept"), [("center", [0]), ("mirror", [0, 5]), ("ten_crop", ...)]
)
def test_views_are_the_centre_the_corners_and_their_mirror_images(views, kept):
    x = np.arange(2 * 6 * 6 * 3, dtype="float32").reshape(2, 6, 6, 3)
    crops = [x[:, 1:5, 1:5], x[:, :4, :4], x[:, :4, 2:], x[:, 2:, :4], x[:, 2:, 2:]]
    expected = np.stack([*crops, *(crop[:, :, ::-1] for crop in crops)], axis=1)[:, kept]
    np.testing.assert_array_equal(Views(6, 4, views)(x), expected)


def test_views_resize_other_sizes():
    pixels = np.broadcast_to(np.uint8([10, 20, 250]), (1, 9, 14, 3))
    np.testing.assert_array_equal(Views(6, 4)(pixels), pixels[:, None, :4, :4])


def test_the_view_average_keeps_images_apart():
    views = np.random.default_rng(0).normal(size=(2, 3, 4))
    body = keras.Sequential([keras.Input((4,)), keras.layers.ReLU()])
    np.testing.assert_allclose(ViewAverage(body)(views), views.clip(0).mean(axis=1), atol=1e-6)


def test_cubic_pooling_matches_numpy_and_has_a_slope_at_zero():
    maps = np.random.default_rng(0).normal(size=(2, 3, 3, 4)) * [1, 10, -1, 0]
    value, gradient = slope(CubicMeanPooling(), maps)
    np.testing.assert_allclose(value, np.cbrt((maps**3).mean(axis=(1, 2))), rtol=1e-4)
    assert np.isfinite(gradient).all()
