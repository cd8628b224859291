import keras
import keras_hub
import numpy as np
import pytest

from fisher_da_tf.backbones.encoder import Encoder
from fisher_da_tf.backbones.loading import load_backbone
from fisher_da_tf.errors import UserError

VECTORS = np.array([[1, 5, 7], [3, 9, 7]], "float32")


@pytest.mark.parametrize(
    ("name", "vectors", "message"),
    [
        ("no/such/preset", None, r"(?s)backbone no/such/preset.*--backbone=path/to/folder"),
        ("missing.keras", None, "missing.keras could not be loaded"),
        ("mlp", None, "The data are images"),
        ("resnet50", VECTORS, "Use --backbone=mlp"),
    ],
)
def test_a_wrong_name_says_what_was_wanted_and_what_to_do(name, vectors, message):
    with pytest.raises(UserError, match=message):
        load_backbone(name, source_vectors=vectors)


def test_a_preset_that_does_not_say_how_to_scale_pixels_is_refused(tmp_path):
    network = keras_hub.models.ResNetBackbone([64], [3], [64, 4], [1, 1], [1, 2], "basic_block")
    network.save_to_preset(str(tmp_path))
    with pytest.raises(UserError, match="how to scale pixels"):
        load_backbone(str(tmp_path))


def test_a_keras_file_is_pooled_and_must_fit_the_data(tmp_path):
    path = str(tmp_path / "own.keras")
    keras.Sequential([keras.Input((7, 7, 3)), keras.layers.Rescaling(2.0)]).save(path)
    pixels = np.random.default_rng(0).integers(0, 256, (2, 8, 8, 3))
    whole = Encoder(load_backbone(path), 0, "center", "float32").whole()
    np.testing.assert_allclose(whole(pixels), 2 * pixels[:, :7, :7].mean(axis=(1, 2)), rtol=1e-5)
    with pytest.raises(UserError, match="must take 3 numbers"):
        load_backbone(path, source_vectors=VECTORS)


def test_the_mlp_standardises_by_the_source_and_spares_a_constant_column():
    standardize = load_backbone("mlp", source_vectors=VECTORS).stages[0]
    np.testing.assert_allclose(standardize(np.array([[4.0, 5.0, 10.0]])), [[2, -1, 3]], rtol=1e-6)


def test_a_keras_file_can_train_however_it_was_saved_and_has_one_output(tmp_path):
    path, inputs = str(tmp_path / "own.keras"), keras.Input((3,))
    outputs = keras.layers.Dense(2, trainable=False)(inputs)
    keras.Model(inputs, outputs).save(path)
    assert len(load_backbone(path, source_vectors=VECTORS).stages[0].trainable_weights) == 2
    keras.Model(inputs, [outputs, outputs + 1]).save(path)
    with pytest.raises(UserError, match="one input and one output"):
        load_backbone(path, source_vectors=VECTORS)
