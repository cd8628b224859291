"""Whole runs: what they write, and what they may and may not depend on."""

import csv
import io
import json
import shutil

import keras
import numpy as np
import pytest
from PIL import Image
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import fisher_da_tf as fda
from fisher_da_tf.runs.config_files import load_config

pytestmark = pytest.mark.slow


def columns(predictions):
    _, *rows = csv.reader(io.StringIO(predictions))
    paths, labels, confidences = zip(*rows, strict=True)
    return list(paths), list(labels), np.array(confidences, float)


def test_the_run_folder_agrees_with_its_export(run, photos, tmp_path):
    folder = tmp_path / "run"
    printed = run("train", workdir=folder, views="ten_crop", precision="float32", **photos)
    results = json.loads((folder / "results.json").read_text())
    paths, labels, confidences = columns((folder / "predictions.csv").read_text())
    accuracy = np.mean([f"/{label}/" in path for path, label in zip(paths, labels, strict=True)])
    assert results["target_accuracy"] == accuracy > 0.9
    assert results["target_accuracy_oracle"] >= results["target_accuracy_last"]
    assert f"source only {results['source_only_accuracy']:.1%}" in printed
    fixed = {"format_version": 3, "steps": 30, "resumed_from_step": 0, "replicas": 1}
    assert results.items() >= (fixed | {"class_names": ["blue", "green", "red"]}).items()
    assert results["verdict"]["headline"] in (folder / "report.html").read_text()
    assert load_config(str(folder / "config.yaml")).views == "ten_crop"
    curves = EventAccumulator(str(folder / "logs" / "adapted")).Reload()
    assert [event.step for event in curves.Tensors("loss/fisher")] == [10, 20, 30]

    run("export", workdir=folder)
    run("predict", export_dir=folder / "export", input=photos["target"], output=tmp_path / "p.csv")
    served = columns((tmp_path / "p.csv").read_text())
    assert served[:2] == (paths, labels)
    np.testing.assert_allclose(served[2], confidences, atol=1e-4)


def test_scrambled_target_labels_change_no_prediction(train, photos, tmp_path):
    """The images move to random class folders, which also changes their order."""
    rng, moved = np.random.default_rng(0), {}
    for index, path in enumerate(sorted(photos["target"].glob("*/*"))):
        moved[str(path)] = tmp_path / "target" / rng.choice(["red", "blue"]) / f"{index}.jpg"
        moved[str(path)].parent.mkdir(exist_ok=True, parents=True)
        shutil.copy(path, moved[str(path)])
    honest, predictions = train("honest", photos)
    scrambled, other = train("scrambled", photos, target=tmp_path / "target")
    assert scrambled["target_accuracy"] < 0.6 < honest["target_accuracy"]
    for key in ("selected_step", "steps", "source_only_selected", "estimated_accuracy", "verdict"):
        assert scrambled[key] == honest[key]
    rows = (line.split(",", 1) for line in predictions.splitlines()[1:])
    assert {f"{moved[path]},{rest}" for path, rest in rows} == set(other.splitlines()[1:])
    assert train("other seed", photos, seed=1)[1] != predictions


def test_the_source_only_model_owes_nothing_to_the_target(train, vectors, blobs, tmp_path):
    np.savez(tmp_path / "far.npz", x=blobs(50, shift=9.0)["x"])
    train("near", vectors, steps=10)
    results, _ = train("far", vectors, steps=10, target=tmp_path / "far.npz")
    assert not any("accuracy" in key for key in results.keys() - {"estimated_accuracy"})
    near, far = (
        np.load(next((tmp_path / name / "checkpoints" / "source_only").iterdir()))
        for name in ("near", "far")
    )
    assert "weights/head/classifier/kernel" in near
    for name in (name for name in near if name.startswith("weights/")):
        np.testing.assert_array_equal(near[name], far[name])


class Saboteur(fda.FisherDA):
    def compute_losses(self, batch):
        return {"flat": keras.ops.mean(batch.target_logits[:, 1:] - batch.target_logits[:, :1])}


