"""Exports must run with XLA turned off, as TensorFlow Serving has it."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from keras import layers

import fisher_da_tf as fda
from fisher_da_tf.serving import network
from fisher_da_tf.serving.about import About
from fisher_da_tf.serving.onnx import Onnx

X = np.random.default_rng(0).normal(size=(3, 144)).astype("float32")


def model_of(*stages):
    keras.utils.set_random_seed(0)
    model = fda.FisherDA(keras.Sequential([layers.Reshape((6, 6, 4)), *stages]), 2, bottleneck=4)
    model.build(X.shape)
    for layer in (model.head.bottleneck, model.head.classifier):
        layer.kernel.assign(100 * layer.kernel)
    return model


@pytest.mark.slow
def test_grouped_convolutions_export_without_xla(tmp_path):
    model = model_of(
        layers.Conv2D(8, 3, groups=4, padding="same"),
        layers.Conv2D(6, 3, 2, groups=2, activation="relu"),
    )
    expected = model(X)
    version = fda.export_saved_model(model, tmp_path / "ours")
    model.export(tmp_path / "keras", verbose=False)
    for folder in (version, tmp_path / "keras"):
        assert b"_XlaMustCompile" not in (folder / "saved_model.pb").read_bytes()
    for path in (version, Onnx.export(model, tmp_path / "onnx", About.of(model))):
        np.testing.assert_allclose(fda.load(path).predict(X).probabilities, expected, atol=1e-4)
    loaded = tf.saved_model.load(tmp_path / "keras")
    np.testing.assert_allclose(loaded.serve(X), expected, atol=1e-4)


def test_a_layer_that_insists_on_xla_is_refused():
    class Compiled(layers.Identity):
        def call(self, x):
            return tf.function(lambda x: 2 * x, jit_compile=True)(x)

    with pytest.raises(fda.UserError, match="needs XLA"):
        network.trace(model_of(Compiled()), X.shape[1:])
