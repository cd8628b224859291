import keras
import keras_hub
import numpy as np
import pytest
from sklearn.datasets import load_sample_image

from fisher_da_tf.backbones.cutting import Cut
from fisher_da_tf.backbones.loading import load_backbone
from fisher_da_tf.core.views import resize
from fisher_da_tf.errors import UserError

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
    cut = Cut(backbone, backbone.frozen_count(finetune), "mirror", "float32")
    stored = cut.encode_images(photos(backbone.size))
    assert (stored.shape[1:], stored.dtype) == cut.stored_spec()
    views = backbone.views("mirror")(stored) if finetune == "all" else stored
    suffix, whole = cut.suffix("frozen"), cut.whole()
    np.testing.assert_allclose(suffix(views), expected, rtol=1e-3, atol=1e-4)
    np.testing.assert_allclose(whole(PHOTOS), expected, rtol=1e-3, atol=1e-4)
    share = len(suffix.trainable_weights) / len(whole.trainable_weights)
    assert {0: "none", 1: "all"}.get(share, "last_stage") == finetune


def test_the_whole_network_keeps_its_trained_weights_in_a_file(preset, tmp_path):
    cut = Cut(preset[0], 0, "center", "float32")
    whole = cut.whole()
    before = whole.get_weights()
    for weight in cut.suffix("frozen").trainable_weights:
        weight.assign(1.1 * weight)
    expected = whole(PHOTOS)
    whole.save(tmp_path / "whole.keras")
    whole.set_weights(before)
    loaded = keras.saving.load_model(tmp_path / "whole.keras")
    np.testing.assert_allclose(loaded(PHOTOS), expected, atol=1e-5)


def test_the_fingerprint_follows_what_is_stored(preset):
    def fingerprint(count=2, views="center", precision="float32"):
        return Cut(preset[0], count, views, precision).fingerprint

    first = fingerprint()
    others = [fingerprint(3), fingerprint(views="mirror"), fingerprint(precision="mixed_bfloat16")]
    weight = preset[0].stages[1].weights[0]
    value = weight.numpy()
    weight.assign(value + 1)
    others.append(fingerprint())
    weight.assign(value)
    assert fingerprint() == first not in others


def test_the_real_resnet18_survives_cutting_and_folding():
    try:
        backbone = load_backbone("resnet18")
    except UserError as error:
        pytest.skip(str(error))
    cut = Cut(backbone, backbone.frozen_count("last_stage"), "center", "float32")
    stored = cut.encode_images(photos(backbone.size))
    assert stored.shape == (2, 1, 14, 14, 256)
    center = photos(256)[:, 16:240, 16:240]
    np.testing.assert_allclose(
        backbone.stages[0](center), (center / 255 - MEAN) / DEVIATION, 0, 1e-5
    )
    np.testing.assert_allclose(cut.suffix("frozen")(stored), cut.whole()(PHOTOS), atol=1e-4)
