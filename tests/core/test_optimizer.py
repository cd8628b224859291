import keras
import numpy as np
import tensorflow as tf

import fisher_da_tf as fda


def test_updates_match_numpy():
    backbone = keras.layers.Dense(2, use_bias=False)
    optimizer = fda.PaperSGD(fda.InversePowerDecay(0.01, 0.5, 0.75), momentum=0.8, l2=0.1)
    optimizer.set_backbone(backbone)
    backbone.build((None, 3))
    weights = [backbone.kernel, keras.Variable(np.ones((3, 2), "float32"))]
    expected, velocity = np.stack([weight.numpy() for weight in weights]), 0
    for step, gradients in enumerate(np.random.default_rng(0).normal(size=(4, 2, 3, 2))):
        optimizer.apply([tf.constant(g, "float32") for g in gradients], weights)
        rates = 0.01 / (1 + 0.5 * step) ** 0.75 * np.reshape([1, 10], (2, 1, 1))
        decayed = gradients + 0.1 * expected
        velocity = 0.8 * velocity + decayed
        expected = expected - rates * (decayed + 0.8 * velocity)
    np.testing.assert_allclose([weight.numpy() for weight in weights], expected, atol=1e-6)


def test_a_sparse_gradient_adds_up_its_repeated_rows():
    weight = keras.Variable(np.zeros((2, 1), "float32"))
    gradient = tf.IndexedSlices(tf.constant([[1.0], [2.0]]), tf.constant([1, 1]), tf.shape(weight))
    fda.PaperSGD(1.0, momentum=0.0).apply([gradient], [weight])
    np.testing.assert_array_equal(weight.numpy(), [[0], [-3]])


def test_the_weight_decay_of_stock_sgd_is_ten_times_weaker():
    def last_shrinkage(optimizer):
        weight = keras.Variable([1.0])
        step = tf.function(lambda: optimizer.apply([tf.zeros(1)], [weight]), autograph=False)
        for _ in range(60):
            before = weight.numpy()
            step()
        return 1 - weight.numpy() / before

    stock = keras.optimizers.SGD(0.1, momentum=0.9, nesterov=True, weight_decay=1e-3)
    ratio = last_shrinkage(fda.PaperSGD(0.1, l2=1e-3)) / last_shrinkage(stock)
    np.testing.assert_allclose(ratio, 10, rtol=0.02)


def test_the_default_schedule_is_the_papers():
    optimizer = fda.PaperSGD()
    optimizer.iterations.assign(15_000)
    np.testing.assert_allclose(optimizer.learning_rate, 1e-3 / 8, rtol=1e-6)
