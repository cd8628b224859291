"""Each family's stages against the stock network, on tiny presets."""

import json

import keras_hub
import numpy as np
import pytest

from fisher_da_tf.backbones import support
from fisher_da_tf.backbones.backbone import chain
from fisher_da_tf.backbones.loading import load_backbone
from fisher_da_tf.backbones.presets import PRESETS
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
    assert backbone.resizing == (False, "bilinear")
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


def test_a_preset_has_its_converters_size_and_may_name_its_outputs(tmp_path, randomize):
    network = models.HGNetV2Backbone(
        depths=[1, 1],
        embedding_size=4,
        hidden_sizes=[6, 8],
        stem_channels=[3, 4, 4],
        hidden_act="relu",
        use_learnable_affine_block=False,
        stackwise_stage_filters=[[4, 4, 6, 1, 1, 3], [6, 4, 8, 1, 1, 3]],
        apply_downsample=[False, True],
        use_lightweight_conv_block=[False, False],
    )
    randomize(network).save_to_preset(str(tmp_path))
    converters.HGNetV2ImageConverter(image_size=(32, 32), scale=0.01).save_to_preset(str(tmp_path))
    backbone = load_backbone(str(tmp_path))
    assert (backbone.input_shape, backbone.size) == ((32, 32, 3), 32)
    pixels = PIXELS[:, :32, :32]
    expected = np.mean(network(0.01 * pixels)["stage2"], axis=(1, 2))
    np.testing.assert_allclose(chain(backbone.stages, (32, 32, 3))(pixels), expected, atol=1e-5)


MEAN = [0.4, 0.5, 0.6]
DEVIATION = [0.2, 0.3, 0.5]
TIMM = {
    "pretrained_cfg": {"input_size": [3, 64, 64], "crop_pct": 0.8, "mean": MEAN, "std": DEVIATION}
}
PROCESSOR = {"size": {"shortest_edge": 80}, "crop_size": {"height": 64, "width": 64}}
PROCESSOR |= {"do_center_crop": True, "image_mean": MEAN, "image_std": DEVIATION}
TRANSFORMER = {"image_size": 64, "patch_size": 8, "mlp_ratio": 1, "qkv_bias": True}
TRANSFORMER |= {"hidden_dropout_prob": 0, "attention_probs_dropout_prob": 0, "drop_path_rate": 0}
DINOV2 = TRANSFORMER | {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2}
DINOV2 |= {"layerscale_value": 1, "use_swiglu_ffn": False}
SWIN = TRANSFORMER | {"embed_dim": 4, "depths": [2, 1], "num_heads": [2, 2], "window_size": 4}
# For each family that KerasHub converts: the converter's module, and a small model's config.
CONVERTED = {
    "dinov2": ("transformers.convert_dinov2", DINOV2),
    "dinov2_with_registers": ("transformers.convert_dinov2", DINOV2 | {"num_register_tokens": 2}),
    "swin": ("transformers.convert_swin_transformer", SWIN),
    "resnet": ("timm.convert_resnet", TIMM | {"architecture": "resnet18"}),
    "cspdarknet": ("timm.convert_cspnet", TIMM | {"architecture": "cspdarknet53"}),
    "dark": ("timm.convert_cspnet", TIMM | {"architecture": "darknet53"}),
    "densenet": ("timm.convert_densenet", TIMM | {"architecture": "densenet121"}),
    "efficientnet": ("timm.convert_efficientnet", TIMM | {"architecture": "efficientnet_b0"}),
    "mobilenetv3": ("timm.convert_mobilenet", TIMM | {"architecture": "mobilenetv3_small_050"}),
    "vgg": ("timm.convert_vgg", TIMM | {"architecture": "vgg11"}),
}


@pytest.fixture
def converted(tmp_path, monkeypatch, randomize):
    """Writes a family's configs. KerasHub's network gets made-up weights, and joins the list."""

    def write(family):
        module, config = CONVERTED[family]
        if module.startswith("transformers"):
            config = config | {"model_type": family}
            (tmp_path / "preprocessor_config.json").write_text(json.dumps(PROCESSOR))
        (tmp_path / "config.json").write_text(json.dumps(config))
        networks = []
        monkeypatch.setattr(
            f"keras_hub.src.utils.{module}.convert_weights",
            lambda network, *_: networks.append(randomize(network)),
        )
        return networks

    return write


@pytest.mark.parametrize("family", [*support.CONVERTED_TYPES, *support.TIMM_PREFIXES])
def test_each_listed_family_gives_its_vector_with_its_own_preprocessing(
    family, converted, tmp_path
):
    networks = converted(family)
    backbone = load_backbone(str(tmp_path))
    assert (backbone.input_shape, backbone.size) == ((64, 64, 3), 80)
    assert backbone.resizing.keeps_aspect
    pixels = PIXELS[:, :64, :64]
    standard = ((pixels / 255 - MEAN) / DEVIATION).astype("float32")
    if family.startswith("dinov2"):
        expected = networks[0]({"images": standard})[0, 0]
    else:
        outputs = np.asarray(networks[0](standard))
        expected = outputs.reshape(-1, outputs.shape[-1]).mean(axis=0)
    found = chain(backbone.stages, backbone.input_shape)(pixels)[0]
    np.testing.assert_allclose(found, expected, atol=1e-5)
    np.testing.assert_allclose(backbone.stages[0](pixels), standard, atol=1e-5)


def test_a_short_name_keeps_imagenets_crop(converted, tmp_path, monkeypatch):
    converted("resnet")
    monkeypatch.setitem(PRESETS, "tiny", str(tmp_path))
    backbone = load_backbone("tiny")
    assert (backbone.input_shape, backbone.size) == (SHAPE, 256)
