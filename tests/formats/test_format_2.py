"""What users stored in format 2 still opens. The files in `2/` must never be remade.

The product wrote them from made-up data. The runs lack their logs, their reports and some
checkpoints, and their paths are made relative. `tuned/` was stopped between two checkpoints.
`plain_table/` switched off every repair that format 2 had a flag for.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import fisher_da_tf as fda

pytestmark = pytest.mark.slow

TARGETS = {
    "images": "target.npz",
    "student": "target.npz",
    "table": "target.csv",
    "plain_table": "target.csv",
}


@pytest.fixture(autouse=True)
def _in_a_copy(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(Path(__file__).with_name("2"), tmp_path / "copy"))


def read_predictions(path):
    return np.loadtxt(path, str, delimiter=",", skiprows=1)


def assert_same_predictions(path, other):
    ours = read_predictions(path)
    theirs = read_predictions(other)
    np.testing.assert_array_equal(ours[:, :2], theirs[:, :2])
    np.testing.assert_allclose(ours[:, 2].astype(float), theirs[:, 2].astype(float), atol=1e-3)


def assert_same_classes(path, other):
    """For a run that trains on: today's method calibrates it."""
    np.testing.assert_array_equal(read_predictions(path)[:, :2], read_predictions(other)[:, :2])


def resumed_from(workdir):
    return json.loads(Path(workdir, "results.json").read_text())["resumed_from_step"]


@pytest.mark.parametrize("name", TARGETS)
def test_a_run_predicts_and_exports_as_it_did(run, name):
    run("export", workdir=name)
    for model in ({"workdir": name}, {"export_dir": f"{name}/export"}):
        run("predict", **model, input=TARGETS[name], output="now.csv")
        assert_same_predictions("now.csv", f"{name}/predictions.csv")


@pytest.mark.parametrize(
    ("export", "name"), [("saved_model", "images"), ("onnx", "images"), ("litert", "table")]
)
def test_an_export_predicts_as_its_run_did(run, export, name):
    run("predict", export_dir=f"exports/{export}", input=TARGETS[name], output="now.csv")
    assert_same_predictions("now.csv", f"{name}/predictions.csv")


@pytest.mark.parametrize("name", ["images", "table"])
def test_a_finished_run_is_extended_as_an_unbroken_one_went_on(run, name):
    run("train", config=f"{name}/config.yaml", workdir=name, steps=30)
    assert resumed_from(name) == 20
    assert_same_classes(f"{name}/predictions.csv", f"{name}_at_step_30.csv")


def test_a_stopped_run_goes_on_as_an_unbroken_one_did(run):
    run("train", config="tuned/config.yaml", workdir="tuned")
    assert resumed_from("tuned") == 15
    assert_same_classes("tuned/predictions.csv", "tuned_unbroken.csv")


def test_a_run_with_later_stages_takes_up_the_checkpoints_of_each(run):
    shutil.copy("student/predictions.csv", "before.csv")
    checkpoints = sorted(Path("student/checkpoints").rglob("*"))
    run("train", config="student/config.yaml", workdir="student")
    assert sorted(Path("student/checkpoints").rglob("*")) == checkpoints
    assert_same_classes("student/predictions.csv", "before.csv")


def test_a_run_without_repairs_goes_on_from_its_weights(run):
    before = read_predictions("plain_table/predictions.csv")
    run("train", config="plain_table/config.yaml", workdir="plain_table", steps=30)
    assert resumed_from("plain_table") == 20
    assert np.mean(read_predictions("plain_table/predictions.csv")[:, 1] == before[:, 1]) > 0.9


def test_a_file_of_answers_teaches_and_measures_as_it_did():
    results = fda.train("table/config.yaml", target_labels="answers.csv", workdir="taught")
    assert results["labels"] == {"teach": 6, "check": 6, "check_skipped": 0, "check_right": 6}
    assert_same_classes("taught/predictions.csv", "taught.csv")


@pytest.mark.parametrize("name", ["images", "table"])
def test_a_run_stands_in_for_its_source(name):
    Path("source.csv").unlink()
    Path("source.npz").unlink()
    results = fda.train(source=name, target=TARGETS[name], workdir="next", steps=10)
    stored = json.loads(Path(name, "results.json").read_text())
    assert results["class_names"] == stored["class_names"]
