"""What a run does to save time changes its answers no more than it says."""

import csv
import io

import numpy as np
import pytest
from PIL import Image

import fisher_da_tf as fda
from fisher_da_tf.commands.export import export

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def large(photos, tmp_path_factory):
    """A target whose JPEGs are four times the backbone's size."""
    folder = tmp_path_factory.mktemp("large")
    for path in photos["target"].glob("*/*.jpg"):
        image = Image.open(path).resize((70, 66), Image.Resampling.NEAREST)
        image.save(folder / f"{path.parent.name}-{path.name}")
    return photos | {"target": folder, "steps": 10, "precision": "float32"}


def confidences(predictions):
    return np.array([float(row["confidence"]) for row in csv.DictReader(io.StringIO(predictions))])


def test_a_run_and_its_exports_decode_large_jpegs_alike(large, train, tmp_path):
    expected = confidences(train("run", large)[1])
    run = str(tmp_path / "run")
    exports = [export(run, f"{run}/{kind}", kind).path for kind in ("saved_model", "onnx")]
    for path in (run, *exports):
        predictions = fda.load(path).predict(large["target"])
        np.testing.assert_allclose(predictions.confidences, expected, atol=2e-4)


def test_adapting_beside_training_changes_nothing(photos, train):
    """A teacher that the user names runs in turn."""
    in_turn, predictions = train("in_turn", photos, teacher_class=fda.Committee)
    beside, expected = train("beside", photos)
    assert in_turn["class_shares"] == beside["class_shares"]
    assert labels(predictions) == labels(expected)


def labels(predictions):
    return [row["label"] for row in csv.DictReader(io.StringIO(predictions))]
