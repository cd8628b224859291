"""`--min_accuracy`, `--accept_precision` and `suspects.csv`, through whole runs."""

import numpy as np
import pandas as pd
import pytest

import fisher_da_tf as fda

pytestmark = pytest.mark.slow


def test_every_way_to_predict_accepts_the_same_answers(vectors, blobs, tmp_path, run):
    source = blobs(120)
    source["y"][[5, 70]] = 0
    np.savez(tmp_path / "source.npz", **source)
    folder = tmp_path / "run"
    x = np.load(vectors["target"])["x"].astype("float32")
    x[1::2] = (x[1::2] + x[::2]) / 2  # Half lie between two classes.
    np.savez(tmp_path / "target.npz", x=x)
    settings = vectors | {name: tmp_path / f"{name}.npz" for name in ("source", "target")}
    settings["workdir"] = folder
    first = fda.train(**settings)
    assert "accept" not in pd.read_csv(folder / "predictions.csv")
    suspects = pd.read_csv(folder / "suspects.csv")
    assert [*suspects] == ["path", "label", "suggested", "score"]
    assert sorted(suspects.to_numpy()[:2, :3].tolist()) == [[5, 0, 1], [70, 0, 2]]

    confidences = pd.read_csv(folder / "predictions.csv").confidence
    precision = confidences.nlargest(70).mean()
    low, _ = first["verdict"]["estimate"]
    printed = run("train", **settings, accept_precision=precision, min_accuracy=low + 0.01)
    assert printed.index("To settle your bar") < printed.index("Estimated target accuracy")
    assert "Next: Before you rely on it" in printed
    assert "is an estimate" in printed
    page = (folder / "report.html").read_text("utf-8")
    for words in ("<h1>To settle your bar", "is an estimate", "row 70 (from 0)", "may be <bdi>2"):
        assert words in page

    accept = pd.read_csv(folder / "predictions.csv").accept
    assert accept.mean() == pytest.approx(0.7, abs=0.05)
    for _ in range(2):  # The second replaces the first.
        run("predict", workdir=folder, input=settings["target"], output=tmp_path / "out.csv")
    assert np.mean(pd.read_csv(tmp_path / "out.csv").accept == accept) >= 0.99
    reviewed = (tmp_path / "out.csv").read_text().replace("false", "true", 9)
    (tmp_path / "out.csv").write_text(reviewed)
    run("predict", 2, workdir=folder, input=settings["target"], output=tmp_path / "out.csv")
    assert " --count=50 " in printed
    for kind in ("saved_model", "onnx", "litert"):
        run("export", workdir=folder, export_dir=tmp_path / kind, format=kind)
        classifier = fda.load(tmp_path / kind)
        in_the_graph = classifier.runtime.run("serving_default", x)["accept"]
        np.testing.assert_array_equal(classifier.predict(x).accept, in_the_graph)
        assert np.mean(in_the_graph == accept) >= 0.99


@pytest.mark.parametrize("flag", ["min_accuracy", "accept_precision"])
def test_a_percentage_is_refused(run, flag):
    assert f"--{flag} should be less than 1" in run("train", status=2, **{flag: 90})
