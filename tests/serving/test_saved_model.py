import subprocess
import sys

import keras
import numpy as np
import pytest
import tensorflow as tf
from keras import layers
from PIL import Image
from tensorflow_serving.apis import prediction_log_pb2

import fisher_da_tf as fda
from fisher_da_tf.backbones.encoder import Encoder
from fisher_da_tf.backbones.loading import load_backbone
from fisher_da_tf.backbones.scratch import mlp
from fisher_da_tf.serving.about import About
from fisher_da_tf.serving.litert import LiteRT

VECTORS = np.random.default_rng(0).normal(3, 2, (7, 5)).astype("float32")


def assert_classifies(outputs, model, probabilities):
    np.testing.assert_allclose(outputs["probabilities"], probabilities, atol=2e-4)
    classes = np.argmax(probabilities, axis=1)
    assert outputs["class_id"].dtype == np.int64
    assert outputs["class_id"].tolist() == classes.tolist()
    assert [x.decode() for x in outputs["label"]] == [model.class_names[i] for i in classes]


def assert_matches_on_images(session, model, photos):
    encoded, pixels = photos
    features = np.concatenate([model.embed(image[None].astype("float32")) for image in pixels])
    probabilities = np.asarray(model.classify(features))
    assert np.ptp(probabilities, axis=0).max() > 2e-3, "The images must make a difference."
    assert_classifies(session(image_bytes=encoded), model, probabilities)
    assert_classifies(session("from_pixels", pixels=pixels[1][None]), model, probabilities[1:2])
    found = session("embed", image_bytes=encoded)["features"]
    np.testing.assert_allclose(found, features, atol=1e-3)


def nodes(session):
    graph = session.graph.graph_def
    return [*graph.node, *(node for f in graph.library.function for node in f.node_def)]


def dense():
    return keras.Sequential([layers.Dense(4)])


def test_small_cnn_matches_through_every_signature(cnn_session, cnn, photos):
    assert_matches_on_images(cnn_session, cnn, photos)


@pytest.mark.slow
@pytest.mark.parametrize("family", ["resnet", "dinov2"])
def test_hub_backbones_match_through_every_signature(family, build, serve, photos, tmp_path):
    import keras_hub

    keras.utils.set_random_seed(0)
    preset, shape = str(tmp_path / "preset"), (224, 224, 3)
    if family == "resnet":
        network = keras_hub.models.ResNetBackbone(
            [64], [7], [64, 8], [1, 1], [1, 2], "basic_block", image_shape=shape
        )
        keras_hub.layers.ResNetImageConverter(scale=1 / 255).save_to_preset(preset)
    else:
        network = keras_hub.models.DINOV2Backbone(56, 1, 16, 2, 32, image_shape=shape)
    network.save_to_preset(preset)
    backbone = Encoder(load_backbone(preset, "cubic"), 0, "center", "float32").whole()
    build(backbone, (None, None, 3), feature_length=4.0).save(tmp_path / "model.keras")
    model = keras.saving.load_model(tmp_path / "model.keras")
    assert_matches_on_images(serve(fda.export_saved_model(model, tmp_path / "e")), model, photos)
    assert LiteRT.export(model, tmp_path, About.of(model)).is_file()  # It checks itself.


def test_vectors_match_and_have_no_pixels(build, serve, tmp_path):
    backbone = Encoder(mlp(VECTORS), 0, "center", "float32").whole()
    model = build(backbone, (5,), prediction="nearest_center", center_domains=True)
    session = serve(fda.export_saved_model(model, tmp_path))
    assert "from_pixels" not in session.graph.signature_def
    assert_classifies(session(features=VECTORS), model, model(VECTORS))
    found = session("embed", features=VECTORS)["features"]
    np.testing.assert_allclose(found, model.embed(VECTORS), atol=1e-4)


def test_a_grey_backbone_gets_luma_at_its_own_size(build, serve, tmp_path):
    backbone = keras.Sequential([layers.Rescaling(1 / 255), layers.Flatten(), layers.Dense(4)])
    model = build(backbone, (6, 4))
    session = serve(fda.export_saved_model(model, tmp_path))
    image = Image.new("RGB", (20, 9), (200, 40, 90))
    grey = np.asarray(image.convert("L").resize((4, 6)), "float32")
    found = session("from_pixels", pixels=np.asarray(image)[None])
    assert_classifies(found, model, model(grey[None]))


