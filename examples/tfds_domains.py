"""Feeding `FisherDA` from TensorFlow Datasets. The default sets are downloaded on first use.

python examples/tfds_domains.py mnist svhn_cropped
"""

import sys

import keras
import tensorflow as tf
import tensorflow_datasets as tfds
from keras import layers

import fisher_da_tf as fda


def load(name: str) -> tuple[tf.data.Dataset, int]:
    """Returns pairs of a 16 × 16 grey image and its label, and the number of classes."""
    pairs, info = tfds.load(name, split="train", as_supervised=True, with_info=True)

    def prepare(image: tf.Tensor, label: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        small = tf.image.resize(image, (16, 16), antialias=True)
        return tf.reduce_mean(small, axis=-1, keepdims=True) / 255, label

    return pairs.map(prepare).cache(), info.features["label"].num_classes


def main(source_name: str, target_name: str, steps: int = 2000) -> float:
    """Returns the accuracy on the target, whose labels training does not see."""
    keras.utils.set_random_seed(0)
    (source, num_classes) = load(source_name)
    (target, _) = load(target_name)
    convolutions = [layers.Conv2D(width, 3, 2, activation="relu") for width in (16, 32)]
    backbone = keras.Sequential([*convolutions, layers.Flatten()])
    model = fda.FisherDA(backbone, num_classes, transfer="mcc", center_domains=True, bottleneck=64)
    model.compile(keras.optimizers.Adam(3e-3), metrics=["accuracy"])
    batches = fda.pair_domains(source, target.map(lambda image, _: image))
    model.fit(batches, steps_per_epoch=steps, verbose=2)
    return model.evaluate(target.batch(256), verbose=0, return_dict=True)["accuracy"]


if __name__ == "__main__":
    source, target = sys.argv[1:] or ("mnist", "svhn_cropped")
    print(f"Target accuracy: {main(source, target):.1%}")
