"""SigLIP and ViT from the files of `transformers`. All reference vectors come from that library."""

import json

import keras
import numpy as np
import pytest
import tensorflow as tf
from safetensors.numpy import save_file

from fisher_da_tf.backbones.backbone import chain
from fisher_da_tf.backbones.encoder import Encoder
from fisher_da_tf.backbones.loading import WeightsUnavailableError, load_backbone
from fisher_da_tf.backbones.presets import SIDES
from fisher_da_tf.core.transformer import TransformerBlock
from fisher_da_tf.errors import UserError
from tests.backbones import tiny_towers

IMAGE = tiny_towers.image(tiny_towers.SIDE)
WHITE = [3, 5 / 3, 0.8]  # By the mean and deviation of `tiny_towers`.
TINY = {
    "siglip": [-1.276, -1.21645, -0.59797, -1.57288, 0.33895, -0.83218],
    "vit": [-0.49352, -2.80668, -0.03286, -0.01964, 0.09028, 3.40155],
}
# Every 96th number of the vector for `tiny_towers.image(224)`.
REAL = {
    "siglip_base": [0.1228, -0.4788, 0.317, 0.1161, 0.0204, -0.0137, -0.3393, 0.0567],
    "hf://google/vit-base-patch16-224": [
        0.9515,
        0.342,
        -0.9732,
        0.4836,
        -3.5261,
        -0.6611,
        1.2245,
        -0.7699,
    ],
}


def vector(backbone, image=IMAGE):
    return Encoder(backbone, 0, "center", "float32").whole()(image)[0]


@pytest.fixture(params=TINY)
def family(request):
    return request.param


@pytest.fixture
def folder(family, tmp_path):
    return tiny_towers.write(tmp_path, family)


@pytest.mark.slow
@pytest.mark.parametrize("name", REAL)
def test_the_real_networks_give_the_reference_vectors(name):
    try:
        backbone = load_backbone(name)
    except WeightsUnavailableError as error:
        pytest.skip(str(error))
    found = vector(backbone, tiny_towers.image(224))
    np.testing.assert_allclose(found[::96], REAL[name], atol=1e-3)


@pytest.mark.slow
def test_the_real_text_encoder_gives_the_reference_vector():
    try:
        found = load_backbone("siglip2_quick").text_encoder(
            ["A photo of a Café, à 3 €."], "float32"
        )
    except WeightsUnavailableError as error:
        pytest.skip(str(error))
    expected = [-0.00589, -0.00286, -0.01808, -0.02248, -0.02664, 0.00873, 0.00989, 0.02618]
    np.testing.assert_allclose(found[0, ::96], expected, atol=1e-4)


def test_a_smaller_side_keeps_the_nearest_positions_and_its_own_cache(tmp_path, monkeypatch):
    folder = tiny_towers.write(tmp_path, "siglip")
    whole = load_backbone(folder)
    monkeypatch.setitem(SIDES, folder, 16)
    small = load_backbone(folder)
    assert (small.size, small.input_shape) == (16, (16, 16, 3))
    assert small.fingerprint(1) != whole.fingerprint(1)
    # Two patches a side stand at the outer two of three.
    outer = np.r_[0:8, 16:24]
    pixels = IMAGE.astype("float32")
    tokens = chain(small.stages[:2], small.input_shape)(pixels[:, outer][:, :, outer])
    expected = chain(whole.stages[:2], whole.input_shape)(pixels).numpy()[:, [0, 2, 6, 8]]
    np.testing.assert_allclose(tokens, expected, atol=1e-4)


@pytest.mark.parametrize("finetune", ["all", "last_stage", "none"])
def test_every_cut_gives_the_reference_vector_and_keeps_images_apart(family, folder, finetune):
    backbone = load_backbone(folder)
    encoder = Encoder(backbone, backbone.frozen_count(finetune), "center", "float32").fresh()
    stored = encoder.encode_images(np.concatenate([255 - IMAGE, IMAGE]))
    assert (stored.shape[1:], stored.dtype) == encoder.stored_spec()
    views = backbone.views("center")(stored) if finetune == "all" else stored
    np.testing.assert_allclose(encoder.suffix()(views)[1], TINY[family], atol=3e-5)


