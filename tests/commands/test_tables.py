"""A table as people keep it, from training to every export."""

import csv
import io
import runpy
from types import SimpleNamespace

import keras
import numpy as np
import pandas as pd
import pytest
import tensorflow as tf

import fisher_da_tf as fda
from tests.serving import stand_ins

pytestmark = pytest.mark.slow


def write(path, columns):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([columns, *zip(*columns.values(), strict=True)])
    return path


def tables(blobs, is_messy):
    for shift in (0, 1):
        x, y = blobs(120, shift, shift).values()
        columns = {name: [*x[:, at]] for at, name in enumerate("abcdefgh")}
        columns["b"][::9] = ["?"] * 14
        if is_messy:
            columns = dict(reversed(columns.items())) | {
                "a": x[:, 0] * 1e-9,
                "customer_id": np.argsort(np.argsort(y)) + 1000 * shift,
                "flag": shift * np.arange(120) * 4.0,
                "day": ["2024-01-31"] * 120,
                "leak": y * (1 - shift),
            }
        yield columns | {"label": y}


def test_a_messy_table_gives_the_clean_ones_answers_everywhere(blobs, tmp_path, train, run, capsys):
    settings, found = {"bottleneck": 16, "steps": 50}, {}
    for name, more in {"clean": {}, "messy": {"ignore_columns": "leak"}}.items():
        source, target = tables(blobs, name == "messy")
        files = {
            "source": write(tmp_path / "s.csv", source),
            "target": write(tmp_path / "t.csv", target),
        }
        results, predictions = train(name, settings | files | more)
        found[name] = np.loadtxt(predictions.splitlines()[1:], delimiter=",")[:, :3]
    np.testing.assert_allclose(found["messy"], found["clean"], atol=2e-3)
    assert results["target_accuracy"] > 0.9
    said = capsys.readouterr().err
    assert "120 rows in 4 classes: '0', '1', '2', '3'. The smallest is '0', with 30" in said
    assert "Columns taken as number (8): 'h', 'g'" in said

    del target["flag"]
    target["customer_id"] = ["C1"] * 120
    for kind in ("saved_model", "litert", "onnx"):
        printed = run("export", workdir=tmp_path / "messy", format=kind, export_dir=tmp_path / kind)
        assert "Agreement with the run: 100.0% of 120" in printed
        classifier = fda.load(tmp_path / kind)
        assert classifier.columns == [*"hgfedcba", "customer_id", "flag"]
        answers = classifier.predict(target)
        np.testing.assert_allclose(answers.confidences, found["messy"][:, 2], atol=1e-4)
    printed = run("export", workdir=tmp_path / "messy", format="onnx", quantize="int8")
    assert "% of 60 examples" in printed
    assert "needs --format" in run("export", 2, workdir=tmp_path / "messy", quantize="int8")

    # What a run left out stays out of one that has only its summary.
    train("later", settings | files, source=tmp_path / "messy")
    assert fda.load(tmp_path / "later").runtime.about.used == [*range(8)]
    assert fda.label(tmp_path / "later", count=3, check=3).teach == 3
    with pytest.raises(fda.UserError, match="the source's own data"):
        train("refused", settings | files, ignore_columns="a", source=tmp_path / "messy")
    files["target"].unlink()
    flags = {"workdir": tmp_path / "messy", "format": "onnx", "quantize": "int8"}
    assert "Give some with --input" in run("export", 2, **flags)


@pytest.fixture(scope="module")
def mixed(tmp_path_factory, bookings):
    """A run on every type of column, with nothing but its three paths and fewer steps."""
    folder = tmp_path_factory.mktemp("mixed")
    bookings(400).to_csv(folder / "source.csv", index=False)
    bookings(300, seed=1).to_csv(folder / "target.csv", index=False)
    paths = {name: folder / f"{name}.csv" for name in ("source", "target")}
    results = fda.train(**paths, workdir=folder / "run", steps=150)
    predictions = pd.read_csv(folder / "run" / "predictions.csv")
    return SimpleNamespace(**paths, run=folder / "run", results=results, predictions=predictions)


def check_printed(printed, mixed):
    found = pd.read_csv(io.StringIO(printed), sep="\t", names=["row", "label", "confidence"])
    assert found.label.tolist() == mixed.predictions.label.tolist()
    np.testing.assert_allclose(found.confidence, mixed.predictions.confidence, atol=1e-3)


