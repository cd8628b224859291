"""After a run: `monitor`, `label --input`, `label --suspects`, and the run that follows."""

import contextlib
import json
import shlex
import shutil

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import fisher_da_tf as fda
from fisher_da_tf.cli import process
from fisher_da_tf.cli.main import main
from tests.report.asking import fill_in
from tests.report.browser import browse

pytestmark = pytest.mark.slow


@pytest.fixture
def shell(capsys, monkeypatch, tmp_path):
    """Runs a line in `tmp_path`, checks its exit status, and returns all that it printed."""
    monkeypatch.setattr(process, "start_tensorflow", lambda gpus=True: None)
    monkeypatch.chdir(tmp_path)

    def shell(line, status=0):
        found = main(shlex.split(line.removeprefix("fisher-da ")))
        printed = capsys.readouterr()
        assert found == status, printed
        return (printed.err + printed.out).strip()

    return shell


def results(folder):
    return json.loads((folder / "monitor.json").read_text("utf-8"))


def answer(file, labels):
    table = pd.read_csv(file)
    table.assign(label=np.asarray(labels)[table.path]).to_csv(file, index=False)


def test_a_broken_column_is_found_measured_and_repaired(blobs, train, shell, tmp_path):
    for name, (size, shift) in {"old": (200, 0), "now": (300, 0.5), "new": (301, 0.5)}.items():
        rows = blobs(size, shift, seed=size)
        table = pd.DataFrame(rows["x"], columns=[*"abcdefgh"]).assign(label=rows["y"])
        table.to_csv(f"{name}.csv", index=False)
    table.assign(a=table.a + 8).drop(columns="label").to_csv("bad.csv", index=False)
    train("run", {"source": "old.csv", "target": "now.csv", "steps": 100})
    for kind in ("saved_model", "onnx", "litert"):
        shell(f"export --workdir=run --export_dir={kind} --format={kind}")
    for name in ("old.csv", "now.csv"):
        (tmp_path / name).unlink()

    models = ["--workdir=run", *(f"--export_dir={x}" for x in ("saved_model", "onnx", "litert"))]
    estimates = []
    for model in reversed(models):
        assert "like the run's target" in shell(f"monitor {model} --input=new.csv --output=out")
        assert "column 'a' went" in shell(f"monitor {model} --input=bad.csv --output=out", 1)
        found = results(tmp_path / "out")
        assert [column["name"] for column in found["moved_columns"]] == ["a"]
        estimates.append(found["estimate"])
    np.testing.assert_allclose(estimates, [found["estimate"]] * 4, atol=0.01)
    predictions = fda.load("run").predict("bad.csv").class_ids
    assert found["class_shares"] == pytest.approx(np.bincount(predictions, minlength=4) / 301)
    assert found["drifted"]
    assert "bar" in shell(
        "monitor --workdir=run --input=new.csv --output=out --min_accuracy=0.999", 1
    )

    measure = shell("label --workdir=run --input=bad.csv --output=out/ask.csv").splitlines()[-1]
    assert "no answered check row" in shell(measure.strip(), 2)
    answer("out/ask.csv", table.label)
    shell(measure.strip(), 1)
    found = results(tmp_path / "out")
    low, high = found["estimate"]
    assert low < np.mean(predictions == table.label) < high < 0.8
    assert found["action"] == "adapt"

    assert "So the new model is better." in shell(f"{found['next_command']} --steps=100")
    changes = pd.read_csv("run-2/changes.csv")
    now = pd.read_csv("run-2/predictions.csv").label
    assert changes.path.tolist() == np.flatnonzero(now != predictions).tolist()
    assert changes.before.tolist() == predictions[changes.path].tolist()
    shell("monitor --workdir=run-2 --input=bad.csv --output=out")

    (tmp_path / "out/monitor.json").write_text('{"mine": 1}')
    assert "would overwrite" in shell("monitor --workdir=run --input=new.csv --output=out", 2)
    assert "is a file" in shell("monitor --workdir=run --input=new.csv --output=new.csv", 2)
    (tmp_path / "run/reference.json").unlink()
    assert "writes it" in shell("monitor --workdir=run --input=new.csv --output=other", 2)


