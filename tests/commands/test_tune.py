import csv
import math

import pytest

from fisher_da_tf.assessment import selection
from fisher_da_tf.commands.tune import paper_grid
from fisher_da_tf.runs.config_files import load_config

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(("fisher", "size"), [("trace_ratio", 24), ("trace_difference", 120)])
def test_the_default_grid_is_the_papers(fisher, size):
    assert math.prod(map(len, paper_grid(fisher, ["mcc"]).values())) == size


def test_the_trial_that_learns_wins(run, vectors, tmp_path):
    (tmp_path / "grid.yaml").write_text("learning_rate: [1e9, 3e-3, 0]\nseed: 4")
    flags = vectors | {"grid": tmp_path / "grid.yaml", "workdir": tmp_path}
    run("tune", **flags, validator="source_accuracy")
    with (tmp_path / "trials.csv").open() as file:
        diverged, learned, idle = csv.DictReader(file)
    assert diverged["source_accuracy"] == "diverged"
    assert float(learned["source_accuracy"]) > 0.8 > float(idle["source_accuracy"])
    assert [row["selected"] for row in (diverged, learned, idle)] == ["False", "True", "False"]
    winner = load_config(str(tmp_path / "best.yaml"))
    assert (winner.learning_rate, winner.seed, winner.backbone) == (3e-3, 4, "mlp")
    assert "would be overwritten" in run("tune", 2, **flags)


@pytest.mark.parametrize(
    ("grid", "message"),
    [
        ("validator: [ami, ensv]", "line 1: validator must be the same"),
        ("seed: [1]\nsteps: [ten]", "line 2: steps should be a whole number"),
        (f"seed: {[*range(101)]}\nsteps: {[*range(1, 101)]}", "more than 10,000 points"),
    ],
    ids=["fixed", "value", "size"],
)
def test_a_wrong_grid_is_refused(run, vectors, tmp_path, grid, message):
    (tmp_path / "grid.yaml").write_text(grid)
    assert message in run("tune", 2, grid=tmp_path / "grid.yaml", workdir=tmp_path, **vectors)


def test_without_a_grid_the_config_itself_competes(run, vectors, tmp_path):
    flags = vectors | {"workdir": tmp_path, "fisher": "none", "transfer": "none", "steps": 10}
    assert "cannot compare trials" in run("tune", 2, **flags, validator="last")
    run("tune", **flags)
    with (tmp_path / "trials.csv").open() as file:
        rates = [float(row["learning_rate"]) for row in csv.DictReader(file)]
    assert rates == [3e-3, 1e-3, 1e-3, 3e-4, 3e-4]


@pytest.mark.parametrize(("pays", "step"), [(True, "2"), (False, "6")])
def test_a_trial_counts_as_refined_if_train_would_keep_that(
    run, photos, tmp_path, monkeypatch, pays, step
):
    monkeypatch.setattr(selection, "is_clearly_better", lambda *_: pays)
    (tmp_path / "grid.yaml").write_text("refine: [all]")
    flags = photos | {"steps": 6, "checkpoint_every": 6, "refine_steps": 2}
    run("tune", **flags, grid=tmp_path / "grid.yaml", workdir=tmp_path)
    with (tmp_path / "trials.csv").open() as file:
        assert [row["selected_step"] for row in csv.DictReader(file)] == [step]