@pytest.mark.parametrize("column", ["class", "paid", "día", "self"])
def test_any_type_of_column_can_decide(bookings, tmp_path, column):
    source, target = (bookings(400, seed)[[column, "nights", "label"]] for seed in (0, 1))
    results = fda.train(source=source, target=target, workdir=tmp_path, steps=100)
    assert results["source_only_accuracy"] > 0.85


def test_the_id_is_carried_along(mixed, run, tmp_path):
    assert mixed.results["target_accuracy"] > 0.95
    ids = pd.read_csv(mixed.target).BookingId
    assert mixed.predictions.BookingId.tolist() == ids.tolist()
    run("predict", workdir=mixed.run, input=mixed.target, output=tmp_path / "again.csv")
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "again.csv"), mixed.predictions, atol=1e-3)
    run("label", workdir=mixed.run, output=tmp_path / "ask.csv")
    for page in (tmp_path / "ask.html", mixed.run / "report.html"):
        assert any(booking in page.read_text() for booking in ids)


def test_a_saved_model_takes_raw_rows_over_rest(mixed, run, repository, capsys, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    assert "Agreement with the run: 100.0%" in run("export", workdir=mixed.run)
    (encoding,) = mixed.run.glob("export/1/*/encoding.json")
    client = runpy.run_path(str(repository / "examples" / "rest_rows.py"))["main"]
    with stand_ins.rest_server(stand_ins.Session(encoding.parents[1])) as address:
        client([str(encoding), str(mixed.target), f"--server={address}"])
    check_printed(capsys.readouterr().out, mixed)
    answers = fda.load(encoding.parents[1]).predict(pd.read_csv(mixed.target))
    assert list(answers.labels) == mixed.predictions.label.tolist()


@pytest.mark.parametrize(("kind", "name"), [("litert", "model.tflite"), ("onnx", "model.onnx")])
def test_single_files_encode_from_their_own_folder(
    mixed, run, repository, tmp_path, capsys, kind, name
):
    assert "run: 100.0%" in run("export", workdir=mixed.run, format=kind, export_dir=tmp_path / "f")
    answers = fda.load(tmp_path / "f").predict(mixed.target)
    np.testing.assert_allclose(answers.confidences, mixed.predictions.confidence, atol=1e-3)
    client = runpy.run_path(str(repository / "examples" / "table_predict.py"))["main"]
    client(str(tmp_path / "f" / name), str(mixed.target))
    check_printed(capsys.readouterr().out, mixed)
    run("export", workdir=mixed.run, format=kind, quantize="int8", export_dir=tmp_path / "int8")
    assert (
        np.mean(fda.load(tmp_path / "int8").predict(mixed.target).class_ids == answers.class_ids)
        > 0.95
    )


def test_the_keras_model_takes_raw_columns(mixed):
    model = keras.saving.load_model(mixed.run / "model.keras")
    table = pd.read_csv(mixed.target, dtype=str, keep_default_na=False)
    columns = {name: tf.constant(table[name].tolist()) for name in model.table_encoder.dtypes}
    columns["nights"] = pd.to_numeric(table.nights).to_numpy("float32")
    for logits in (model(columns), model.predict(columns, verbose=0)):
        labels = np.array(model.class_names)[np.argmax(logits, axis=1)]
        assert labels.tolist() == mixed.predictions.label.tolist()


def test_a_run_as_the_source_passes_on_its_encoding_and_its_label_column(bookings, tmp_path):
    tables = [bookings(200, seed).rename(columns={"label": "outcome"}) for seed in range(3)]
    first = {"source": tables[0], "target": tables[1], "label_column": "outcome"}
    fda.train(**first, workdir=tmp_path / "first", steps=50)
    results = fda.train(
        source=tmp_path / "first", target=tables[2], workdir=tmp_path / "b", steps=50
    )
    assert results["target_accuracy"] > 0.9


def test_frames_and_pairs_give_what_their_files_give(mixed, run, tmp_path):
    source = pd.read_csv(mixed.source)
    pair = source.drop(columns="label"), source.label
    fda.train(source=pair, target=pd.read_csv(mixed.target), workdir=tmp_path, steps=150)
    found = pd.read_csv(tmp_path / "predictions.csv")
    pd.testing.assert_frame_equal(found, mixed.predictions, atol=1e-3)
    assert "run: 100.0%" in run("export", workdir=tmp_path)


def test_arrays_train(blobs, tmp_path):
    source, target = (tuple(blobs(120, shift, shift).values()) for shift in (0, 1))
    results = fda.train(source=source, target=target, workdir=tmp_path, steps=50)
    assert results["target_accuracy"] > 0.9