def test_pictures_are_monitored_as_files_or_as_an_array(photos, train, shell, tmp_path):
    train("run", photos)
    shell("export --workdir=run")
    pixels = np.array([Image.open(x) for x in sorted(photos["target"].glob("*/*.jpg"))])
    np.savez("same.npz", x=pixels)
    np.savez("dark.npz", x=pixels // 5)
    for model, batch in {
        "--workdir=run": "same.npz",
        "--export_dir=run/export": photos["target"],
    }.items():
        shell(f"monitor {model} --input={batch} --output=out")
        assert not results(tmp_path / "out")["changed"]
    shell("monitor --workdir=run --input=dark.npz --output=out", 1)
    assert (tmp_path / "out/monitor.html").read_text("utf-8").count("<img") == 12
    shell("label --export_dir=run/export --input=dark.npz --check=7")
    assert pd.read_csv("ask.csv").use.tolist() == ["check"] * 7


def test_a_class_is_added_without_the_old_data(photos, write_photos, shell, tmp_path):
    write_photos(tmp_path / "source", 16)
    (tmp_path / "more").mkdir()
    shutil.move("source/green", "more/green")
    flags = f"--target={photos['target']} --bottleneck=16 --steps=60"
    shell(f"train --source=source --backbone={photos['backbone']} --workdir=run {flags}")
    old_names = fda.load("run").class_names
    shutil.rmtree("source")
    shell(f"train --source=run,more --workdir=next {flags}")
    assert fda.load("next").class_names == [*old_names, "green"]
    changes = pd.read_csv("next/changes.csv")
    assert np.sum(changes.path.str.contains("/green/") & (changes.label == "green")) >= 18
    views = browse(tmp_path / "next/report.html")
    assert "How does it compare with the earlier run?" in views.desktop.headings
    assert views.desktop.overflow == views.phone.overflow == 0


def test_suspects_are_corrected_in_the_page(bookings, train, shell, tmp_path):
    source = bookings(120)
    true_labels = source.label.copy()
    source.loc[[50, 77], "label"] = source.label.map({"kept": "cancelled", "cancelled": "kept"})
    source[:60].to_csv("one.csv", index=False)
    source[60:].to_csv("two.csv", index=False)
    bookings(80, seed=1).to_csv("target.csv", index=False)
    train("run", {"source": "one.csv,two.csv", "target": "target.csv", "steps": 30})
    next_command = shell("label --workdir=run --suspects=3").splitlines()[-1].strip()
    assert sorted(pd.read_csv("run/review.csv").path) == [17, 50]
    assert "no answers yet" in shell(next_command, 2)

    answers = {"50": "none of these", "17": true_labels[77]}
    fill_in(tmp_path / "run/review.html", answers.get, tmp_path / "run")
    assert "would overwrite" in shell("label --workdir=run --suspects=3", 2)
    source[:60][::-1].to_csv("one.csv", index=False)  # An answer follows its example.
    assert "59 rows" in shell(next_command)
    assert pd.read_csv("run-2/suspects.csv").empty
    assert "no suspect" in shell("label --workdir=run-2 --suspects=3", 2)
    with (tmp_path / "run-2/suspects.csv").open("a") as file:
        file.write(f"two.csv:0,{true_labels[60]},kept,0.6\n")
    shell("label --workdir=run-2 --suspects=3")
    kept = pd.read_csv("run-2/review.csv").label.fillna("")
    assert sorted(kept) == sorted(["", *answers.values()])

    respelt = pd.read_csv("target.csv").replace({"paid": {True: "yes", False: "no"}})
    respelt.assign(nights=0).to_csv("new.csv", index=False)
    (tmp_path / "run/config.yaml").rename("config.yaml")
    main(["monitor", "--workdir=run", "--input=new.csv", "--output=out"])
    assert [x["name"] for x in results(tmp_path / "out")["moved_columns"]] == ["nights"]
    (tmp_path / "config.yaml").rename("run/config.yaml")
    other_source = next_command.replace("--workdir=", "--source=target.csv --workdir=")
    assert "None of the examples" in shell(other_source, 2)


def test_a_misplaced_picture_is_reviewed_from_any_folder(
    photos, write_photos, train, shell, tmp_path
):
    write_photos(tmp_path / "source", 16)
    shutil.move("source/red/3.jpg", "source/green/red.jpg")
    train("run", photos, source="source")
    with contextlib.chdir("run"):
        shell("label --workdir=. --suspects=1")
    (path,) = pd.read_csv("run/review.csv").path
    assert path == str(tmp_path / "source/green/red.jpg")


@pytest.mark.parametrize(
    "flags", ["--suspects=5 --count=5", "--input=x --count=5", "--min_accuracy=0.9"]
)
def test_a_flag_that_would_do_nothing_is_refused(shell, flags):
    assert flags.split()[-1].split("=")[0] in shell(f"label --workdir=run {flags}", 2)
