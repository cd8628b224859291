"""`fda.load`, and all that its `predict` takes."""

import collections
import io
import shutil

import keras
import numpy as np
import pyarrow as pa
import pytest
import tensorflow as tf
from PIL import Image

import fisher_da_tf as fda
from fisher_da_tf.serving import batching, checking


@pytest.fixture(scope="module")
def classifier(cnn_version):
    return fda.load(cnn_version.parent)


def test_images_in_any_form_get_the_same_answers(classifier, cnn, photos, tmp_path):
    encoded, pixels = photos
    for at, image in enumerate(pixels):
        Image.fromarray(image).save(tmp_path / f"{at}.tif", compression="tiff_lzw")
    files = sorted(tmp_path.iterdir())
    expected = np.concatenate([cnn(image[None].astype("float32")) for image in pixels])
    for examples in (
        *(encoded, pixels, files, tmp_path, map(str, files), map(Image.open, files)),
        [io.BytesIO(encoded[0]), pixels[1] / 255, files[2].read_bytes()],
    ):
        found = classifier.predict(examples)
        np.testing.assert_allclose(found.probabilities, expected, atol=1e-4)
    assert found.labels == [classifier.class_names[at] for at in expected.argmax(axis=1)]
    np.testing.assert_allclose(found.confidences, expected.max(axis=1), atol=1e-4)
    for one in (
        *(encoded[0], pixels[0], pixels[0][None], files[0], Image.open(files[0])),
        *(pixels[0].transpose(2, 0, 1), np.array(Image.open(files[0]).convert("RGBA"))),
        *(tf.constant(encoded[0]), tf.data.Dataset.from_tensors(pixels[0]).batch(2)),
    ):
        np.testing.assert_allclose(classifier.predict(one).probabilities, expected[:1], atol=1e-4)
    assert classifier.predict(tmp_path).ids == [*map(str, files)]
    assert classifier.predict([]).probabilities.shape == (0, 3)


def test_mistakes_name_the_example(classifier, photos):
    good = photos[0][0]
    for examples, message in (
        ([good, b"<html>"], "Example 1 cannot be read: not a JPEG"),
        ([good, good[:43] + bytes(8) + good[51:]], "Example 1 is damaged"),
        ([good, 7], "Example 1 is no image"),
        (Image.open(io.BytesIO(good[:-60])), "Example 0 cannot be read"),
        (["gone.jpg"], "gone.jpg is not a file"),
        ({"a": [1]}, "the model takes images"),
        (np.full((1, 4, 4, 3), -1.0), "without normalisation"),
    ):
        with pytest.raises(fda.UserError, match=message):
            classifier.predict(examples)
    with pytest.raises(fda.UserError, match="does not exist"):
        fda.load("nowhere")


def test_a_batch_holds_few_images_and_a_large_one_runs_alone(photos):
    assert [len(x) for _, x in batching.image_batches(photos[0] * 7)] == [16, 5]
    file = io.BytesIO()
    Image.new("1", (7100, 7100)).save(file, "PNG")
    images = [*photos[0], file.getvalue(), *photos[0]]
    assert [len(x) for _, x in batching.image_batches(images)] == [3, 1, 3]


def test_vectors_in_any_form_get_the_same_answers(build, tmp_path):
    model = build(keras.Sequential([keras.layers.Dense(4)]), (2,))
    classifier = fda.load(fda.export_saved_model(model, tmp_path, columns=["a", "b"]))
    rows, columns = [[1.0, 2.0], [3.0, -4.0]], {"note": ["x", None], "B": ["2", -4], "a": [1, 3]}
    records = [{"b": b, "a": a} for a, b in rows]
    named = collections.namedtuple("Row", "b a")
    for examples in (
        [named(**record) for record in records],
        rows,
        np.array(rows),
        iter(rows),
        columns,
        records,
        pa.Table.from_pylist(records),
    ):
        found = classifier.predict(examples).probabilities
        np.testing.assert_allclose(found, model(np.array(rows)), atol=1e-5)
    assert len(classifier.predict(rows[0])) == 1
    for examples, message in (
        ([[1, np.nan]], "missing values .* cannot fill them in"),
        (np.ma.masked_equal([[1, -999]], -999), "missing values"),
        ({"a": [1]}, "lacks the source's columns 'b'"),
        ([[1, 2, 3]], "has 3 columns"),
        (["photo.jpg"], "takes rows of numbers"),
    ):
        with pytest.raises(fda.UserError, match=message):
            classifier.predict(examples)


@pytest.mark.slow
def test_a_folder_may_be_named_like_a_pattern(cnn, photos, tmp_path):
    version = fda.export_saved_model(cnn, tmp_path / "ex[1]")
    moved = shutil.move(version.parent, tmp_path / "what?*")
    assert len(fda.load(moved).predict(photos[0])) == 3


def test_an_export_is_checked_without_tensor_float_32(build, tmp_path, monkeypatch):
    is_on, seen = tf.config.experimental.tensor_float_32_execution_enabled, []
    monkeypatch.setattr(checking, "check_outputs", lambda *_: seen.append(is_on()))
    fda.export_saved_model(build(keras.Sequential([keras.layers.Identity()]), (2,)), tmp_path)
    assert seen == [False, False] and is_on()


@pytest.mark.parametrize(("shape", "layer"), [((100, 1), "Identity"), ((128, 9), "Conv1D")])
def test_signals_are_not_exported_as_images(build, tmp_path, shape, layer):
    first = keras.layers.Conv1D(2, 3) if layer == "Conv1D" else keras.layers.Identity()
    with pytest.raises(fda.UserError, match=r"seem to be signals.*Reshape"):
        fda.export_saved_model(build(keras.Sequential([first]), shape), tmp_path)


def test_on_a_gpu_keras_does_not_pick_xla_for_a_model_that_resizes(cnn, tmp_path, monkeypatch):
    cnn.save(tmp_path / "model.keras")
    gpu = tf.config.PhysicalDevice("/physical_device:GPU:0", "GPU")
    monkeypatch.setattr(tf.config, "list_physical_devices", lambda *_: [gpu])
    assert keras.Sequential([keras.layers.Dense(1)]).jit_compile
    model = keras.saving.load_model(tmp_path / "model.keras")
    assert model.predict(np.zeros((1, 31, 40, 3)), verbose=0).shape == (1, 3)
