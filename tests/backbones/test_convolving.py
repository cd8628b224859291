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
    inputs = tf.random.stateless_normal((4, 6, 6, 256), (0, 0))
    kernels = [weight for weight in stock.weights if weight.name == "kernel"]

    def run(uses_onednn):
        """Returns the output and the gradients, and how many kernels get TensorFlow's gradient."""
        monkeypatch.setattr(convolving, "uses_onednn", lambda: uses_onednn)
        fast = rewriting.for_training(stock, batch_norm)

        def step():
            return with_gradients(lambda x: fast(x, training=True), inputs, kernels)

        graph = tf.function(step, autograph=False).get_concrete_function().graph
        op_types = [op.type for op in graph.get_operations()]
        return step(), op_types.count("Conv2DBackpropFilter")

    found, stock_count = run(uses_onednn=True)
    assert stock_count == 1  # The second convolution is padded unevenly.
    expected, stock_count = run(uses_onednn=False)
    assert stock_count == 2
    for ours, theirs in zip(found, expected, strict=True):
        assert np.linalg.norm(ours - theirs) < 0.03 * np.linalg.norm(theirs)
