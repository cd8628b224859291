"""Whole runs that are hard, open, harmful or broken, and what they say of themselves."""

import json
import shlex
import shutil

import keras
import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter
from PIL import Image

import fisher_da_tf as fda
from fisher_da_tf.cli.main import main
from fisher_da_tf.serving.loading import LoadedExport
from fisher_da_tf.training.stepping import Stepper
from tests.report.browser import browse

pytestmark = pytest.mark.slow


@pytest.fixture
def table(tmp_path):
    """Writes two domains of blobs, and returns the settings of a run on them."""

    def table(counts, target_counts, shift=0.0, labelled=True, width=32):
        rng = np.random.default_rng(0)
        centres = 2 * rng.normal(size=(len(target_counts), width))
        for name, sizes, offset in (("source", counts, 0), ("target", target_counts, shift)):
            y = np.repeat(np.arange(len(sizes)), sizes)
            x = centres[y] + rng.normal(offset, size=(len(y), width))
            np.savez(tmp_path / f"{name}.npz", x=x, **{"y": y} if labelled or not offset else {})
        paths = {name: tmp_path / f"{name}.npz" for name in ("source", "target")}
        return paths | {"backbone": "mlp", "steps": 100}

    return table


def first_screen(folder):
    """Checks that the report leads with the words of `results.json`, and returns both."""
    results, views = (
        json.loads((folder / "results.json").read_text()),
        browse(folder / "report.html"),
    )
    text, verdict = " ".join(views.desktop.first_screen.split()), results["verdict"]
    assert views.desktop.overflow == views.phone.overflow == 0
    leading = verdict["headline"], verdict["reason"], *verdict["warnings"]
    if "measured_advice" in results:
        leading = "target's labels", results["measured_advice"]["next_step"]
    for words in leading:
        assert words in text
    return results, text, views.desktop


def test_a_huge_class_does_not_drown_the_others(train, table):
    results, _ = train("run", table([20_000, 20, 20, 20, 20], [60] * 5))
    assert min(results["target_accuracy"], results["source_only_accuracy"]) > 0.98


def test_small_batches_learn_and_wild_values_do_not_upset_them(train, table):
    settings = table([30] * 10, [30] * 10, shift=0.3)
    target = dict(np.load(settings["target"]))
    target["x"][::10, 0] = 1e4
    np.savez(settings["target"], **target)
    assert train("run", settings, batch_size=4, steps=300)[0]["target_accuracy_last"] > 0.97


def test_an_unlabelled_run_of_many_classes_says_the_same_everywhere(run, table, tmp_path):
    printed = run(
        "train", **table([4] * 120, [5] * 120, 0.3, labelled=False), workdir=tmp_path / "r"
    )
    results, text, view = first_screen(tmp_path / "r")
    verdict, (low, high) = results["verdict"], results["verdict"]["estimate"]
    assert low > 0.8 and verdict["action"] == "export" and f"{low:.0%} to {high:.0%}" in printed
    for words in (verdict["headline"], verdict["next_step"], results["next_command"]):
        assert words in printed and words in text
    headings = " ".join(view.headings)
    assert headings.index("do next") < headings.index("weak") < headings.index("train")
    assert main(shlex.split(results["next_command"])[1:]) == 0


class Misleading(fda.Teacher):
    def label(self, source, target, num_classes):
        lesson = fda.Committee().label(source, target, num_classes)
        return fda.Lesson(np.roll(lesson.soft_labels, 1, axis=1))


def test_a_harmful_run_that_is_kept_gets_no_all_clear(table, tmp_path):
    settings = table([40] * 4, [40] * 4, 0.3) | {"pseudo_label_weight": 9, "validator": "last"}
    fda.train(**settings, teacher_class=Misleading, workdir=tmp_path / "r")
    results, text, _ = first_screen(tmp_path / "r")
    assert (results["verdict"]["outcome"], results["verdict"]["action"]) == ("harmed", "check")
    assert results["verdict"]["estimate"][1] < 0.4 and results["source_only_estimate"][0] > 0.5
    assert "did harm" in results["measured_warning"] and results["measured_warning"] in text


def test_a_run_that_diverges_leads_with_that(vectors, tmp_path):
    settings = {"fisher": "trace_difference", "fisher_weight": 0.01, "between_weight": 500}
    settings |= {"steps": 50, "checkpoint_every": 5, "max_gradient_norm": None}
    with pytest.raises(fda.UserError, match=r"fisher loss diverged.*--between_weight.*model is"):
        fda.train(**vectors | settings, workdir=tmp_path)
    results, _, _ = first_screen(tmp_path)
    assert results["verdict"]["headline"].startswith("Training diverged")
    assert (
        results["verdict"]["outcome"] == "cannot_tell"
        and "--learning_rate" in results["next_command"]
    )
    model = keras.saving.load_model(tmp_path / "model.keras")
    assert all(np.isfinite(weight).all() for weight in model.get_weights())


