import keras
import numpy as np
import pytest
import tensorflow as tf
from keras import layers

from fisher_da_tf.backbones import convolving, rewriting


def with_gradients(function, inputs, weights):
    with tf.GradientTape() as tape:
        tape.watch(inputs)
        outputs = tf.cast(function(inputs), "float32")
        loss = tf.reduce_sum(outputs * np.random.default_rng(1).normal(size=outputs.shape))
    return [outputs, *tape.gradient(loss, [inputs, *weights])]


@pytest.mark.parametrize(
    ("size", "strides", "padding"),
    [
        ((1, 1), (1, 1), "SAME"),
        ((1, 1), (2, 2), "VALID"),
        ((3, 5), (1, 1), "SAME"),
        ((3, 2), (2, 3), "VALID"),
    ],
)
def test_it_has_the_output_and_the_gradients_of_tensorflows(size, strides, padding):
    rng = np.random.default_rng(0)
    inputs = tf.constant(rng.normal(size=(2, 8, 7, 3)), "float32")
    kernel = tf.Variable(rng.normal(size=(*size, 3, 4)), dtype="float32")
    found, expected = (
        with_gradients(lambda x, f=f: f(x, kernel * 1, strides, padding), inputs, [kernel])
        for f in (convolving.convolve_by_products, tf.nn.conv2d)
    )
    for ours, theirs in zip(found, expected, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-4)


@pytest.mark.parametrize("batch_norm", ["frozen", "batch"])
def test_a_wide_network_trains_the_same_by_it(randomize, monkeypatch, batch_norm):
    stages = [keras.Input((6, 6, 256))]
    for strides in (1, 2):
        stages += [layers.Conv2D(256, 3, strides, "same"), layers.BatchNormalization()]
    stock = randomize(keras.Sequential(stages))
    rewriting.set_precision(stock, "mixed_bfloat16")
    inputs, calls = tf.random.stateless_normal((4, 6, 6, 256), (0, 0)), []
    windows = convolving._windows
    monkeypatch.setattr(convolving, "_windows", lambda *x: calls.append(x) or windows(*x))

    def gradients(uses_onednn):
        monkeypatch.setattr(convolving, "uses_onednn", lambda: uses_onednn)
        fast = rewriting.for_training(stock, batch_norm)
        kernels = [x for x in stock.weights if x.name == "kernel"]
        return with_gradients(lambda x: fast(x, training=True), inputs, kernels)

    for ours, theirs in zip(gradients(True), gradients(False), strict=True):
        assert np.linalg.norm(ours - theirs) < 0.03 * np.linalg.norm(theirs)
    assert len(calls) == 1  # The second convolution is padded unevenly.