def test_the_source_only_model_is_kept_when_adaptation_harms(train, vectors, tmp_path):
    results, _ = train("run", vectors, model_class=Saboteur)
    assert results["source_only_selected"]
    assert results["target_accuracy"] == results["source_only_accuracy"] > 0.8
    assert results["target_accuracy_last"] == 0.25
    assert "source-only model was kept" in results["verdict"]["headline"]
    target = np.load(vectors["target"])
    saved = keras.saving.load_model(tmp_path / "run" / "model.keras")
    assert np.mean(np.argmax(saved(target["x"]), 1) == target["y"]) == results["target_accuracy"]


@pytest.mark.parametrize(("source_size", "target_size"), [(5, 1), (2000, 3), (6, 6000)])
def test_tiny_and_unequal_domains(vectors, blobs, tmp_path, source_size, target_size):
    """The small sources have classes with one example."""
    np.savez(tmp_path / "source.npz", **blobs(source_size))
    np.savez(tmp_path / "target.npz", **blobs(target_size, seed=1))
    paths = {name: tmp_path / f"{name}.npz" for name in ("source", "target")}
    results = fda.train(**vectors | paths, workdir=tmp_path / "run", validator="iwcv")
    rows, _, confidences = columns((tmp_path / "run" / "predictions.csv").read_text())
    assert rows == [str(row) for row in range(target_size)]
    assert np.isfinite(confidences).all() and results["target_accuracy"] > 0.4


def test_names_stay_text(run, photos, tmp_path):
    shutil.copytree(photos["source"], tmp_path / "source")
    (tmp_path / "source" / "red").rename(tmp_path / "source" / "=1+1")
    (tmp_path / "source" / "blue").rename(tmp_path / "source" / "<b>")
    (tmp_path / "flat").mkdir()
    for colour in ("red", "blue"):
        Image.new("RGB", (9, 9), colour).save(tmp_path / "flat" / f"<i>{colour}.png")
    domains = {"source": tmp_path / "source", "target": tmp_path / "flat"}
    run("train", **photos | domains, workdir=tmp_path / "run")
    assert columns((tmp_path / "run" / "predictions.csv").read_text())[1] == ["<b>", "'=1+1"]
    page = (tmp_path / "run" / "report.html").read_text()
    assert "&lt;b&gt;" in page and "<i>red" not in page


def test_patience_stops_a_run(train, vectors, monkeypatch):
    monkeypatch.setattr("fisher_da_tf.assessment.validators.AMI.note", lambda *_: next(scores))
    scores = iter([0.0] * 9 + [0.2, 0.5, 0.4, 0.3])  # The source-only model comes first.
    results, _ = train("run", vectors, steps=90, patience=20, validator="ami")
    assert (results["selected_step"], results["steps"]) == (20, 40)


def test_a_loss_that_turns_nan_gives_one_message(run, vectors, tmp_path):
    error = run("train", 2, workdir=tmp_path, learning_rate=1e9, **vectors)
    assert error.count("Error: ") == 1 and "Lower --learning_rate" in error
    run("train", workdir=tmp_path, **vectors)  # Without a checkpoint, the folder is still free.
    assert "held step 30, and training had no more" in run("train", workdir=tmp_path, **vectors)


@pytest.mark.parametrize("batch_norm", ["frozen", "batch"])
def test_a_tuned_backbone_is_the_one_that_is_saved(train, photos, tmp_path, batch_norm):
    settings = {"finetune": "all", "batch_norm": batch_norm, "precision": "float32", "steps": 10}
    paths, _, confidences = columns(train("run", photos, **settings)[1])
    model = keras.saving.load_model(tmp_path / "run" / "model.keras")
    images = np.stack([Image.open(path) for path in paths])
    np.testing.assert_allclose(np.max(model(images), axis=1), confidences, atol=2e-3)
    before = keras.saving.load_model(photos["backbone"]).weights
    changed = {
        old.name
        for old, new in zip(before, model.backbone.weights, strict=True)
        if not np.array_equal(old, new)
    }
    assert "kernel" in changed and ("moving_mean" in changed) == (batch_norm == "batch")


