"""The loop from a run to its questions, and from their answers to the next run."""

import csv
import json
import shlex
import shutil

import numpy as np
import pytest

import fisher_da_tf as fda
from fisher_da_tf.backbones.encoder import Encoder
from fisher_da_tf.cli.main import main
from tests.report.asking import fill_in

pytestmark = pytest.mark.slow

NAMES = np.array(["ant", "bee", "=cat", "dog", "eel"])


def read(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def write(path, rows):
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("path", "label", "use"), *rows])
    return path


def answered(rows, truth):
    return [(row["path"], row["label"] or truth[int(row["path"])], row["use"]) for row in rows]


@pytest.fixture(scope="module")
def swapped(tmp_path_factory, blobs):
    """A run whose target has two classes in each other's places, which only labels can show."""
    folder = tmp_path_factory.mktemp("swapped")
    source, target = blobs(120), blobs(200, seed=1)
    truth = NAMES[np.array([1, 0, 2, 3])[target["y"]]]
    np.savez(folder / "source.npz", x=source["x"], y=NAMES[source["y"]])
    np.savez(folder / "target.npz", x=target["x"] + 3 * np.eye(8)[7], y=truth)
    settings = {name: folder / f"{name}.npz" for name in ("source", "target")}
    settings |= {"backbone": "mlp", "bottleneck": 16, "steps": 150, "checkpoint_every": 75}
    first = fda.train(**settings, workdir=folder / "run")
    asked = fda.label(folder / "run", folder / "ask.csv", count=24, check=40)
    return settings, first, asked, truth


def test_teach_rows_mend_what_nothing_else_can_and_check_rows_measure_it(swapped, tmp_path):
    settings, first, asked, truth = swapped
    rows = read(asked.table)
    assert [row["use"] for row in rows] == ["teach"] * 24 + ["check"] * 40
    assert len({row["path"] for row in rows}) == 64 and not any(row["label"] for row in rows)
    answers = write(tmp_path / "ask.csv", answered(rows, truth))
    second = fda.train(**settings, target_labels=answers, workdir=tmp_path / "run")
    assert first["target_accuracy"] < 0.55 and second["target_accuracy_untaught"] > 0.9
    low, high = second["verdict"]["estimate"]
    assert low <= second["target_accuracy_all"] <= high and high - low < 0.15
    assert (second["verdict"]["outcome"], second["verdict"]["action"]) == ("helped", "export")
    assert (second["labels"]["teach"], second["labels"]["check"]) == (24, 40)
    assert "40 check rows" in (tmp_path / "run" / "report.html").read_text("utf-8")

    answers.unlink()  # The run keeps its own copy.
    again = read(fda.label(tmp_path / "run", tmp_path / "more.csv", count=5, check=3).table)
    kept = [(row["path"], row["label"].lstrip("'"), row["use"]) for row in again[:64]]
    assert kept == answered(rows, truth)
    assert len({row["path"] for row in again}) == len(again) == 72


def test_no_target_label_but_the_teach_rows_has_any_effect(swapped, tmp_path, train):
    settings, _, asked, truth = swapped
    rows, rng = answered(read(asked.table), truth), np.random.default_rng(0)
    settings = settings | {"steps": 20, "checkpoint_every": 10, "unknown": "other"}
    results, predictions = train("true", settings, target_labels=write(tmp_path / "a.csv", rows))
    with np.load(settings["target"]) as target:
        np.savez(tmp_path / "scrambled.npz", x=target["x"], y=rng.permutation(target["y"]))
    wrong = [(path, rng.choice([*NAMES[:4], "other", ""]), use) for path, _, use in rows[24:]]
    scrambled, same = train(
        *("scrambled", settings),
        target=tmp_path / "scrambled.npz",
        target_labels=write(tmp_path / "b.csv", wrong + rows[:24]),
    )
    labels, same_labels = (
        [row[:2] for row in csv.reader(x.splitlines())] for x in (predictions, same)
    )
    assert same_labels == labels
    assert scrambled["verdict"]["estimate"] != results["verdict"]["estimate"]
    summaries = [dict(np.load(tmp_path / name / "summary.npz")) for name in ("true", "scrambled")]
    assert all(np.array_equal(x, summaries[1][k]) for k, x in summaries[0].items() if k != "about")

    # So check rows may change in a finished run, which teach rows may not.
    judged, _ = train("true", settings, target_labels=write(tmp_path / "a.csv", rows[:24]))
    assert judged["resumed_from_step"] == 20 and judged["labels"]["check"] == 0
    with pytest.raises(fda.UserError, match="other teach rows"):
        train("true", settings, target_labels=write(tmp_path / "a.csv", rows[1:]))


