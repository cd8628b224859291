import keras
import keras_hub
import numpy as np
import pytest
import tensorflow as tf
from keras import layers, ops

from fisher_da_tf.backbones import rewriting
from fisher_da_tf.core.workarounds import all_layers

X = np.random.default_rng(0).normal(size=(3, 8, 8, 3)).astype("float32")


def resnet():
    return keras_hub.models.ResNetBackbone(
        [64], [3], [64, 4], [1, 1], [1, 2], "basic_block", image_shape=(8, 8, 3)
    )


def oddities():
    """Nesting, a bias, dilation, an output with two readers, and what cannot be folded."""
    inner = [layers.Conv2D(4, 3, padding="same", dilation_rate=2), layers.BatchNormalization()]
    inputs = keras.Input((8, 8, 3))
    x = layers.Conv2D(4, 3, strides=2)(keras.Sequential(inner)(inputs))
    x = x + layers.BatchNormalization(trainable=False)(x)
    x = layers.BatchNormalization()(layers.Conv2D(4, 1, activation="tanh")(x))
    return keras.Model(inputs, layers.BatchNormalization()(layers.Flatten()(x)))


def kinds(network):
    return {type(layer).__name__ for layer in all_layers(network)}


def run(network, weights, training):
    """Returns the output, the gradients and the weights afterwards, and restores the weights."""
    before = [weight.numpy() for weight in weights]
    with tf.GradientTape() as tape:
        outputs = network(X, training=training)
        loss = ops.sum(ops.sin(outputs))
    gradients = tape.gradient(loss, [weight for weight in weights if weight.trainable])
    after = [weight.numpy() for weight in weights]
    for weight, value in zip(weights, before, strict=True):
        weight.assign(value)
    return [outputs, *gradients, *after]


@pytest.fixture(params=[resnet, oddities])
def stock(request, randomize):
    return randomize(request.param())


def test_for_inference_equals_the_stock_network(stock):
    fast = rewriting.for_inference(stock)
    assert "_FoldedConv" in kinds(fast)
    np.testing.assert_allclose(fast(X), stock(X), atol=1e-4)


@pytest.mark.parametrize(
    ("batch_norm", "kind"), [("frozen", "_FoldedConv"), ("batch", "_FusedBatchNorm")]
)
def test_for_training_gives_the_stock_outputs_gradients_and_statistics(stock, batch_norm, kind):
    fast = rewriting.for_training(stock, batch_norm)
    assert kind in kinds(fast)
    assert set(map(id, fast.trainable_weights)) == set(map(id, stock.trainable_weights))
    for training in (True, False):
        expected = run(stock, stock.weights, training and batch_norm == "batch")
        for found, wanted in zip(run(fast, stock.weights, training), expected, strict=True):
            np.testing.assert_allclose(found, wanted, rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("batch_norm", ["frozen", "batch"])
def test_bfloat16_stays_close_and_keeps_float32_weights(randomize, batch_norm):
    stock = randomize(resnet())
    expected = stock(X).numpy()
    rewriting.set_precision(stock, "mixed_bfloat16")
    found = rewriting.for_training(stock, batch_norm)(X)
    assert found.dtype == "bfloat16"
    assert {weight.dtype for weight in stock.weights} == {"float32"}
    np.testing.assert_allclose(ops.cast(found, "float32"), expected, atol=0.03 * expected.max())


def test_a_leaky_residual_block_is_right_in_a_graph(randomize):
    x = keras.Input(X.shape[1:])
    branch = layers.BatchNormalization()(layers.Conv2D(3, 1, use_bias=False)(x))
    stock = randomize(keras.Model(x, layers.LeakyReLU(0.01)(layers.Add()([branch, x * 2]))))
    in_a_graph = tf.function(rewriting.for_inference(stock))
    np.testing.assert_allclose(in_a_graph(X), stock(X), atol=1e-4)


def test_unknown_networks_are_left_untouched():
    class Doubled(keras.Model):
        def __init__(self):
            x = keras.Input((8, 8, 3))
            super().__init__(x, layers.BatchNormalization()(layers.Conv2D(2, 1)(x)))

        def call(self, inputs, training=False):
            return 2 * super().call(inputs, training=training)

    plain = keras.Sequential([keras.Input((8, 8, 3)), layers.Conv2D(2, 1)])
    for network in (Doubled(), plain, layers.ReLU()):
        assert rewriting.for_inference(network) is network
        assert rewriting.for_training(network, "batch") is network
        assert rewriting.for_training(network, "frozen") is network


def test_scaling_and_pooling_stay_in_float32():
    stages = [layers.Rescaling(2.0), layers.Conv2D(2, 1), layers.GlobalAveragePooling2D()]
    rewriting.set_precision(keras.Sequential(stages), "mixed_bfloat16")
    assert [layer.compute_dtype for layer in stages] == ["float32", "bfloat16", "float32"]
