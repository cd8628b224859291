"""A table as people keep it, from training to every export."""

import csv

import numpy as np
import pytest

import fisher_da_tf as fda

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
    settings, found = {"backbone": "mlp", "bottleneck": 16, "steps": 50}, {}
    for name, more in {"clean": {}, "messy": {"ignore_columns": "leak"}}.items():
        source, target = tables(blobs, name == "messy")
        files = {
            "source": write(tmp_path / "s.csv", source),
            "target": write(tmp_path / "t.csv", target),
        }
        results, predictions = train(name, settings | files | more)
        found[name] = np.loadtxt(predictions.splitlines()[1:], delimiter=",")
    np.testing.assert_allclose(found["messy"], found["clean"], atol=2e-3)
    assert results["target_accuracy"] > 0.9
    said = capsys.readouterr().err
    assert "120 rows in 4 classes: '0', '1', '2', '3'. The smallest is '0', with 30" in said
    assert "Columns used (8): 'h', 'g'" in said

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


def test_data_in_memory_is_named_as_unsupported():
    with pytest.raises(fda.UserError, match="a ndarray is not supported"):
        fda.train(source=np.ones((2, 2)), target="t", workdir="w")