def test_the_last_stage_has_the_blocks_asked_for_and_all_that_follows(family, folder):
    after = {"siglip": "AttentionPooling", "vit": "ClassToken"}[family]
    for asked, expected in ((1, 1), (2, 2), (9, 2)):
        backbone = load_backbone(folder, last_blocks=asked)
        kinds = [type(stage).__name__ for stage in backbone.stages[backbone.last_stage :]]
        assert kinds == ["TransformerBlock"] * expected + ["LayerNormalization", after]


def test_bfloat16_stays_close(family, folder):
    backbone = load_backbone(folder)
    found = Encoder(backbone, len(backbone.stages), "center", "mixed_bfloat16").encode_images(IMAGE)
    assert 1e-4 < np.abs(found - TINY[family]).max() < 0.1


@pytest.mark.parametrize(
    ("finetune", "precision", "first"), [("all", "mixed_bfloat16", 1), ("last_stage", "float32", 3)]
)
def test_a_step_of_fine_tuning_moves_those_stages_alone(folder, finetune, precision, first):
    backbone = load_backbone(folder)
    encoder = Encoder(backbone, backbone.frozen_count(finetune), "center", precision).fresh()
    suffix = encoder.suffix()
    views = np.random.default_rng(0).uniform(0, 9, (2, 1, *encoder.view_shape)).astype("float32")
    with tf.GradientTape() as tape:
        loss = tf.sin(suffix(views, training=True))
    weights = suffix.trainable_weights
    for weight, gradient in zip(weights, tape.gradient(loss, weights), strict=True):
        weight.assign_sub(gradient)
    for index, (old, new) in enumerate(zip(backbone.stages, encoder.backbone.stages, strict=True)):
        for before, after in zip(old.weights, new.weights, strict=True):
            # A key's bias shifts all inputs of a softmax alike, so it has no gradient.
            if not after.path.endswith("key/bias"):
                assert (np.abs(before - after).max() > 0) == (index >= first), after.path


@pytest.mark.parametrize("approximate", [True, False])
def test_float16_has_gradients_where_gelu_gets_thousands(approximate):
    def run(policy):
        block = TransformerBlock(4, 1, 5, approximate, 1e-6, dtype=policy)
        block.build((None, 3, 4))
        block.widen.bias.assign([1742, -1742, 300, 1, -1])
        block.narrow.kernel.assign(np.full((5, 4), 0.01))
        with tf.GradientTape() as tape:
            outputs = block(np.ones((1, 3, 4), "float32"))
        return outputs, tape.gradient(outputs, block.widen.bias)

    for half, full in zip(run("mixed_float16"), run("float32"), strict=True):
        np.testing.assert_allclose(half, full, rtol=0.02, atol=1e-4)


def test_the_stages_of_a_saved_network_make_the_same_network(family, folder, tmp_path):
    backbone = load_backbone(folder)
    Encoder(backbone, 0, "center", "float32").whole().save(tmp_path / "whole.keras")
    body = keras.saving.load_model(tmp_path / "whole.keras", safe_mode=True).layers[-1].body
    assert [*map(type, body.layers[1:])] == [*map(type, backbone.stages)]
    rebuilt = chain(body.layers[1:], backbone.input_shape)
    np.testing.assert_allclose(rebuilt(IMAGE)[0], TINY[family], atol=3e-5)


def test_a_tower_alone_loads_from_shards_in_bfloat16(family, tmp_path):
    tiny_towers.write(tmp_path, family)
    (tmp_path / "model.safetensors").unlink()
    if alone := json.loads((tmp_path / "config.json").read_text()).get("vision_config"):
        (tmp_path / "config.json").write_text(
            json.dumps(alone | {"model_type": "siglip_vision_model"})
        )
    weights = {k.split(".", 1)[1]: x for k, x in tiny_towers.tensors(family).items()}
    shards = {name: f"{index % 2}.safetensors" for index, name in enumerate(weights)}
    for shard in {*shards.values()}:
        own = {name: x.astype("bfloat16") for name, x in weights.items() if shards[name] == shard}
        save_file(own, tmp_path / shard)
    shards["text_model.head.weight"] = "absent.safetensors"
    (tmp_path / "model.safetensors.index.json").write_text(json.dumps({"weight_map": shards}))
    np.testing.assert_allclose(vector(load_backbone(str(tmp_path))), TINY[family], atol=0.05)


