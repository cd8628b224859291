"""`export`, `predict` and `evaluate`, from the command line."""

import csv
import shutil
import sys

import keras
import numpy as np
import pytest
from keras import layers
from PIL import Image

import fisher_da_tf as fda
from fisher_da_tf.runs.folder import RunFolder

pytestmark = pytest.mark.slow

COLOURS = ["red", "green", "blue"]


def save_run(path, backbone, shape, columns=None, model_class=fda.FisherDA):
    """Writes a run whose probabilities are the softmax of the backbone's three outputs."""
    model = model_class(backbone, 3, transfer="none", bottleneck=3, class_names=COLOURS)
    model.build((None, *shape))
    model.head.bottleneck.kernel.assign(np.eye(3))
    model.head.classifier.kernel.assign(np.eye(3))
    code = {} if model_class is fda.FisherDA else {"model_class": model_class.__name__}
    RunFolder(path).claim({"settings": code, "columns": columns})
    model.save(path / "model.keras")
    return path


def confidence(logits):
    return np.exp(logits).max(axis=-1) / np.exp(logits).sum(axis=-1)


def read(path):
    with path.open(newline="") as file:
        header, *rows = csv.reader(file)
    assert header == ["path", "label", "confidence"]
    ids, labels, confidences = zip(*rows, strict=True)
    return list(ids), list(labels), np.array(confidences, float)


@pytest.fixture(scope="module")
def image_run(tmp_path_factory):
    backbone = keras.Sequential([layers.Rescaling(0.01)])
    return save_run(tmp_path_factory.mktemp("run"), backbone, (4, 4, 3))


@pytest.fixture(scope="module")
def image_export(image_run):
    model = keras.saving.load_model(image_run / "model.keras")
    return fda.export_saved_model(model, image_run / "export").parent


@pytest.fixture
def vector_run(tmp_path):
    return save_run(tmp_path / "run", keras.Sequential([layers.Identity()]), (3,), ("r", "g", "b"))


@pytest.fixture
def images(tmp_path):
    """A list of more plain images than fit in a batch, not in the order of their names."""
    colours = np.random.default_rng(0).integers(0, 256, (19, 3))
    paths = [tmp_path / f"{19 - index}.png" for index in range(19)]
    for index, path in enumerate(paths):
        Image.new("RGB", (5 + index, 7), tuple(colours[index])).save(path)
    (tmp_path / "list.txt").write_text("\n".join(path.name for path in paths))
    return tmp_path / "list.txt", list(map(str, paths)), colours


def test_a_run_and_its_export_predict_in_input_order(run, image_run, image_export, images):
    listed, paths, colours = images
    output = listed.with_name("out.csv")
    for model in ({"workdir": image_run}, {"export_dir": image_export}):
        assert "Wrote 19 predictions" in run("predict", input=listed, output=output, **model)
        ids, labels, confidences = read(output)
        assert (ids, labels) == (paths, [COLOURS[i] for i in colours.argmax(axis=1)])
        np.testing.assert_allclose(confidences, confidence(colours / 100), atol=1e-5)


def test_an_image_damaged_in_the_middle_is_named_or_skipped(run, image_export, images):
    listed, paths, colours = images
    damaged, output = listed.with_name("17.png"), listed.with_name("out.csv")
    content = damaged.read_bytes()
    damaged.write_bytes(content[:43] + bytes(8) + content[51:])
    flags = {"export_dir": image_export, "input": listed, "output": output}
    assert "17.png cannot be decoded" in run("predict", 2, **flags)
    assert not output.exists()
    assert "Wrote 18 predictions" in run("predict", skip_unreadable=True, **flags)
    ids, _, confidences = read(output)
    assert ids == paths[:2] + paths[3:]
    np.testing.assert_allclose(confidences, confidence(np.delete(colours, 2, 0) / 100), atol=1e-5)


def test_evaluate_matches_classes_by_name(run, image_export, tmp_path):
    folders = {"blue": ["blue", "navy", "red"], "red": ["red"], "amber": ["orange"]}
    for name, colours in folders.items():
        (tmp_path / name).mkdir()
        for colour in colours:
            Image.new("RGB", (6, 6), colour).save(tmp_path / name / f"{colour}.png")
    assert run("evaluate", export_dir=image_export / "1", input=tmp_path).splitlines() == [
        "Accuracy: 75.0% (3 of 4)",
        "Mean over classes: 83.3%",
        "Accuracy over all examples: 60.0%, with 1 of other classes",
        "",
        "red   100.0% (1 of 1)",
        "blue   66.7% (2 of 3)",
    ]


def test_an_array_of_images_is_scored(run, image_export, tmp_path):
    pixels = np.tile(np.eye(3, dtype="uint8")[:, None, None] * 255, (1, 9, 9, 1))
    np.savez(tmp_path / "x.npz", x=pixels, y=["red", "green", "red"])
    assert "(2 of 3)" in run("evaluate", export_dir=image_export, input=tmp_path / "x.npz")


