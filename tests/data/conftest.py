import pytest
from PIL import Image

from fisher_da_tf.data.classes import labelled_source, source_classes
from fisher_da_tf.data.readers.reading import read_domain


@pytest.fixture
def make_images(tmp_path, monkeypatch):
    """Returns a function that writes small JPEGs into a new working folder."""
    monkeypatch.chdir(tmp_path)

    def make(*names):
        for name in names:
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            Image.new("RGB", (4, 3)).save(tmp_path / name, "JPEG")

    return make


@pytest.fixture(scope="session")
def read_source():
    """Returns a function that reads a domain, and gives each example's id and class name."""

    def read(spec, **options):
        domain, labels = read_domain(str(spec), **options)
        domain, labels = labelled_source(domain, labels, "label")
        names, ids = source_classes([labels])
        return [(example, names[index]) for example, index in zip(domain.ids, ids, strict=True)]

    return read
