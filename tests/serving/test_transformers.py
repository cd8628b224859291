"""A tiny SigLIP and a tiny ViT in each export."""

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter

import fisher_da_tf as fda
from fisher_da_tf.backbones.encoder import Encoder
from fisher_da_tf.backbones.loading import load_backbone
from fisher_da_tf.serving.litert import export_litert
from tests.backbones import tiny_towers

PIXELS = np.random.default_rng(0).integers(0, 256, (3, 24, 24, 3), "uint8")


@pytest.mark.parametrize(("family", "views"), [("siglip", "ten_crop"), ("vit", "center")])
def test_both_exports_agree_with_the_model(build, serve, tmp_path, family, views):
    backbone = load_backbone(tiny_towers.write(tmp_path / "tower", family, depth=1))
    model = build(Encoder(backbone, 0, views, "float32").whole(), (None, None, 3))
    served = serve(fda.export_saved_model(model, tmp_path))("from_pixels", pixels=PIXELS)
    lite = Interpreter(str(export_litert(model, tmp_path))).get_signature_runner()(pixels=PIXELS)
    expected = model(PIXELS)
    assert np.ptp(expected, axis=0).max() > 1e-3
    for found in (served, lite):
        np.testing.assert_allclose(found["probabilities"], expected, atol=1e-5)