def test_columns_are_matched_by_name_in_a_run_and_in_its_export(run, vector_run, tmp_path):
    table, output = tmp_path / "table.csv", tmp_path / "out.csv"
    table.write_text("b,extra,kind,r,g\n2,9,blue,0,1\n0,9,green,3,1\n")
    assert str(vector_run / "export" / "1") in run("export", workdir=vector_run)
    for model in ({"workdir": vector_run}, {"export_dir": vector_run / "export"}):
        run("predict", input=table, output=output, **model)
        _, labels, confidences = read(output)
        assert labels == ["blue", "red"]
        np.testing.assert_allclose(confidences, confidence([[0, 1, 2], [3, 1, 0]]), atol=1e-5)
    assert "--label_column" in run("evaluate", 2, input=table, **model)
    assert "50.0% (1 of 2)" in run("evaluate", input=table, label_column="kind", **model)
    assert "none of the model's" in run("evaluate", 2, input=table, label_column="extra", **model)


def test_predict_refuses_what_it_cannot_do(run, image_run, image_export, images, tmp_path):
    listed, paths, _ = images
    np.savez(tmp_path / "vectors.npz", x=np.ones((2, 3)))
    flags = {"export_dir": image_export, "input": listed, "output": tmp_path / "out.csv"}
    for change, message in (
        ({"output": listed}, "which is an input"),
        ({"output": paths[3]}, "which is not an unedited file"),
        ({"output": tmp_path}, "is not a file"),
        ({"input": tmp_path / "vectors.npz"}, "vectors of 3 numbers, but the model takes images"),
        ({"workdir": image_run}, "exactly one of"),
        ({"export_dir": tmp_path}, "holds no SavedModel"),
    ):
        assert message in run("predict", 2, **flags | change)
    broken = shutil.copytree(image_export, tmp_path / "broken")
    (broken / "1" / "saved_model.pb").write_bytes(b"half")
    assert "is damaged" in run("predict", 2, **flags | {"export_dir": broken})


def test_missing_unfinished_and_damaged_runs(run, vector_run):
    assert "is not a run's folder" in run("export", 2, workdir=vector_run / "nowhere")
    model = vector_run / "model.keras"
    model.write_bytes(model.read_bytes()[:1000])
    assert "model.keras cannot be loaded" in run("export", 2, workdir=vector_run)
    model.unlink()
    assert f"config.yaml --workdir={vector_run}`" in run("export", 2, workdir=vector_run)
    assert not (vector_run / "export").exists()


def test_a_subclass_is_imported_only_by_its_flag(run, tmp_path, monkeypatch):
    source = tmp_path / "exported_subclass.py"
    source.write_text("import fisher_da_tf\nclass Mine(fisher_da_tf.FisherDA): pass\n")
    monkeypatch.syspath_prepend(tmp_path)
    backbone, mine = keras.Sequential([layers.Identity()]), __import__(source.stem).Mine
    workdir = save_run(tmp_path / "run", backbone, (3,), model_class=mine)
    del sys.modules[source.stem]
    assert "Add --model_class=your_file.py:Mine" in run("export", 2, workdir=workdir)
    assert source.stem not in sys.modules
    run("export", workdir=workdir, model_class=f"{source}:Mine", format="litert")
    assert (workdir / "export" / "model.tflite").is_file()


def test_a_lambda_in_a_run_is_not_loaded(run, tmp_path):
    workdir = save_run(tmp_path, keras.Sequential([layers.Lambda(lambda x: x)]), (3,))
    assert "cannot be loaded" in run("export", 2, workdir=workdir)


def test_numbered_lists_score_alike_in_train_and_evaluate(run, photos, tmp_path):
    for name in ("source", "target"):
        lines = []
        for at, path in enumerate(sorted(photos[name].rglob("*.jpg"))):
            # The target's folder says nothing of its classes.
            file = shutil.copy(path, tmp_path / f"{at}.jpg") if name == "target" else path
            lines.append(f"{file} {COLOURS.index(path.parent.name)}\n")
        (tmp_path / f"{name}.txt").write_text("".join(lines))
    lists = {name: tmp_path / f"{name}.txt" for name in ("source", "target")}
    accuracy = fda.train(**photos | lists, workdir=tmp_path / "run")["target_accuracy"]
    assert "48 images in 3 classes" in (tmp_path / "run" / "report.html").read_text("utf-8")
    run("export", workdir=tmp_path / "run")
    for model in ({"workdir": tmp_path / "run"}, {"export_dir": tmp_path / "run" / "export"}):
        assert f"Accuracy: {accuracy:.1%}" in run("evaluate", input=lists["target"], **model)
