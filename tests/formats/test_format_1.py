"""What users stored in format 1 still opens. The files in `1/` must never be remade.

The product wrote them from made-up images. `run/` lacks only its logs and report, and the paths in
its config are made relative. `model.keras` holds every layer and criterion that is saved by name.
"""

import json
import shutil
from pathlib import Path

import keras
import numpy as np
import pytest

import fisher_da_tf as fda
from fisher_da_tf.serving.loading import LoadedExport


@pytest.fixture(autouse=True)
def _in_a_copy(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(Path(__file__).with_name("1"), tmp_path / "copy"))


def assert_same_predictions(path, other):
    ours, theirs = (np.loadtxt(p, str, delimiter=",", skiprows=1) for p in (path, other))
    np.testing.assert_array_equal(ours[:, :2], theirs[:, :2])
    np.testing.assert_allclose(ours[:, 2].astype(float), theirs[:, 2].astype(float), atol=1e-3)


def test_the_run_predicts_and_exports_as_it_did(run):
    run("export", workdir="run")
    for model in ({"workdir": "run"}, {"export_dir": "run/export"}):
        run("predict", **model, input="target.npz", output="now.csv")
        assert_same_predictions("now.csv", "run/predictions.csv")


def test_the_run_resumes_as_an_unbroken_one_went_on(run):
    run("train", config="run/config.yaml", workdir="run", steps=20)
    assert json.loads(Path("run/results.json").read_text())["resumed_from_step"] == 10
    assert_same_predictions("run/predictions.csv", "predictions_at_step_20.csv")


def test_the_model_predicts_exports_and_trains_on():
    source, target = np.load("source.npz")["x"], np.load("target.npz")["x"]
    model, expected = keras.saving.load_model("model.keras"), np.loadtxt("probabilities.txt")
    np.testing.assert_allclose(model(target), expected, atol=1e-4)
    served = LoadedExport(fda.export_saved_model(model, "serving")).run("from_pixels", target)
    np.testing.assert_allclose(served["probabilities"], expected, atol=1e-4)
    assert served["label"][:3].tolist() == [b"blue", b"green", b"red"]
    model.fit(fda.pair_domains((source, np.arange(24) % 3), target), steps_per_epoch=1, verbose=0)
    assert int(model.optimizer.iterations.numpy()) == 21