def test_images_damaged_inside_are_all_listed_or_skipped(run, train, photos, tmp_path):
    target = shutil.copytree(photos["target"], tmp_path / "target")
    for name in ("red", "blue"):
        Image.new("RGB", (9, 9), name).save(path := target / name / "bad.png")
        path.write_bytes(path.read_bytes()[:43] + bytes(8) + path.read_bytes()[51:])
    error = run("train", 2, **photos | {"target": target, "workdir": tmp_path / "run"})
    assert error.count("bad.png cannot be decoded") == 2 and "--skip_unreadable" in error
    _, predictions = train("run", photos, target=target, skip_unreadable=True)
    assert len(columns(predictions)[0]) == 60


def test_negative_class_numbers_are_written_as_they_are(train, vectors, blobs, tmp_path):
    np.savez(tmp_path / "source.npz", x=blobs(120)["x"], y=blobs(120)["y"] - 2)
    _, predictions = train("run", vectors, source=tmp_path / "source.npz")
    assert set(columns(predictions)[1]) == {"-2", "-1", "0", "1"}


class OwnPool(fda.FisherDA):
    def pool(self, inputs, training=False):
        return -super().pool(inputs, training)


class OwnEmbed(fda.FisherDA):
    def embed(self, inputs, domain="target", training=False):
        return -super().embed(inputs, domain, training)


def test_a_run_reports_on_the_subclass_that_it_saves(train, photos, tmp_path):
    settings = photos | {"precision": "float32", "validator": "last"}
    paths, _, confidences = columns(train("run", settings, model_class=OwnPool)[1])
    model = keras.saving.load_model(tmp_path / "run" / "model.keras", {"OwnPool": OwnPool})
    images = np.stack([Image.open(path) for path in paths])
    np.testing.assert_allclose(np.max(model(images), axis=1), confidences, atol=2e-3)
    with pytest.raises(fda.UserError, match="OwnEmbed overrides `embed`"):
        train("other", settings, model_class=OwnEmbed)


def test_the_baseline_without_adaptation_says_what_it_is(run, vectors, tmp_path):
    off = {"fisher": "none", "transfer": "none", "pseudo_label_weight": 0, "center_domains": False}
    printed = run("train", workdir=tmp_path, **vectors, **off)
    assert "Selected the source-only model" in printed and "adapted (" not in printed
    results = json.loads((tmp_path / "results.json").read_text())
    assert results["source_only_selected"] and not results["adapted"]
    assert "leave the target out" in (tmp_path / "report.html").read_text()


def test_a_report_that_fails_costs_nothing_else_and_leaves_nothing_old(
    vectors, tmp_path, monkeypatch
):
    fda.train(**vectors | {"steps": 10}, workdir=tmp_path, validator="last")
    monkeypatch.setattr("fisher_da_tf.report.page.feature_maps", lambda _: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        fda.train(**vectors, workdir=tmp_path, validator="last")
    assert json.loads((tmp_path / "results.json").read_text())["selected_step"] == 30
    assert not (tmp_path / "report.html").exists()
    model = keras.saving.load_model(tmp_path / "model.keras")
    confidences = columns((tmp_path / "predictions.csv").read_text())[2]
    saved = np.max(model(np.load(vectors["target"])["x"]), axis=1)
    np.testing.assert_allclose(saved, confidences, atol=1e-5)


@pytest.mark.slow
def test_a_stretch_of_skipped_steps_stops_a_run(vectors, train):
    class Overflowing(fda.FisherDA):
        def compute_losses(self, batch):
            zero = keras.ops.sum(batch.source_features - batch.source_features)
            return super().compute_losses(batch) | {"steep": keras.ops.sqrt(zero)}

    with pytest.raises(fda.UserError, match="--precision=float32"):
        train("run", vectors, model_class=Overflowing, precision="mixed_float16")
