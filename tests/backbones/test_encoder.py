import re

import keras
import keras_hub
import numpy as np
import pytest
from sklearn.datasets import load_sample_image

from fisher_da_tf.backbones.encoder import Encoder
from fisher_da_tf.backbones.loading import WeightsUnavailableError, load_backbone
from fisher_da_tf.core.views import resize

MEAN, DEVIATION = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])
PHOTOS = np.stack([load_sample_image(name) for name in ("china.jpg", "flower.jpg")])


def photos(size):
    return resize(PHOTOS, size, size).numpy().astype("uint8")


@pytest.fixture(scope="module", params=["resnet", "dinov2"])
def preset(request, tmp_path_factory, randomize):
    """A tiny preset as we load it, and what KerasHub alone makes of views."""
    folder = str(tmp_path_factory.mktemp(request.param))
    if request.param == "resnet":
        network = keras_hub.models.ResNetBackbone([64], [3], [64, 4], [1, 1], [1, 2], "basic_block")
        keras_hub.layers.ResNetImageConverter(scale=1 / 100, offset=-1.0).save_to_preset(folder)

        def stock(views):
            return np.mean(network(views / 100 - 1), axis=(1, 2))
    else:
        shapes = dict.fromkeys(("image_shape", "position_embedding_shape"), (224, 224, 3))
        network = keras_hub.models.DINOV2Backbone(56, 2, 8, 2, 8, **shapes)

        def stock(views):
            return network({"images": (views / 255 - MEAN) / DEVIATION})[:, 0]

    randomize(network).save_to_preset(folder)
    backbone = load_backbone(folder)
    center = photos(backbone.size)[:, 16:240, 16:240].astype("float32")
    return backbone, (stock(center) + stock(center[:, :, ::-1])) / 2


@pytest.mark.parametrize("finetune", ["all", "last_stage", "none"])
def test_prefix_and_suffix_equal_the_whole_and_the_stock_network(preset, finetune):
    backbone, expected = preset
    encoder = Encoder(backbone, backbone.frozen_count(finetune), "mirror", "float32")
    stored = encoder.encode_images(photos(backbone.size))
    assert (stored.shape[1:], stored.dtype) == encoder.stored_spec()
    views = backbone.views("mirror")(stored) if finetune == "all" else stored
    suffix, whole = encoder.suffix(), encoder.whole()
    np.testing.assert_allclose(suffix(views), expected, rtol=1e-3, atol=1e-4)
    np.testing.assert_allclose(whole(PHOTOS), expected, rtol=1e-3, atol=1e-4)
    names = [{weight.path for weight in model.trainable_weights} for model in (suffix, whole)]
    # Both tiny networks have two blocks.
    last = {name for name in names[1] if re.search(r"^stack1_|/layers_1/|_layernorm/", name)}
    assert names[0] == {"all": names[1], "last_stage": last, "none": set()}[finetune]
    assert set() < last < names[1]


def test_a_fresh_encoder_computes_the_same_and_trains_without_changing_its_origin(preset):
    backbone, expected = preset
    origin = Encoder(backbone, backbone.frozen_count("last_stage"), "mirror", "float32")
    fresh = origin.fresh()
    np.testing.assert_allclose(fresh.whole()(PHOTOS), expected, rtol=1e-3, atol=1e-4)
    for weight in fresh.suffix().weights:
        weight.assign(2 * weight)
    assert not np.allclose(fresh.whole()(PHOTOS), expected, rtol=1e-2)
    np.testing.assert_allclose(origin.whole()(PHOTOS), expected, rtol=1e-3, atol=1e-4)


def test_the_whole_network_keeps_its_trained_weights_in_a_file(preset, tmp_path):
    encoder = Encoder(preset[0], 0, "center", "float32").fresh()
    whole = encoder.whole()
    for weight in encoder.suffix().trainable_weights:
        weight.assign(1.1 * weight)
    expected = whole(PHOTOS)
    whole.save(tmp_path / "whole.keras")
    loaded = keras.saving.load_model(tmp_path / "whole.keras")
    np.testing.assert_allclose(loaded(PHOTOS), expected, atol=1e-5)


def test_the_fingerprint_follows_what_is_stored(preset):
    def fingerprint(count=2, views="center", precision="float32"):
        return Encoder(preset[0], count, views, precision).fingerprint

    first = fingerprint()
    others = [fingerprint(3), fingerprint(views="mirror"), fingerprint(precision="mixed_bfloat16")]
    weight = preset[0].stages[1].weights[0]
    value = weight.numpy()
    weight.assign(value + 1)
    others.append(fingerprint())
    weight.assign(value)
    assert fingerprint() == first not in others


@pytest.mark.slow
def test_the_real_resnet18_survives_cutting_and_folding():
    try:
        backbone = load_backbone("resnet18")
    except WeightsUnavailableError as error:
        pytest.skip(str(error))
    encoder = Encoder(backbone, backbone.frozen_count("last_stage"), "center", "float32")
    stored = encoder.encode_images(photos(backbone.size))
    assert stored.shape == (2, 1, 14, 14, 256)
    center = photos(256)[:, 16:240, 16:240]
    np.testing.assert_allclose(
        backbone.stages[0](center), (center / 255 - MEAN) / DEVIATION, 0, 1e-5
    )
    np.testing.assert_allclose(encoder.suffix()(stored), encoder.whole()(PHOTOS), atol=1e-4)
