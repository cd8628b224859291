"""The same networks as Keras and KerasHub give them."""

import tempfile

import keras
import keras_hub
import numpy as np
import tensorflow as tf

from benchmarks import workload
from benchmarks.workload import Work
from fisher_da_tf.backbones.hub import local_preset
from fisher_da_tf.backbones.presets import PRESETS
from fisher_da_tf.core.workarounds import all_layers


def step(batch_norm: str) -> Work:
    """One step in float32, with the task loss alone."""
    model = _classifier()
    for layer in all_layers(model):
        if isinstance(layer, keras.layers.BatchNormalization):
            layer.trainable = batch_norm == "batch"
    optimizer = keras.optimizers.SGD(1e-3, momentum=0.9, nesterov=True)
    model.compile(optimizer, "sparse_categorical_crossentropy")
    pixels = np.random.default_rng(0).normal(size=(2 * workload.BATCH, 224, 224, 3))
    labels = np.arange(len(pixels)) % workload.CLASSES
    return lambda: [model.train_on_batch(pixels.astype("float32"), labels)]


def features(backbone: str) -> Work:
    """`predict` on a `tf.data` pipeline, in the fastest precision."""
    keras.config.set_dtype_policy("mixed_bfloat16" if workload.has_bfloat16() else "float32")
    network = _backbone(backbone)
    is_dino = backbone.startswith("dino")

    def load(path: tf.Tensor) -> object:
        pixels = tf.image.resize(tf.io.decode_jpeg(tf.io.read_file(path), 3), (256, 256))
        pixels = pixels[16:240, 16:240] / 64 - 2
        return {"images": pixels} if is_dino else pixels

    files = tf.data.Dataset.from_tensor_slices([str(path) for path in workload.photos()])
    batches = files.map(load, tf.data.AUTOTUNE).batch(16).prefetch(1)
    network.compile(jit_compile=is_dino)
    return lambda: network.predict(batches, verbose=0)


def export(batch: str) -> Work:
    """32 images through `model.export`, loaded as Serving loads it, in requests of `batch`."""
    folder = tempfile.mkdtemp()
    session = tf.compat.v1.Session(graph=tf.Graph())
    _classifier().export(folder)
    with session.graph.as_default():
        graph = tf.compat.v1.saved_model.load(session, ["serve"], folder)
    signature = graph.signature_def["serving_default"]
    (feed,) = signature.inputs.values()
    (fetch,) = signature.outputs.values()
    requests = np.random.default_rng(0).normal(size=(32 // int(batch), int(batch), 224, 224, 3))
    requests = requests.astype("float32")
    return lambda: [session.run(fetch.name, {feed.name: pixels}) for pixels in requests]


def _backbone(name: str) -> keras.Model:
    return keras_hub.models.Backbone.from_preset(
        local_preset(PRESETS[name]), image_shape=(224, 224, 3)
    )


def _classifier() -> keras.Model:
    pixels = keras.Input((224, 224, 3))
    pooled = keras.layers.GlobalAveragePooling2D()(_backbone("resnet50")(pixels))
    bottleneck = keras.layers.Dense(256)(pooled)
    return keras.Model(pixels, keras.layers.Dense(workload.CLASSES, "softmax")(bottleneck))
