"""Small models, photographs, and a TF1 loader that owes nothing to the package's own."""

import dataclasses
import io

import numpy as np
import pytest
from PIL import Image

import fisher_da_tf as fda
from fisher_da_tf.backbones.encoder import Encoder
from fisher_da_tf.backbones.scratch import small_cnn
from tests.serving.stand_ins import Session


@pytest.fixture(scope="session")
def serve():
    return Session


@pytest.fixture(scope="session")
def build():
    """Builds a model in which no mean, variance or bias has its neutral value."""

    def build(backbone, shape, model_class=fda.FisherDA, **options):
        names = ["mug", "café table", "bike"]
        model = model_class(backbone, 3, class_names=names, bottleneck=8, **options)
        model.build((None, *shape))
        rng = np.random.default_rng(0)
        for weight in model.backbone.weights:
            if weight.name in ("beta", "gamma", "moving_mean", "moving_variance"):
                weight.assign(weight + rng.uniform(0, 0.3, weight.shape).astype("float32"))
        for weight in model.head.weights:
            weight.assign(rng.normal(0, 0.3, weight.shape))
        return model

    return build


@pytest.fixture(scope="session")
def photos():
    """Three files of different sizes and formats, and their pixels as Pillow decodes them."""
    rng, encoded = np.random.default_rng(1), []
    for size, kind in (((40, 30), "PNG"), ((33, 57), "JPEG"), ((24, 24), "BMP")):
        colours = Image.fromarray(rng.integers(0, 256, (3, 3, 3), "uint8"))
        colours.resize(size).save(file := io.BytesIO(), kind)
        encoded.append(file.getvalue())
    return encoded, [np.asarray(Image.open(io.BytesIO(file))) for file in encoded]


@pytest.fixture(scope="session")
def cnn(build):
    stages = dataclasses.replace(small_cnn(), reduces_jpegs=True)
    backbone = Encoder(stages, 0, "mirror", "float32").whole()
    return build(backbone, (None, None, 3), center_domains=True, feature_length=2.0)


@pytest.fixture(scope="session")
def cnn_version(cnn, tmp_path_factory):
    return fda.export_saved_model(cnn, tmp_path_factory.mktemp("export"))


@pytest.fixture(scope="session")
def cnn_session(cnn_version):
    return Session(cnn_version)