def test_unknown_classes_are_warned_of_and_then_answered_by_every_export(run, table, tmp_path):
    results = fda.train(**table([50] * 6, [40] * 9, shift=0.3), workdir=tmp_path / "weak")
    assert results["verdict"]["action"] == "check" and results["unknown_share"] == 0
    assert "unlike any class" in results["verdict"]["warnings"][0]
    settings = table([50] * 6, [40] * 9, shift=0.3, width=192)
    assert "none of the source's classes" in run("train", **settings, workdir=tmp_path / "r")
    closed = json.loads((tmp_path / "r" / "results.json").read_text())
    assert closed["target_accuracy_all"] == pytest.approx(closed["target_accuracy"] * 2 / 3)
    printed = run("evaluate", workdir=tmp_path / "r", input=settings["target"])
    assert f"all examples: {closed['target_accuracy_all']:.1%}" in printed
    assert main(shlex.split(closed["next_command"])[1:]) == 0
    folder = tmp_path / "r-2"
    results, _, _ = first_screen(folder)
    assert results["h_score"] > 0.95 and results["unknown_share"] == pytest.approx(1 / 3, abs=0.1)
    for own in (closed, results):
        low, high = own["verdict"]["estimate"]
        assert low <= own["target_accuracy_all"] <= high

    x = np.load(settings["target"])["x"].astype("float32")
    _, labels, confidences = np.loadtxt(
        folder / "predictions.csv", str, delimiter=",", skiprows=1
    ).T
    run("export", workdir=folder)
    run("export", workdir=folder, format="litert", export_dir=tmp_path / "device")
    lite = Interpreter(str(tmp_path / "device" / "model.tflite")).get_signature_runner()
    served = LoadedExport(folder / "export")
    for row in (0, 100, -1):
        for found in (served.run("serving_default", x[[row]]), lite(features=x[[row]])):
            assert found["label"][0].decode() == labels[row] and found["probabilities"].shape == (
                1,
                6,
            )
            assert found["confidence"][0] == pytest.approx(float(confidences[row]), abs=1e-3)
    assert (labels[-1], found["class_id"][0]) == ("unknown", -1)
    printed = run("evaluate", export_dir=folder / "export", input=settings["target"])
    assert f"all examples: {results['target_accuracy_all']:.1%}" in printed
    assert "is a class of the source" in run("train", 2, **settings, workdir=folder, unknown=3)


def test_unknown_pictures_stay_out_of_training_and_are_shown(photos, tmp_path, monkeypatch):
    target, rng = shutil.copytree(photos["target"], tmp_path / "target"), np.random.default_rng(0)
    (target / "stripes").mkdir()
    for index in range(30):
        pixels = rng.normal(255 * (np.arange(16) // 2 % 2)[:, None, None], 30, (16, 16, 3))
        Image.fromarray(pixels.clip(0, 255).astype("uint8")).save(
            target / "stripes" / f"{index}.png"
        )
    sizes, take = [], Stepper.take

    def counting(stepper, steps, labels, rows):
        sizes.append(None if rows is None else len(rows))
        return take(stepper, steps, labels, rows)

    monkeypatch.setattr(Stepper, "take", counting)
    results = fda.train(**photos | {"target": target}, unknown="<other>", workdir=tmp_path / "r")
    assert results["h_score"] > 0.9 and 54 <= sizes[-1] <= 63
    assert any("not know" in heading for heading in first_screen(tmp_path / "r")[2].headings)


def test_the_command_to_check_with_works_on_a_table(run, tmp_path, monkeypatch, blobs):
    monkeypatch.chdir(tmp_path)
    for name in ("source", "target"):
        rows = np.c_[tuple(blobs(40, seed=ord(name[0])).values())]
        np.savetxt(f"{name}.csv", rows, "%.2f", ",", header="a,b,c,d,e,f,g,h,kind", comments="")
    flags = {"source": "source.csv", "target": "target.csv", "label_column": "kind", "steps": 10}
    results = fda.train(**flags, backbone="mlp", workdir="run")
    assert results["verdict"]["action"] == "check"
    assert main(shlex.split(results["next_command"])[1:]) == 0
    assert len((tmp_path / "run" / "ask.csv").read_text().splitlines()) == 41
