"""A tiny SigLIP and a tiny ViT in each export."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from PIL import Image

import fisher_da_tf as fda
from examples import pictures
from fisher_da_tf.backbones.encoder import Encoder
from fisher_da_tf.backbones.loading import load_backbone
from fisher_da_tf.data.cache import content_keys
from fisher_da_tf.data.domain import Domain
from fisher_da_tf.serving.about import About
from fisher_da_tf.serving.litert import LiteRT
from fisher_da_tf.serving.onnx import Onnx
from fisher_da_tf.training.store import encode
from tests.backbones import tiny_towers

pytestmark = pytest.mark.slow

PIXELS = np.random.default_rng(0).integers(0, 256, (3, 24, 24, 3), "uint8")


@pytest.mark.parametrize(("family", "views"), [("siglip", "ten_crop"), ("vit", "center")])
def test_all_exports_agree_with_the_model(build, serve, tmp_path, family, views):
    backbone = load_backbone(tiny_towers.write(tmp_path / "tower", family, depth=1))
    model = build(Encoder(backbone, 0, views, "float32").whole(), (None, None, 3))
    served = serve(fda.export_saved_model(model, tmp_path))("from_pixels", pixels=PIXELS)
    files = [kind.export(model, tmp_path, About.of(model)) for kind in (LiteRT, Onnx)]
    expected = model(PIXELS)
    assert np.ptp(expected, axis=0).max() > 1e-3
    np.testing.assert_allclose(served["probabilities"], expected, atol=1e-5)
    for file in files:
        found = fda.load(file).predict(PIXELS).probabilities
        np.testing.assert_allclose(found, expected, atol=1e-5)


def test_a_models_own_resizing_reaches_training_and_every_export(build, serve, tmp_path):
    own = {"size": {"shortest_edge": 24}, "resample": 3}
    backbone = load_backbone(tiny_towers.write(tmp_path / "tower", "vit", None, (), own, depth=1))
    photo = Image.fromarray(tiny_towers.image(96)[0, :48])
    photo.save(tmp_path / "wide.png")
    square = np.asarray(photo.crop((24, 0, 72, 48)).resize((24, 24), Image.Resampling.BICUBIC))

    encoder = Encoder(backbone, 0, "center", "float32")
    domain = Domain("photos", ["wide"], [tmp_path / "wide.png"])
    stored = encode(domain, content_keys(domain), encoder, tf.distribute.get_strategy(), tmp_path)
    assert np.abs(stored[0].astype(int) - square).mean() < 0.5

    model = build(encoder.whole(), (None, None, 3))
    model.save(tmp_path / "model.keras")
    wide = np.asarray(photo)[None]
    file = LiteRT.export(model, tmp_path, About.of(model))
    found = [
        keras.saving.load_model(tmp_path / "model.keras")(wide),
        serve(fda.export_saved_model(model, tmp_path))("from_pixels", pixels=wide)["probabilities"],
        fda.load(file).predict(wide).probabilities,
    ]
    np.testing.assert_allclose(found, [model(np.array(stored))] * 3, atol=1e-5)
    for_a_client = pictures.pixels(tmp_path / "wide.png", 24, 24, tmp_path)
    assert np.abs(for_a_client.astype(int) - square).mean() < 2
