"""What users stored in format 1 still opens. The files in `1/` must never be remade.

The product wrote them from made-up data. The runs lack their logs and reports, and the paths in
their configs are made relative. `table/` and `tuned/` were stopped between two checkpoints, and
keep only that last one. `model.keras` holds every layer and criterion that is saved by name.
"""

import json
import shlex
import shutil
from pathlib import Path

import keras
import numpy as np
import pytest

import fisher_da_tf as fda
from fisher_da_tf.cli.main import main
from fisher_da_tf.runs.config_files import load_config
from fisher_da_tf.runs.request import Request
from fisher_da_tf.serving.loading import LoadedExport

pytestmark = pytest.mark.slow

ROUNDS = {"bottleneck": 16, "steps": 30, "checkpoint_every": 10}
COMMAND_LINES = {
    "table": {"source": "source.csv", "target": "target.csv", "backbone": "mlp", **ROUNDS},
    "tuned": {
        **{"source": "source.npz", "target": "target.npz", "backbone": "backbone.keras", **ROUNDS},
        **{"finetune": "all", "batch_norm": "batch", "precision": "float32"},
        **{"batch_size": 12, "learning_rate": 3e-4},
    },
}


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


def agreement(path, other):
    ours, theirs = (np.loadtxt(p, str, delimiter=",", skiprows=1)[:, 1] for p in (path, other))
    return np.mean(ours == theirs)


def stored_weights(workdir):
    arrays = np.load(max(Path(workdir, "checkpoints", "adapted").iterdir()))
    names = [name for name in arrays if name.startswith(("variables/", "weights/"))]
    return {arrays[name].tobytes() for name in names}


def test_a_finished_run_keeps_its_weights_and_can_be_extended(run):
    kernel = keras.saving.load_model("run/model.keras").head.classifier.kernel.numpy()
    run("train", config="run/config.yaml", workdir="run")
    again = keras.saving.load_model("run/model.keras").head.classifier.kernel.numpy()
    np.testing.assert_array_equal(again, kernel)
    run("train", config="run/config.yaml", workdir="run", steps=20)
    assert json.loads(Path("run/results.json").read_text())["resumed_from_step"] == 10
    assert agreement("run/predictions.csv", "predictions_at_step_20.csv") > 0.9


@pytest.mark.parametrize("name", COMMAND_LINES)
def test_a_stopped_run_goes_on_by_its_command_line_and_then_by_its_config(run, name):
    flags = COMMAND_LINES[name]
    before = stored_weights(name)
    run("train", **flags | {"steps": 15}, workdir=name)
    assert json.loads(Path(name, "results.json").read_text())["resumed_from_step"] == 15
    assert stored_weights(name) <= before
    run("train", config=f"{name}/config.yaml", workdir=name, steps=30)
    assert agreement(f"{name}/predictions.csv", f"{name}_unbroken.csv") > 0.9
    assert "had no more steps" in run("train", **flags, workdir=name)
    run("export", workdir=name)
    run("predict", export_dir=f"{name}/export", input=flags["target"], output="now.csv")
    assert_same_predictions("now.csv", f"{name}/predictions.csv")


def test_a_resumed_run_keeps_its_settings_and_a_new_one_takes_todays_defaults():
    def blocks(workdir):
        return Request.of("run/config.yaml", {"workdir": workdir}).config.last_blocks

    assert (blocks("run"), blocks("new")) == (2, 1)


def test_the_model_predicts_exports_and_trains_on():
    source, target = np.load("source.npz")["x"], np.load("target.npz")["x"]
    model, expected = keras.saving.load_model("model.keras"), np.loadtxt("probabilities.txt")
    np.testing.assert_allclose(model(target), expected, atol=1e-4)
    served = LoadedExport(fda.export_saved_model(model, "serving")).run("from_pixels", target)
    np.testing.assert_allclose(served["probabilities"], expected, atol=1e-4)
    assert served["label"][:3].tolist() == [b"blue", b"green", b"red"]
    model.fit(fda.pair_domains((source, np.arange(24) % 3), target), steps_per_epoch=1, verbose=0)
    assert int(model.optimizer.iterations.numpy()) == 21


def test_the_run_can_be_asked_about_and_is_a_source_after_one_command(run):
    assert "3 examples to teach with" in run("label", workdir="run", count=3, check=2)
    flags = {"source": "run", "target": "target.npz", "steps": 10, "workdir": "next"}
    advice = run("train", 2, **flags).split("`")[1]
    assert main(shlex.split(advice)[1:]) == 0
    Path("source.npz").unlink()
    run("train", **flags)
    assert load_config("next/config.yaml").backbone == str(Path("backbone.keras").absolute())
