"""Each family's stages against the stock network, on tiny presets."""

import keras_hub
import numpy as np
import pytest

from fisher_da_tf.backbones.backbone import chain
from fisher_da_tf.backbones.loading import load_backbone
from fisher_da_tf.errors import UserError

SHAPE = (224, 224, 3)
PIXELS = np.random.default_rng(0).uniform(0, 255, (1, *SHAPE)).astype("float32")
models, converters = keras_hub.models, keras_hub.layers


@pytest.fixture
def save(tmp_path, randomize):
    def save(network, converter=None):
        randomize(network).save_to_preset(str(tmp_path))
        if converter:
            converter(scale=[0.01, 0.02, 0.03], offset=-1.0).save_to_preset(str(tmp_path))
        return str(tmp_path)

    return save


def scaled():
    return (PIXELS * [0.01, 0.02, 0.03] - 1).astype("float32")


def assert_gives(backbone, expected):
    assert (backbone.input_shape, backbone.size) == (SHAPE, 256)
    np.testing.assert_allclose(chain(backbone.stages, SHAPE)(PIXELS), expected, atol=1e-5)


def test_a_resnet_is_averaged_and_its_last_stage_is_its_last_stack(save):
    network = models.ResNetBackbone([64], [3], [64, 4, 6], [1] * 3, [1, 2, 2], "basic_block")
    backbone = load_backbone(save(network, converters.ResNetImageConverter))
    assert_gives(backbone, np.mean(network(scaled()), axis=(1, 2)))
    trained = {w.path for stage in backbone.stages[backbone.last_stage :] for w in stage.weights}
    assert trained == {w.path for w in network.weights if "stack2" in w.path}


def test_dinov2_gives_its_class_token_and_its_last_stage_has_the_blocks_asked_for(save):
    network = models.DINOV2Backbone(56, 3, 8, 2, 8, image_shape=SHAPE)
    folder = save(network)
    for asked, expected in (({}, 1), ({"last_blocks": 2}, 2), ({"last_blocks": 9}, 3)):
        backbone = load_backbone(folder, **asked)
        kinds = [type(stage).__name__ for stage in backbone.stages[backbone.last_stage :]]
        assert kinds == ["DINOV2Layer"] * expected + ["ClassToken", "LayerNormalization"]
    standard = (PIXELS / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    stock = models.Backbone.from_preset(folder)
    assert_gives(backbone, stock({"images": standard.astype("float32")})[:, 0])
    with pytest.raises(ValueError, match="Received: last_blocks=0"):
        load_backbone(folder, last_blocks=0)


@pytest.mark.parametrize("has_token", [True, False])
def test_a_vit_gives_its_class_token_or_else_the_mean_token(save, has_token):
    network = models.ViTBackbone(SHAPE, (56, 56), 1, 2, 8, 8, use_class_token=has_token)
    backbone = load_backbone(save(network, converters.ViTImageConverter))
    tokens = np.asarray(network(scaled()))
    assert_gives(backbone, tokens[:, 0] if has_token else tokens.mean(axis=1))
    assert backbone.last_stage is None


def test_any_other_image_model_is_pooled_whole(save):
    network = models.VGGBackbone([1], [2], SHAPE)
    backbone = load_backbone(save(network, converters.VGGImageConverter))
    assert_gives(backbone, np.mean(network(scaled()), axis=(1, 2), dtype="float64"))


def test_a_text_model_is_refused(save):
    with pytest.raises(UserError, match=r"(?s)does not take images alone.*SigLIP"):
        load_backbone(save(models.BertBackbone(4, 1, 1, 4, 4)))
