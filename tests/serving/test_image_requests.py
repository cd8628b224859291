"""What a SavedModel makes of deep, oversized and damaged files."""

import io
import struct

import keras
import numpy as np
import pytest
import tensorflow as tf
from PIL import Image

import fisher_da_tf as fda
from fisher_da_tf.core.views import Views
from fisher_da_tf.serving.loading import LoadedExport


def encode(values, kind):
    file = io.BytesIO()
    Image.fromarray(values).save(file, kind)
    return file.getvalue()


GREY = np.random.default_rng(0).integers(0, 256, (8, 8), "uint8")
DEEP = GREY.astype("uint16") * 3 + 51250
PNG = encode(GREY, "PNG")
BMP = encode(GREY, "BMP")


@pytest.fixture(scope="module")
def version(build, tmp_path_factory):
    views = Views(8, 8, window=[51250, 52015])
    layers = [views, keras.layers.Flatten(), keras.layers.Rescaling(1 / 255)]
    folder = tmp_path_factory.mktemp("deep")
    build(keras.Sequential(layers), (8, 8, 3)).save(folder / "model.keras")
    return fda.export_saved_model(keras.saving.load_model(folder / "model.keras"), folder / "out")


def test_a_stored_model_applies_its_window_to_every_form_of_a_deep_picture(version):
    classifier = fda.load(version)
    expected = classifier.predict([PNG]).probabilities
    forms = [encode(DEEP, "PNG"), encode(DEEP, "TIFF"), Image.fromarray(DEEP), DEEP]
    served = LoadedExport(version).run("serving_default", np.array(forms[:1], object))
    found = [served["probabilities"], classifier.predict(DEEP[None]).probabilities]
    found.append(classifier.predict(forms).probabilities)
    np.testing.assert_allclose(np.concatenate(found), np.tile(expected, (6, 1)), atol=1e-6)


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        (PNG[:16] + struct.pack(">II", 20_000, 20_000) + PNG[24:], "has more than the limit"),
        (BMP[:18] + struct.pack("<ii", 20_000, -20_000) + BMP[26:], "has more than the limit"),
        (PNG[:43] + bytes(8) + PNG[51:], "cannot be decoded"),
        (encode(GREY, "JPEG")[:-40], "cannot be decoded"),
        (encode(GREY, "TIFF"), "cannot be decoded"),
        (b"", "cannot be decoded"),
    ],
    ids=["vast PNG", "vast BMP", "damaged PNG", "cut JPEG", "TIFF", "empty"],
)
def test_a_request_fails_with_the_place_of_its_bad_file(version, content, complaint):
    loaded = LoadedExport(version)
    for batch, place in [([PNG, content, PNG], 1), ([PNG, PNG, content], 2), ([content] * 2, 0)]:
        with pytest.raises(tf.errors.InvalidArgumentError, match=f"Example {place} {complaint}"):
            loaded.run("serving_default", np.array(batch, object))
