"""What a run does to save time changes its answers no more than it says."""

import contextlib
import csv
import importlib
import io
import threading

import numpy as np
import pytest
from PIL import Image

import fisher_da_tf as fda
from fisher_da_tf.adaptation.committee import consensus as teaching
from fisher_da_tf.commands.export import export


@pytest.fixture(scope="module")
def large(photos, tmp_path_factory):
    """A target whose JPEGs are four times the backbone's size."""
    folder = tmp_path_factory.mktemp("large")
    for path in photos["target"].glob("*/*.jpg"):
        image = Image.open(path).resize((70, 66), Image.Resampling.NEAREST)
        image.save(folder / f"{path.parent.name}-{path.name}")
    return photos | {"target": folder, "calibrate": False, "steps": 10, "precision": "float32"}


def confidences(predictions):
    return np.array([float(row["confidence"]) for row in csv.DictReader(io.StringIO(predictions))])


def test_a_run_and_its_exports_decode_alike_whether_or_not_they_reduce(large, train, tmp_path):
    found = {}
    for reduces in (True, False):
        found[reduces] = confidences(train(f"{reduces}", large, reduce_jpegs=reduces)[1])
        run = str(tmp_path / f"{reduces}")
        exports = [export(run, f"{run}/{x}", x).path for x in ("saved_model", "onnx")]
        for path in (run, *exports):
            answers = fda.load(path).predict(large["target"])
            np.testing.assert_allclose(answers.confidences, found[reduces], atol=2e-4)
    assert np.abs(found[True] - found[False]).max() > 1e-3


def test_thinking_ahead_spares_the_run_the_committees_work_and_changes_nothing(
    photos, train, monkeypatch
):
    threads, pose = [], teaching.pose
    monkeypatch.setattr(
        teaching, "pose", lambda *x: threads.append(threading.current_thread()) or pose(*x)
    )

    def forgetful_run(name):
        teaching.find_consensus(np.eye(4), np.arange(4) % 2, np.eye(4), 2)
        threads.clear()
        return train(name, photos)[1]

    ahead = forgetful_run("ahead")
    assert len(threads) == 1 and threads != [threading.main_thread()]
    module = importlib.import_module("fisher_da_tf.commands.train")
    monkeypatch.setattr(module, "thinking_ahead", lambda *_: contextlib.nullcontext())
    assert forgetful_run("in_turn") == ahead
    assert threads == [threading.main_thread()]
