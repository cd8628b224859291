import sys

import keras
import numpy as np
import pytest
import tensorflow as tf
from ai_edge_litert.interpreter import Interpreter

from fisher_da_tf.errors import UserError
from fisher_da_tf.serving.litert import export_litert


def interpreter(path):
    return Interpreter(str(path)).get_signature_runner("serving_default")


def test_pixels_match_in_the_interpreter(cnn, tmp_path):
    pixels = np.random.default_rng(0).integers(0, 256, (3, 24, 24, 3), "uint8")
    outputs = interpreter(export_litert(cnn, tmp_path))(pixels=pixels)
    expected = np.asarray(cnn(pixels.astype("float32")))
    np.testing.assert_allclose(outputs["probabilities"], expected, atol=1e-4)
    names = (tmp_path / "class_names.txt").read_text("utf-8").splitlines()
    assert [x.decode() for x in outputs["label"]] == [names[i] for i in expected.argmax(axis=1)]


def test_vectors_match_in_the_interpreter(build, tmp_path):
    model = build(keras.Sequential([keras.layers.Dense(4)]), (2,))
    vectors = np.random.default_rng(0).normal(size=(5, 2)).astype("float32")
    outputs = interpreter(export_litert(model, tmp_path, columns=["a", "b"]))(features=vectors)
    np.testing.assert_allclose(outputs["probabilities"], model(vectors), atol=1e-5)
    assert (tmp_path / "columns.txt").read_text() == "a\nb\n"


def test_an_operation_that_litert_lacks_is_named(build, tmp_path):
    model = build(keras.Sequential([keras.layers.Lambda(tf.math.bessel_i0e)]), (2,))
    with pytest.raises(UserError, match="it lacks BesselI0e"):
        export_litert(model, tmp_path)
    assert not list(tmp_path.iterdir())


def test_without_litert_the_message_says_how_to_get_it(cnn, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "ai_edge_litert.interpreter", None)
    with pytest.raises(UserError, match="pip install ai-edge-litert"):
        export_litert(cnn, tmp_path)
