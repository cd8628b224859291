"""What users stored in format 1 still opens. The files in `1/` must never be remade.

The product wrote them from made-up data. The runs lack their logs and reports, and the paths in
their configs are made relative. `table/` and `tuned/` were stopped between two checkpoints, and
keep only that last one. `model.keras` holds every layer and criterion that is saved by name.
"""

import json
import shutil
from pathlib import Path

import keras
import numpy as np
import pytest

import fisher_da_tf as fda
from fisher_da_tf.runs import format_1
from fisher_da_tf.runs.config import SETTINGS
from fisher_da_tf.runs.config_files import load_config
from fisher_da_tf.runs.request import Request
from fisher_da_tf.serving.loading import LoadedExport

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


def test_the_run_resumes_as_an_unbroken_one_went_on(run):
    run("train", config="run/config.yaml", workdir="run", steps=20)
    assert json.loads(Path("run/results.json").read_text())["resumed_from_step"] == 10
    assert_same_predictions("run/predictions.csv", "predictions_at_step_20.csv")


@pytest.mark.parametrize("name", COMMAND_LINES)
def test_a_stopped_run_goes_on_by_its_command_line_and_then_by_its_config(run, name):
    flags = COMMAND_LINES[name]
    run("train", **flags | {"steps": 20}, workdir=name)
    assert json.loads(Path(name, "results.json").read_text())["resumed_from_step"] == 15
    run("train", config=f"{name}/config.yaml", workdir=name, steps=30)
    assert_same_predictions(f"{name}/predictions.csv", f"{name}_unbroken.csv")
    assert "had no more steps" in run("train", **flags, workdir=name)
    run("export", workdir=name)
    run("predict", export_dir=f"{name}/export", input=flags["target"], output="now.csv")
    assert_same_predictions("now.csv", f"{name}_unbroken.csv")


def test_a_stored_config_starts_a_new_run_with_its_old_method(run):
    run("train", config="table/config.yaml", workdir="new")
    assert_same_predictions("new/predictions.csv", "table_unbroken.csv")


def test_only_stored_runs_and_their_configs_keep_the_old_defaults():
    def blocks(config, **flags):
        return Request.of(config, {"source": "s", "target": "t", **flags}).config.last_blocks

    lines = Path("run/config.yaml").read_text().splitlines()
    Path("part.yaml").write_text("\n".join(lines[1:]))
    Path("versioned.yaml").write_text("\n".join([*lines, "format_version: 2"]))
    configs = "fast", "paper", "part.yaml", "versioned.yaml", "run/config.yaml"
    assert [blocks(config, workdir="new") for config in configs] == [1, 1, 1, 1, 2]
    assert [blocks(config, workdir="run") for config in configs] == [2, 2, 2, 1, 2]
    Path("later.yaml").write_text("format_version: 3")
    with pytest.raises(fda.UserError, match="Upgrade"):
        load_config("later.yaml")


def test_every_setting_has_a_frozen_value_and_the_paper_keeps_its_method():
    assert {*format_1.DEFAULTS, *format_1.LATER, "workdir"} == SETTINGS.keys()
    assert load_config("paper") == load_config("paper", {"last_blocks": 1}, defaults_version=1)


def test_the_model_predicts_exports_and_trains_on():
    source, target = np.load("source.npz")["x"], np.load("target.npz")["x"]
    model, expected = keras.saving.load_model("model.keras"), np.loadtxt("probabilities.txt")
    np.testing.assert_allclose(model(target), expected, atol=1e-4)
    served = LoadedExport(fda.export_saved_model(model, "serving")).run("from_pixels", target)
    np.testing.assert_allclose(served["probabilities"], expected, atol=1e-4)
    assert served["label"][:3].tolist() == [b"blue", b"green", b"red"]
    model.fit(fda.pair_domains((source, np.arange(24) % 3), target), steps_per_epoch=1, verbose=0)
    assert int(model.optimizer.iterations.numpy()) == 21


def test_the_run_can_be_asked_about_and_is_a_source_while_its_own_is_there(run):
    assert "3 examples to teach with" in run("label", workdir="run", count=3, check=2)
    flags = {"source": "run", "target": "target.npz", "steps": 10}
    run("train", **flags, workdir="next")
    assert load_config("next/config.yaml").backbone == str(Path("backbone.keras").absolute())
    Path("source.npz").unlink()
    with pytest.raises(fda.UserError, match=r"format 1, .* source\.npz is gone"):
        fda.train(**flags, workdir="late")
