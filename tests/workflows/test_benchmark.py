import csv

import numpy as np
import pytest
from PIL import Image

from fisher_da_tf.workflows.benchmark import runner
from fisher_da_tf.workflows.benchmark.plan import STUDIES, Plan
from fisher_da_tf.workflows.benchmark.tables import write_tables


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
    trained, train = [], runner._run
    monkeypatch.setattr(runner, "_run", lambda t, *rest: trained.append(t.row) or train(t, *rest))
    printed = run("benchmark", methods="source,source+tr", **flags)
    assert trained == ["source+tr"]
    with (tmp_path / "methods.csv").open(encoding="utf-8") as file:
        plain, fisher = csv.DictReader(file)
    assert (plain["task"], plain["paper_percent"]) == ("Real World→Art", "60.55")
    assert f"| source+tr | {100 * float(fisher['target_accuracy']):.1f} (64.6) |" in printed
    changed = tmp_path / "package" / "__init__.py"
    changed.parent.mkdir()
    changed.write_text("# Another method.")
    monkeypatch.setattr("fisher_da_tf.__file__", str(changed))
    run("benchmark", methods="source", **flags)
    assert trained == ["source+tr", "source"]
    assert "SOURCE:TARGET" in run("benchmark", 2, **flags | {"tasks": "Art:Sketch"})


def test_every_study_gets_its_tables_and_plots(office_home, tmp_path):
    """Made-up records, in which the Fisher loss adds five points and the second seed two."""
    plan = Plan.of(office_home, STUDIES, ["mmd", "mmd+tr"], [], [0, 1])
    assert len(plan.tasks) == 12
    points, labels = np.random.default_rng(0).normal(size=(12, 4)), np.arange(12) % 3
    shared = {
        **{"seconds": 3.0, "estimated_accuracy": 0.5, "accuracies": np.array([0.5, 0.6, 0.57])},
        **{f"notes/{name}": np.array([1, 3, 2]) for name in ("ami", "information", "iwcv")},
        **{"notes/source_accuracy": np.array([3, 2, 1]), "notes/last": np.zeros(3)},
        **{"notes/ensv": np.ones((3, 5, 2)), "embedding/source": points},
        **{"embedding/source_labels": labels, "embedding/target": points + 1},
        "embedding/target_labels": labels,
    }
    records = [
        (trial, shared | {"target_accuracy": 0.5 + 0.05 * ("+" in trial.row) + 0.02 * trial.seed})
        for trial in plan.trials()
    ]
    text = write_tables(plan, records, tmp_path)
    assert "| 56.0 ± 1.4 (61.8) | 3 |" in text
    assert "| mmd+tr |" + " +5.0 |" * 13 in text
    for validator, regret in {"ami": "0.00", "source_accuracy": "10.00", "last": "3.00"}.items():
        assert f"| {validator} | {regret} |" in text
    assert {path.stem for path in tmp_path.glob("*.csv")} == set(STUDIES)
    plots = sorted(tmp_path.glob("*.png"))
    assert len(plots) == 5 and all(np.std(Image.open(path)) > 0 for path in plots)
