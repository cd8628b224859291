"""A tiny SigLIP and a tiny ViT in each export."""

import numpy as np
import pytest

import fisher_da_tf as fda
from fisher_da_tf.backbones.encoder import Encoder
from fisher_da_tf.backbones.loading import load_backbone
from fisher_da_tf.serving.about import About
from fisher_da_tf.serving.litert import LiteRT
from fisher_da_tf.serving.onnx import Onnx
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