def test_a_vit_may_have_no_bias_in_its_attention(tmp_path):
    weights = tiny_towers.tensors("vit")
    biases = {k: 0 * x for k, x in weights.items() if "attention.attention" in k and x.ndim == 1}
    zeroed = tiny_towers.write(tmp_path / "zeroed", "vit", weights | biases)
    rest = {name: x for name, x in weights.items() if name not in biases}
    lacking = tiny_towers.write(tmp_path / "lacking", "vit", rest, {"qkv_bias": False})
    np.testing.assert_array_equal(vector(load_backbone(lacking)), vector(load_backbone(zeroed)))


@pytest.mark.parametrize(
    ("preprocessing", "size", "white"),
    [
        ({}, 24, WHITE),
        ({"size": {"height": 48, "width": 48}, "image_mean": None, "image_std": 0.25}, 24, [2] * 3),
        ({"do_center_crop": True, "size": {"shortest_edge": 30}, "crop_size": 24}, 30, WHITE),
        ({"do_normalize": False, "rescale_factor": 2}, 24, [510] * 3),
        ({"do_normalize": False, "do_rescale": False}, 24, [255] * 3),
    ],
)
def test_the_preprocessing_is_the_models_own(tmp_path, preprocessing, size, white):
    backbone = load_backbone(tiny_towers.write(tmp_path, "vit", preprocessing=preprocessing))
    assert (backbone.input_shape, backbone.size) == ((24, 24, 3), size)
    scaled = backbone.stages[0](np.full((1, 1, 1, 3), 255.0))
    np.testing.assert_allclose(scaled[0, 0, 0], white, rtol=1e-5)


def test_the_preprocessing_may_be_inside_the_processors_config(tmp_path):
    folder = tiny_towers.write(tmp_path, "siglip")
    own = tmp_path / "preprocessor_config.json"
    (tmp_path / "processor_config.json").write_text(f'{{"image_processor": {own.read_text()}}}')
    own.unlink()
    np.testing.assert_allclose(vector(load_backbone(folder)), TINY["siglip"], atol=3e-5)


def test_the_fingerprint_follows_a_config_that_changes_no_weight(tmp_path):
    def fingerprint(**config):
        return load_backbone(tiny_towers.write(tmp_path, "vit", config=config)).fingerprint(3)

    assert fingerprint() == fingerprint() != fingerprint(num_attention_heads=3)


def test_ten_views_of_a_whole_image_are_itself_its_enlarged_corners_and_their_mirrors(tmp_path):
    y, x = np.mgrid[:24, :24]
    places = np.stack([y, x, 0 * x], axis=-1)[None].astype("uint8")
    views = load_backbone(tiny_towers.write(tmp_path, "siglip")).views("ten_crop")(places)[0]
    np.testing.assert_array_equal(views[0], places[0])
    np.testing.assert_array_equal(views[5:], views[:5, :, ::-1])
    spans = np.stack([np.min(views[1:5], (1, 2)), np.max(views[1:5], (1, 2))], axis=-1)[:, :2]
    near, far = (0, 20.4), (2.6, 23)
    np.testing.assert_allclose(spans, [(a, b) for a in (near, far) for b in (near, far)], atol=0.1)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        ({"config": {"num_hidden_layers": 3}}, "Its weights lack vit.encoder.layer.2."),
        ({"config": {"hidden_act": "silu"}}, "Its activation is silu"),
        ({"config": {"image_size": 32}}, "Could not load the backbone"),
        ({"preprocessing": {"image_std": [1, 0, 1]}}, "how to scale pixels: It needs a mean"),
        ("preprocessor_config.json", "Put its preprocessor_config.json in one folder"),
        ("model.safetensors", "It has no model.safetensors"),
    ],
)
def test_a_folder_that_does_not_add_up_is_explained(tmp_path, damage, message):
    folder = tiny_towers.write(tmp_path, "vit", **({} if isinstance(damage, str) else damage))
    if isinstance(damage, str):
        (tmp_path / damage).unlink()
    with pytest.raises(UserError, match=message):
        load_backbone(folder)