def test_a_new_class_needs_the_users_word_and_none_of_these_teaches_unknown(blobs, tmp_path, train):
    source, target = blobs(120), blobs(120, seed=1)
    strangers = 5 * np.eye(8)[[5, 6] * 30] + np.random.default_rng(0).normal(size=(60, 8))
    truth = [*NAMES[target["y"]], *["eel, young", "other"] * 30]
    np.savez(tmp_path / "source.npz", x=source["x"], y=NAMES[source["y"]])
    np.savez(tmp_path / "target.npz", x=np.r_[target["x"], strangers], y=truth)
    rows = [(row, truth[row].replace("other", "None of these"), "teach") for row in range(100, 132)]
    settings = {name: tmp_path / f"{name}.npz" for name in ("source", "target")} | {
        **{"backbone": "mlp", "bottleneck": 16, "steps": 100},
        "target_labels": write(tmp_path / "ask.csv", rows),
    }
    with pytest.raises(fda.UserError, match=r"line 22.*--new_classes"):
        train("refused", settings)
    with pytest.raises(fda.UserError, match="has 'fox', but no teach row"):
        train("refused", settings, new_classes=["eel, young", "fox"])
    settings["new_classes"] = ["eel, young"]
    closed, _ = train("closed", settings)
    assert closed["verdict"]["advice"] == "allow_unknown"
    assert "“none of these” for 6" in closed["verdict"]["warnings"][0]
    results = fda.train(
        tmp_path / "closed" / "config.yaml", unknown="other", workdir=tmp_path / "o"
    )
    assert results["class_names"][-1] == "eel, young"
    answers = np.array([row["label"] for row in read(tmp_path / "o" / "predictions.csv")])
    assert np.mean(answers[132::2] == "eel, young") > 0.8
    assert np.mean(answers[133::2] == "other") > 0.85
    assert results["target_accuracy_all"] > 0.9

    # A later run knows the new class too, under the same number.
    later, _ = train("later", settings, source=tmp_path / "o", target_labels="", new_classes=[])
    assert later["class_names"] == results["class_names"] and later["target_accuracy"] > 0.85


def test_labels_teach_where_the_config_has_no_pseudo_labels(swapped, tmp_path, train):
    settings, _, _, truth = swapped
    (tmp_path / "all.csv").write_text(
        "path,label\n" + "".join(f"{row},{truth[row]}\n" for row in range(100)), "utf-8"
    )
    results, _ = train("run", settings, target_labels=tmp_path / "all.csv", pseudo_label_weight=0)
    assert results["target_accuracy_untaught"] > 0.85


def test_label_overwrites_nothing_of_value_and_its_advice_works(swapped, tmp_path, capsys):
    settings, _, asked, truth = swapped
    run, rows = asked.table.with_name("run"), answered(read(asked.table), truth)
    before = write(tmp_path / "ask.csv", rows).read_bytes()
    with pytest.raises(fda.UserError, match="To keep its answers") as refusal:
        fda.label(run, tmp_path / "ask.csv", count=3, check=0)
    assert main(shlex.split(str(refusal.value).splitlines()[-1])[1:]) == 0
    assert "keeps 64 earlier rows" in capsys.readouterr().out
    assert len(read(tmp_path / "ask-2.csv")) == 67 and (tmp_path / "ask.csv").read_bytes() == before
    for output, message in {
        run / "predictions.csv": "run's own files",
        run / "report.csv": "run's own files",
        tmp_path / "ask.html": "must be a .csv",
    }.items():
        with pytest.raises(fda.UserError, match=message):
            fda.label(run, output)
    with pytest.raises(fda.UserError, match="not both 0"):
        fda.label(run, count=0, check=0)
    with pytest.raises(fda.UserError, match="has no answers yet"):
        fda.train(**settings, target_labels=asked.table, workdir=tmp_path / "early")


def test_from_the_page_to_the_second_run_no_image_is_encoded_again(
    photos, tmp_path, monkeypatch, train
):
    shutil.copytree(photos["target"], tmp_path / "target")
    monkeypatch.chdir(tmp_path)
    train("run", photos, target="target")
    monkeypatch.chdir(tmp_path / "run")
    monkeypatch.setattr(Encoder, "encode_images", None)
    asked = fda.label(tmp_path / "run", count=6, check=5)
    listed = {row["path"] for row in read(tmp_path / "run" / "predictions.csv")}
    assert {row["path"] for row in read(asked.table)} < listed
    saved = fill_in(asked.page, lambda path: path.split("/")[1], tmp_path)
    shutil.move(saved, asked.table)
    assert main(shlex.split(asked.next_command)[1:]) == 0
    results = json.loads((tmp_path / "run-2" / "results.json").read_text("utf-8"))
    assert results["labels"] == {"teach": 6, "check": 5, "check_skipped": 0, "check_right": 5}

    next((tmp_path / "target" / "red").iterdir()).unlink()
    with pytest.raises(fda.UserError, match="no longer holds the examples"):
        fda.label(tmp_path / "run", tmp_path / "late.csv")


def test_a_later_round_checks_on_skipped_rows_too_and_takes_new_classes(swapped, tmp_path):
    _, _, asked, truth = swapped
    rows = [(row, "fox" if row == 0 else truth[row] * (row < 190), "teach") for row in range(200)]
    earlier = {"target_labels": write(tmp_path / "a.csv", rows), "new_classes": ["fox"]}
    again = fda.label(asked.table.with_name("run"), tmp_path / "b.csv", count=0, **earlier)
    checks = [int(row["path"]) for row in read(again.table) if row["use"] == "check"]
    assert sorted(checks) == [*range(190, 200)] and len(read(again.table)) == 200
    assert "--new_classes=fox" in again.next_command


def test_row_numbers_are_never_applied_to_other_rows(swapped, tmp_path, train):
    settings, _, _, truth = swapped
    arrays, answers = dict(np.load(settings["target"])), [(0, truth[0], "teach")]
    np.savez(target := tmp_path / "target.npz", **arrays)
    train("run", settings, target=target, steps=1, target_labels=write(tmp_path / "a.csv", answers))
    with pytest.raises(fda.UserError, match="are answers about"):
        fda.train(tmp_path / "run/config.yaml", target=settings["source"], workdir=tmp_path / "b")
    np.savez(target, **{name: array[::-1] for name, array in arrays.items()})
    with pytest.raises(fda.UserError, match="changed or been sorted"):
        fda.label(tmp_path / "run")
