import numpy as np
import pytest
import tensorflow_datasets as tfds
from PIL import Image

from fisher_da_tf.data.readers.reading import read_domain
from fisher_da_tf.errors import UserError

IMAGES = np.random.default_rng(0).integers(0, 256, (4, 5, 6, 1), dtype=np.uint8)


class TinyPets(tfds.core.GeneratorBasedBuilder):
    """Four grey images, whose size is declared or left open."""

    VERSION = tfds.core.Version("1.0.0")
    BUILDER_CONFIGS = (tfds.core.BuilderConfig(name="fixed"), tfds.core.BuilderConfig(name="free"))

    def _info(self):
        size = (5, 6) if self.builder_config.name == "fixed" else (None, None)
        features = {
            "image": tfds.features.Image(shape=(*size, 1)),
            "label": tfds.features.ClassLabel(names=["dog", "cat"]),
        }
        return tfds.core.DatasetInfo(
            builder=self, features=tfds.features.FeaturesDict(features), disable_shuffling=True
        )

    def _split_generators(self, _):
        return {
            "train": self._generate_examples([0, 1, 1, 0]),
            "test": self._generate_examples([-1]),
        }

    def _generate_examples(self, labels):
        for row, label in enumerate(labels):
            height = 5 if self.builder_config.name == "fixed" else row + 1
            yield row, {"image": IMAGES[row, :height], "label": label}


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp("tfds")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("NO_GCE_CHECK", "true")
        patch.setenv("TFDS_DATA_DIR", str(root))
        patch.setattr(tfds.core.utils.gcs_utils, "_is_gcs_disabled", True)
        for config in ("fixed", "free"):
            TinyPets(config=config, data_dir=root).download_and_prepare(
                download_config=tfds.download.DownloadConfig(try_download_gcs=False)
            )
        yield root


@pytest.mark.parametrize(
    "spec",
    [
        "tfds:tiny_pets",
        "tfds:tiny_pets/fixed:1.0.0:train",
        "tfds:{}/tiny_pets/fixed/1.0.0:train[:100%]",
        "{}/tiny_pets/fixed/1.0.0",
    ],
)
def test_images_of_one_size_become_an_array(root, spec):
    domain, labels = read_domain(spec.format(root))
    np.testing.assert_array_equal(domain.array, IMAGES.repeat(3, axis=3), strict=True)
    assert labels.values == ("dog", "cat", "cat", "dog")


def test_images_of_any_size_become_files(root):
    domain, labels = read_domain(f"tfds:{root}/tiny_pets/free/1.0.0")
    for row, path in enumerate(domain.paths):
        np.testing.assert_array_equal(Image.open(path), IMAGES[row, : row + 1, :, 0])
    assert domain.ids == ("0", "1", "2", "3")
    assert labels.values == ("dog", "cat", "cat", "dog")


def test_withheld_labels_are_no_labels(root):
    domain, labels = read_domain(f"tfds:{root}/tiny_pets/fixed/1.0.0:test")
    assert (len(domain), labels) == (1, None)


def test_a_wrong_split_or_folder_is_refused(root):
    with pytest.raises(UserError, match=r"no split 'val'\. End it with :train or :test"):
        read_domain(f"tfds:{root}/tiny_pets/fixed/1.0.0:val")
    with pytest.raises(UserError, match=r"has no dataset_info\.json"):
        read_domain(f"tfds:{root}")
