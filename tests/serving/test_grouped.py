"""Exports must run with XLA turned off, as TensorFlow Serving has it."""

import subprocess
import sys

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
BIASED_RELU = {"bias_initializer": "random_normal", "activation": "relu"}


# It throws the switch that Serving does, and then runs each SavedModel.
WITHOUT_XLA = """
import ctypes, pathlib, sys
import tensorflow as tf
library = ctypes.CDLL(pathlib.Path(tf.__file__).with_name("libtensorflow_cc.so.2"))
library._ZN10tensorflow21DisableXlaCompilationEv()
for folder in sys.argv[1:]:
    try:
        loaded = tf.saved_model.load(folder)
        serve = loaded.signatures["serving_default"]
        (name,) = serve.structured_input_signature[1]
        serve(**{name: tf.ones((3, 144))})
        print("runs")
    except tf.errors.OpError as error:
        print("needs XLA" if "XLA compilation disabled" in error.message else error)
"""


class OwnConv2D(layers.Conv2D):
    pass


def model_of(*stages, shape=(6, 6, 4)):
    keras.utils.set_random_seed(0)
    model = fda.FisherDA(keras.Sequential([layers.Reshape(shape), *stages]), 2, bottleneck=4)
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
    signature = [keras.InputSpec("float32", (None, 144))]
    keras.Model.export(model, tmp_path / "stock", input_signature=signature, verbose=False)
    folders = [version, tmp_path / "keras", tmp_path / "stock"]
    printed = subprocess.check_output([sys.executable, "-c", WITHOUT_XLA, *folders], text=True)
    assert printed.splitlines() == ["runs", "runs", "needs XLA"]
    for path in (version, Onnx.export(model, tmp_path / "onnx", About.of(model))):
        np.testing.assert_allclose(fda.load(path).predict(X).probabilities, expected, atol=1e-4)
    loaded = tf.saved_model.load(tmp_path / "keras")
    np.testing.assert_allclose(loaded.serve(X), expected, atol=1e-4)


@pytest.mark.parametrize(
    ("make", "shape"),
    [
        (lambda: layers.Conv1D(8, 3, groups=4, padding="causal", dilation_rate=2), (36, 4)),
        (lambda: layers.Conv1D(8, 3, 2, "same", groups=2, **BIASED_RELU), (36, 4)),
        (lambda: layers.Conv2D(4, 3, (2, 1), groups=4), (6, 6, 4)),
        (lambda: OwnConv2D(8, 3, groups=4), (6, 6, 4)),
        (lambda: layers.Conv3D(8, 2, groups=2), (3, 3, 4, 4)),
    ],
    ids=["causal", "1D", "uneven strides", "a subclass", "3D"],
)
def test_each_kind_of_grouped_convolution_is_traced_without_xla(make, shape):
    model = model_of(make(), shape=shape)
    features = network.trace(model, X.shape[1:])(X)[0]
    np.testing.assert_allclose(features, model.embed(X), atol=1e-4)


def test_a_subclass_is_refused_sooner_than_lose_its_own_convolution():
    class Negated(layers.Conv2D):
        def convolution_op(self, inputs, kernel):
            return super().convolution_op(inputs, -kernel)

    with pytest.raises(fda.UserError, match="with groups"):
        network.trace(model_of(Negated(8, 3, groups=2)), X.shape[1:])


def test_a_layer_that_insists_on_xla_is_refused():
    class Compiled(layers.Identity):
        def call(self, x):
            return tf.function(lambda x: 2 * x, jit_compile=True)(x)

    with pytest.raises(fda.UserError, match="needs XLA"):
        network.trace(model_of(Compiled()), X.shape[1:])
