"""The stages that train a network after the frozen one: refining, and a student."""

import csv
import shutil

import keras
import numpy as np
import pytest
from keras import layers
from PIL import Image

import fisher_da_tf as fda
from fisher_da_tf.assessment import selection
from fisher_da_tf.commands.export import export
from fisher_da_tf.data.batches import Batches
from fisher_da_tf.training.watcher import Watcher

pytestmark = pytest.mark.slow


def kernel(run):
    model = keras.saving.load_model(run / "model.keras", compile=False)
    return model.backbone.weights[0].numpy()


def test_refining_trains_the_network_resumes_and_starts_anew_after_a_longer_frozen_stage(
    photos, train, tmp_path
):
    settings = photos | {"refine": "all", "refine_steps": 6, "validator": "last"}
    settings |= {"checkpoint_every": 3, "steps": 12}
    results, unbroken = train("run", settings)
    assert results["refined_kept"] and results["refined_accuracy"] > 0.9
    pretrained = keras.saving.load_model(photos["backbone"]).weights[0].numpy()
    assert 0 < np.abs(kernel(tmp_path / "run") - pretrained).max() < 0.05

    train("parts", settings, steps=6, refine_steps=3)
    assert train("parts", settings, steps=12, refine_steps=3)[0]["resumed_from_step"] == 0
    results, resumed = train("parts", settings, steps=12)
    assert results["resumed_from_step"] == 3 and resumed == unbroken
    with pytest.raises(fda.UserError, match="already at step 6, past --refine_steps=3"):
        train("parts", settings, refine_steps=3)


def test_a_refined_network_that_is_not_clearly_better_is_dropped(photos, train, monkeypatch):
    monkeypatch.setattr(selection, "is_clearly_better", lambda *_: False)
    results, predictions = train("refined", photos, refine="all", refine_steps=5)
    assert results["refined_kept"] is False
    assert predictions == train("frozen", photos)[1]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"refine": "all", "finetune": "all"}, "Use --finetune=none"),
        ({"refine": "last_stage"}, "Use --refine=none or --refine=all"),
        ({"refine": "all", "backbone": "small_cnn"}, "trains whole from the start"),
    ],
)
def test_what_cannot_be_refined_is_refused(photos, train, settings, message):
    with pytest.raises(fda.UserError, match=message):
        train("run", photos | settings)


def test_a_student_learns_the_teachers_answers_and_stands_alone(photos, tmp_path, monkeypatch):
    shutil.copytree(photos["target"], tmp_path / "target")
    (tmp_path / "target" / "other").mkdir()
    for index, noise in enumerate(np.random.default_rng(0).normal(0, 20, (20, 20, 24, 3))):
        pixels = (noise + np.array([230, 230, 20])).clip(0, 255).astype("uint8")
        Image.fromarray(pixels).save(tmp_path / "target" / "other" / f"{index}.png")
    keras.utils.set_random_seed(1)
    stages = [layers.Rescaling(1 / 127.5, -1), layers.Conv2D(7, 1, activation="relu")]
    keras.Sequential([keras.Input((7, 7, 3)), *stages]).save(tmp_path / "small.keras")
    shutil.copy(photos["backbone"], tmp_path / "large.keras")
    trained_on, chunks = {}, Batches.chunks

    def noting(batches, *arguments):
        trained_on[batches.source.shape[1:]] = batches.target_rows
        return chunks(batches, *arguments)

    monkeypatch.setattr(Batches, "chunks", noting)
    networks = {"backbone": tmp_path / "large.keras", "student": tmp_path / "small.keras"}
    settings = photos | networks | {"target": tmp_path / "target", "unknown": "other"}
    results = fda.train(**settings, student_steps=10, workdir=tmp_path / "run")
    assert results["target_accuracy_all"] > 0.9 and results["student"]["agreement"] > 0.85
    assert results["student"]["held_out"] == 8
    assert all(trained_on[shape].min() >= 8 for shape in [(1, 7), (8, 8, 3)])
    assert "How close is the student" in (tmp_path / "run" / "report.html").read_text("utf-8")
    (tuned,) = (tmp_path / "run" / "checkpoints").glob("tuned_student-*")
    assert max(tuned.iterdir()).name == "step-000000010.npz"

    for network in networks.values():
        network.unlink()
    assert kernel(tmp_path / "run").shape == (1, 1, 3, 7)
    served = fda.load(export(str(tmp_path / "run")).path).predict(tmp_path / "target")
    rows = csv.DictReader((tmp_path / "run" / "predictions.csv").read_text("utf-8").splitlines())
    assert served.labels == [row["label"] for row in rows] and served.labels.count("other") >= 15


def test_every_later_stage_goes_on_after_a_crash(photos, train, tmp_path, monkeypatch):
    settings = photos | {"refine": "all", "student": photos["backbone"], "validator": "last"}
    settings |= {"steps": 6, "refine_steps": 6, "student_steps": 6, "checkpoint_every": 3}
    _, unbroken = train("unbroken", settings)
    waiting, taken, advance = ["refined", "student", "tuned_student"], [], Watcher.advance

    def crash_after_a_checkpoint(watcher, step, losses):
        advance(watcher, step, losses)
        taken.append(step)
        if waiting and any((tmp_path / "run" / "checkpoints").glob(f"{waiting[0]}-*/step-*")):
            raise RuntimeError(waiting.pop(0))

    monkeypatch.setattr(Watcher, "advance", crash_after_a_checkpoint)
    for stage in [*waiting]:
        with pytest.raises(RuntimeError, match=f"^{stage}$"):
            train("run", settings)
    taken.clear()
    assert train("run", settings)[1] == unbroken and taken == [4, 5, 6]


def test_sure_target_examples_join_the_fisher_loss():
    model = fda.FisherDA(
        keras.Sequential([layers.Identity()]), 2, bottleneck=1, transfer="none", fisher_weight=1
    )
    model.build((None, 1))
    model.fisher_centers.centers.assign([[-1.0], [1.0]])
    logits = np.zeros((2, 2))
    batch = fda.Batch.of([[-2.0], [1.0]], [[4.0], [9.0]], logits, logits, [0, 1])
    batch = batch._replace(pseudo_labels=keras.ops.array([[0.05, 0.95], [0.2, 0.8]]))
    assert float(model.compute_losses(batch)["fisher"]) == pytest.approx(1 / 2)
    model.fisher_target_confidence = 0.9
    assert float(model.compute_losses(batch)["fisher"]) == pytest.approx((1 + 9) / 2)