def test_only_the_weights_in_use_are_stored_and_only_once(cnn_version):
    # Each convolution has a bias in place of its normalisation's four vectors.
    convolutions = [[5, 5, 3, 16], [16], [3, 3, 16, 32], [32], [3, 3, 32, 64], [64]]
    target_mean, head = [576], [[576, 8], [8], [8, 3], [3]]
    stored = tf.train.list_variables(str(cnn_version / "variables" / "variables"))
    assert sorted(x for _, x in stored if x) == sorted([*convolutions, target_mean, *head])


def test_a_subclass_in_mixed_precision_on_replicas_exports_in_float32(serve, tmp_path):
    class Sharper(fda.FisherDA):
        def classify(self, features):
            return super().classify(500 * features)

    with tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"]).scope():
        keras.config.set_dtype_policy("mixed_bfloat16")
        try:
            backbone = keras.Sequential([layers.Dense(4), layers.Dropout(0.5)])
            model = Sharper(backbone, 2)
            model.build((None, 5))
        finally:
            keras.config.set_dtype_policy("float32")
    before = np.asarray(model.embed(VECTORS))
    session = serve(fda.export_saved_model(model, tmp_path))

    kernel, bias = backbone.get_weights()
    features = np.asarray(model.head(VECTORS @ kernel + bias))
    found = session("embed", features=VECTORS)["features"]
    np.testing.assert_allclose(found, features, atol=1e-6)
    assert_classifies(session(features=VECTORS), model, model.classify(features))
    assert not any("DT_BFLOAT16" in str(node) or "Random" in node.op for node in nodes(session))
    assert model.backbone is backbone
    assert backbone.layers[0].compute_dtype == "bfloat16"
    np.testing.assert_array_equal(model.embed(VECTORS), before)


def test_class_names_and_warmup_records(cnn_version, cnn_session):
    names = (cnn_version / "assets" / "class_names.txt").read_text("utf-8")
    assert names == "mug\ncafé table\nbike\n"
    warmed = set()
    warmup = cnn_version / "assets.extra" / "tf_serving_warmup_requests"
    for record in tf.data.TFRecordDataset(str(warmup)).as_numpy_iterator():
        request = prediction_log_pb2.PredictionLog.FromString(record).predict_log.request
        inputs = {name: tf.make_ndarray(value) for name, value in request.inputs.items()}
        # Serving's batching splits every output along its first axis.
        assert {
            len(x) for x in cnn_session(request.model_spec.signature_name, **inputs).values()
        } == {2}
        warmed.add(request.model_spec.signature_name)
    assert warmed == {"serving_default", "from_pixels", "embed"}


@pytest.mark.slow
def test_it_runs_with_tensorflow_alone(cnn_version, cnn_session, photos):
    script = """
import sys
sys.modules.update(dict.fromkeys(["fisher_da_tf", "keras_hub", "tensorflow_serving"]))
import tensorflow as tf
export = tf.saved_model.load(sys.argv[1])
outputs = export.signatures["serving_default"](image_bytes=tf.constant([sys.stdin.buffer.read()]))
print(*outputs["probabilities"][0].numpy())
"""
    command, image = [sys.executable, "-c", script, cnn_version], photos[0][1]
    printed = subprocess.run(command, input=image, stdout=subprocess.PIPE, check=True).stdout
    expected = cnn_session(image_bytes=[image])["probabilities"][0]
    np.testing.assert_allclose(list(map(float, printed.split())), expected, atol=1e-5)


def test_an_export_that_differs_from_its_model_is_discarded(build, tmp_path):
    class SlightlyOff(fda.FisherDA):
        def call(self, inputs, training=False):
            return super().call(inputs) + 3e-3

    with pytest.raises(fda.UserError, match="probabilities of its serving_default"):
        fda.export_saved_model(build(dense(), (5,), SlightlyOff), tmp_path)
    assert not list(tmp_path.iterdir())


def test_what_cannot_be_exported_is_explained(build, tmp_path):
    class InPython(layers.Layer):
        def call(self, x):
            return tf.ensure_shape(tf.numpy_function(np.tanh, [x], x.dtype), x.shape)

    diverged = build(dense(), (5,))
    diverged.head.classifier.bias.assign([np.nan] * 3)
    for model, message in (
        (fda.FisherDA(dense(), 2), "built FisherDA"),
        (dense(), "built FisherDA"),
        (build(dense(), (None, None, 3)), "fixed size"),
        (build(dense(), (8, 8, 4)), r"\(8, 8, 4\) cannot be exported"),
        (build(keras.Sequential([InPython()]), (5,)), "calls Python"),
        (diverged, "not finite"),
    ):
        with pytest.raises(fda.UserError, match=message):
            fda.export_saved_model(model, tmp_path)
    assert not list(tmp_path.iterdir())
