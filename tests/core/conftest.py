"""A tiny problem and tiny models for it."""

import keras
import numpy as np
import pytest

import fisher_da_tf as fda


@pytest.fixture
def domains():
    """Twelve source vectors of three classes, their labels, and twelve shifted vectors."""
    rng = np.random.default_rng(0)
    y = np.arange(12) % 3
    source, target = (2 * np.eye(3, 5)[y] + rng.normal(size=(2, 12, 5))).astype("float32")
    return source, y, 1.5 * target + 0.5


@pytest.fixture
def pair(domains):
    """The whole problem as one batch."""
    source, y, target = domains
    return {"source": source, "target": target}, y


@pytest.fixture
def make_model():
    """Makes a model whose weights are the same each time, and large enough for all to matter."""

    def make(cls=fda.FisherDA, layers=None, build=True, **options):
        keras.utils.set_random_seed(0)
        backbone = keras.Sequential(layers or [keras.layers.Dense(6, "tanh", dtype="float32")])
        backbone.dtype_policy = "float32"
        model = cls(backbone, 3, **{"transfer": "coral", "bottleneck": 4, **options})
        if build:
            model.build((None, 5))
            rng = np.random.default_rng(1)
            for weight in model.trainable_weights:
                weight.assign(rng.normal(0, 0.5, weight.shape))
        return model

    return make


@pytest.fixture
def assert_same_weights():
    def check(model, other, tolerance=1e-5):
        for weight, twin in zip(model.weights, other.weights, strict=True):
            np.testing.assert_allclose(
                weight.numpy(), twin.numpy(), tolerance, tolerance, err_msg=weight.path
            )

    return check
