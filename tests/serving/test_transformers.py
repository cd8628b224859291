"""Whole runs on a tiny SigLIP and a tiny ViT, from fine-tuning to each export."""

import keras
import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter

from fisher_da_tf.backbones.loading import load_backbone
from tests.backbones import tiny_towers


@pytest.mark.parametrize(
    ("family", "settings", "first_trained"),
    [
        ("siglip", {"finetune": "last_stage", "views": "ten_crop", "precision": "float32"}, 3),
        ("vit", {"finetune": "all", "precision": "mixed_bfloat16"}, 1),
    ],
)
def test_a_run_trains_its_stages_and_its_exports_agree_with_its_model(
    run, serve, tmp_path, family, settings, first_trained
):
    labels, folder = np.arange(12) % 2, tmp_path / "run"
    noise = np.random.default_rng(0).integers(0, 128, (2, 12, 24, 24, 3))
    source, target = (noise + 127 * labels[:, None, None, None]).astype("uint8")
    np.savez(tmp_path / "source.npz", x=source, y=labels)
    np.savez(tmp_path / "target.npz", x=target)
    backbone = tiny_towers.write(tmp_path / "tower", family)
    settings = settings | {name: tmp_path / f"{name}.npz" for name in ("source", "target")}
    run("train", workdir=folder, backbone=backbone, steps=4, batch_size=6, bottleneck=8, **settings)

    model = keras.saving.load_model(folder / "model.keras", compile=False, safe_mode=True)
    stages = zip(
        load_backbone(backbone).stages, model.backbone.layers[-1].body.layers[1:], strict=True
    )
    for index, (before, after) in enumerate(stages):
        pairs = zip(before.get_weights(), after.get_weights(), strict=True)
        # A key's bias shifts all of a softmax's inputs alike, so it has no gradient.
        moved = [
            (a != b).any()
            for (a, b), w in zip(pairs, after.weights, strict=True)
            if "key/bias" not in w.path
        ]
        assert moved == [index >= first_trained] * len(moved)

    expected = np.asarray(model(target))
    run("export", workdir=folder)
    run("export", workdir=folder, format="litert")
    lite = Interpreter(str(folder / "export" / "model.tflite")).get_signature_runner()
    for found in (
        serve(folder / "export" / "1")("from_pixels", pixels=target),
        lite(pixels=target),
    ):
        np.testing.assert_allclose(found["probabilities"], expected, atol=1e-4)
