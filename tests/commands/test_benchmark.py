import csv

import numpy as np
import pytest
from PIL import Image

from fisher_da_tf.commands.benchmark.plan import STUDIES, Plan
from fisher_da_tf.commands.benchmark.tables import write_tables
from fisher_da_tf.commands.benchmark.tasks import pairs_in, read_tasks
from fisher_da_tf.commands.benchmark.verdicts import honesty_table, verdict_table
from fisher_da_tf.errors import UserError

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def office_home(tmp_path_factory, write_photos):
    """A made-up tree in Office-Home's layout."""
    root = tmp_path_factory.mktemp("office_home")
    for tint, name in enumerate(["Art", "Clipart", "Product", "Real World"]):
        write_photos(root / "OfficeHomeDataset_10072016" / name, 8, tint)
    return root


def test_it_runs_once_and_sets_the_papers_figures_beside_ours(
    run, photos, office_home, tmp_path, monkeypatch
):
    flags = {name: photos[name] for name in photos.keys() - {"source", "target"}}
    flags |= {"data": office_home, "workdir": tmp_path, "tasks": "Real World:Art", "seeds": 0}
    run("benchmark", methods="source", **flags)
    (first,) = tmp_path.glob("trials/*")
    written = first.stat().st_mtime_ns
    printed = run("benchmark", methods="source,source+tr", **flags)
    assert len(list(tmp_path.glob("trials/*"))) == 2
    assert first.stat().st_mtime_ns == written
    with (tmp_path / "methods.csv").open(encoding="utf-8") as file:
        plain, fisher = csv.DictReader(file)
    assert (plain["task"], plain["paper_percent"]) == ("Real World→Art", "60.55")
    assert f"| source+tr | {100 * float(fisher['target_accuracy']):.1f} (64.6) |" in printed
    changed = tmp_path / "package" / "__init__.py"
    changed.parent.mkdir()
    changed.write_text("# Another method.")
    monkeypatch.setattr("fisher_da_tf.__file__", str(changed))
    run("benchmark", methods="source", **flags)
    assert len(list(tmp_path.glob("trials/*"))) == 3
    assert "SOURCE:TARGET" in run("benchmark", 2, **flags | {"tasks": "Art:Sketch"})


def test_every_study_gets_its_tables_and_plots(office_home, tmp_path):
    """Made-up records, in which the Fisher loss adds five points and the second seed two."""
    plan = Plan(STUDIES, ["mmd", "mmd+e", "mmd+tr"], pairs_in(office_home, []), [0, 1])
    assert len(plan.tasks) == 12
    points, labels = np.random.default_rng(0).normal(size=(12, 4)), np.arange(12) % 3
    shared = {
        **{"seconds": 3.0, "estimated_accuracy": 0.5, "accuracies": np.array([0.5, 0.6, 0.57])},
        **{f"notes/{name}": np.array([1, 3, 2]) for name in ("ami", "information", "iwcv")},
        **{"notes/source_accuracy": np.array([3, 2, 1]), "notes/last": np.zeros(3)},
        **{"notes/ensv": np.ones((3, 5, 2)), "embedding/source": points},
        **{"embedding/source_labels": labels, "embedding/target": points + 1},
        "embedding/target_labels": labels,
        "is_table": False,
    }
    records = [
        (trial, shared | {"target_accuracy": 0.5 + 0.05 * ("+" in trial.row) + 0.02 * trial.seed})
        for trial in plan.trials()
    ]
    text = write_tables(plan, records, tmp_path)
    assert "| 56.0 ± 1.4 (61.8) | 3 |" in text
    assert "| mmd+tr |" + " +5.0 |" * 13 in text
    assert "| mmd+tr | 5.0 ± 0.0 | 0.0 ± 0.0 |" in text
    for validator, regret in {"ami": "0.00", "source_accuracy": "10.00", "last": "3.00"}.items():
        assert f"| {validator} | {regret} |" in text
    assert {path.stem for path in tmp_path.glob("*.csv")} == set(STUDIES)
    plots = sorted(tmp_path.glob("*.png"))
    assert len(plots) == 7 and all(np.std(Image.open(path)) > 0 for path in plots)


def test_a_file_of_tasks_is_scored_as_train_scores_it(run, train, vectors, blobs, tmp_path):
    for name, arrays in {"a": blobs(120), "b": blobs(100, 1.0, 1), "c": blobs(20, 1.0, 2)}.items():
        np.savez(tmp_path / f"{name}.npz", **arrays)
    (tmp_path / "tasks.yaml").write_text(
        "plain: {source: a.npz, target: b.npz, backbone: mlp}\n"
        "open:\n  source: a.npz\n  target: [b.npz, c.npz]\n  backbone: mlp\n  unknown: other\n"
        "  source_classes: [0, 1, 2]\n  target_classes: [1, 2, 3]\n"
    )
    flags = {name: vectors[name] for name in ("bottleneck", "steps", "checkpoint_every")}
    printed = run("benchmark", tasks=tmp_path / "tasks.yaml", workdir=tmp_path, seeds=0, **flags)
    with (tmp_path / "methods.csv").open(encoding="utf-8") as file:
        plain, other = csv.DictReader(file)
    results, _ = train("run", vectors)
    for key in ("target_accuracy_all", "calibration_error", "unknown_share"):
        assert float(plain[key]) == pytest.approx(results[key])
    assert [float(plain[end]) for end in ("low", "high")] == list(results["verdict"]["estimate"])
    assert float(other["true_unknown_share"]) == pytest.approx(1 / 3) and "H-score" in printed


def test_verdicts_are_set_beside_the_truth():
    said = {"low": 0.7, "high": 0.9, "outcome": "helped", "source_only_accuracy_all": 0.7}
    good, bad = (said | {"target_accuracy_all": accuracy} for accuracy in (0.8, 0.6))
    _, first, second, mean = verdict_table({"good": [good], "bad": [bad]})
    assert first[:7] == ["good", "70.0", "80.0", "+10.0", "70–90", "1 of 1", "helped"]
    assert (second[3], second[5], mean[5]) == ("-10.0", "0 of 1", "1 of 2")
    assert verdict_table({"lost": [{}]})[1][5:7] == ["0 of 1", "diverged"]
    assert honesty_table([good, bad, {}])[1] == ["-10.0", "20.0", "1 of 1", "1 of 1"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "names no task"),
        ("source: a", "line 1: the file must hold names"),
        ("t:\n  source: demo:digits", "line 1: t needs a source and a target"),
        ("t:\n  source: demo:digits\n  target: nowhere", "line 3: .*nowhere does not exist"),
        ("t:\n  source_clases: [a]", "line 2: .*Did you mean source_classes"),
        ("t:\n  steps: many", "line 2: steps should be a whole number"),
        ("t:\n  seed: 1", "line 2: seed is the same for all tasks"),
        ("t: {}\nt: {}", "line 2: t is set twice"),
    ],
)
def test_a_wrong_file_of_tasks_names_the_line(tmp_path, text, message):
    (tmp_path / "tasks.yaml").write_text(text)
    with pytest.raises(UserError, match=message):
        read_tasks(tmp_path / "tasks.yaml", None)
