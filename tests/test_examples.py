import runpy

import keras
import numpy as np
import pytest
import tensorflow_datasets as tfds
from PIL import Image
from sklearn.datasets import load_digits

import fisher_da_tf as fda

pytestmark = pytest.mark.slow


@pytest.fixture
def example(repository):
    return lambda name: runpy.run_path(str(repository / "examples" / f"{name}.py"))


def test_the_fisher_loss_makes_the_toy_classes_compact(example, tmp_path):
    within = example("toy")["main"](tmp_path / "toy.png")
    assert within["trace_ratio"] < 0.75 * within["none"]
    assert (np.asarray(Image.open(tmp_path / "toy.png"))[..., :3] == (255, 215, 0)).all(2).any()


def test_the_centres_of_a_plain_classifier_learn_the_classes(example):
    assert example("plain_classifier")["main"]() > 0.9


def test_adaptation_helps_the_second_lab(example, tmp_path):
    results = example("tabular")["main"](tmp_path)
    assert results["target_accuracy"] > max(0.85, results["source_only_accuracy"])


def test_rtn_trains_its_residual_and_predicts_without_it(example, tmp_path):
    example("tabular")["write_labs"](tmp_path)
    results = fda.train(
        **{name: tmp_path / f"{name}.csv" for name in ("source", "target")},
        **{"workdir": tmp_path / "run", "label_column": "cultivar", "backbone": "mlp"},
        **{"fisher": "none", "transfer": "none", "entropy_weight": 0.3, "pseudo_label_weight": 0},
        **{"finetune": "all", "steps": 100, "model_class": example("rtn")["RTN"]},
    )
    assert results["target_accuracy"] > 0.85
    model = keras.saving.load_model(tmp_path / "run" / "model.keras")
    assert model.residual.kernel.numpy().any()
    x = np.loadtxt(tmp_path / "target.csv", delimiter=",", skiprows=1, usecols=range(13))
    before = model(x)
    model.residual.bias.assign([50.0, 0.0, 0.0])
    np.testing.assert_array_equal(model(x), before)


class ExampleDigits(tfds.core.GeneratorBasedBuilder):
    """Two hundred clean digits, and as many others on a grey ground."""

    VERSION = tfds.core.Version("1.0.0")
    BUILDER_CONFIGS = (tfds.core.BuilderConfig(name="clean"), tfds.core.BuilderConfig(name="grey"))

    def _info(self):
        image, label = (
            tfds.features.Image(shape=(8, 8, 1)),
            tfds.features.ClassLabel(num_classes=10),
        )
        features = tfds.features.FeaturesDict({"image": image, "label": label})
        keys = "image", "label"
        return tfds.core.DatasetInfo(builder=self, features=features, supervised_keys=keys)

    def _split_generators(self, _):
        return {"train": self._generate_examples(self.builder_config.name == "grey")}

    def _generate_examples(self, is_grey):
        digits = load_digits()
        for row in range(is_grey, 400, 2):
            image = (12 * digits.images[row, :, :, None] + 40 * is_grey).astype("uint8")
            yield row, {"image": image, "label": digits.target[row]}


def test_tfds_sets_feed_the_model(example, tmp_path, monkeypatch):
    monkeypatch.setenv("TFDS_DATA_DIR", str(tmp_path))
    monkeypatch.setattr(tfds.core.utils.gcs_utils, "_is_gcs_disabled", True)
    for config in ("clean", "grey"):
        ExampleDigits(config=config, data_dir=tmp_path).download_and_prepare(
            download_config=tfds.download.DownloadConfig(try_download_gcs=False)
        )
    assert example("tfds_domains")["main"]("example_digits/clean", "example_digits/grey", 100) > 0.7
