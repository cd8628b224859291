"""Several sources, and earlier runs in a source's place."""

import shutil

import numpy as np
import pytest
from PIL import Image

import fisher_da_tf as fda
from fisher_da_tf.commands.export import export
from fisher_da_tf.commands.predict import evaluate
from fisher_da_tf.data.readers.options import Reading

pytestmark = pytest.mark.slow


def write_table(path, x, y, columns="abcdefgh"):
    order = ["abcdefgh".index(name) for name in columns]
    rows = (",".join(map(str, [*row[order], label])) for row, label in zip(x, y, strict=True))
    path.write_text("\n".join([",".join([*columns, "label"]), *rows]), "utf-8")
    return path


def test_a_poor_source_gets_no_weight_but_for_a_class_that_only_it_has(blobs, tmp_path, train):
    good, poor, target = blobs(120), blobs(400, seed=2), blobs(100, 0.5, seed=1)
    mixed = poor["y"] < 3
    poor["y"][mixed] = np.random.default_rng(0).permutation(poor["y"][mixed])
    rows = good["y"] < 3
    np.savez(tmp_path / "poor, old.npz", **poor)
    sources = [write_table(tmp_path / "good.csv", good["x"][rows], good["y"][rows])]
    sources.append(tmp_path / "poor, old.npz")
    settings = {"target": write_table(tmp_path / "t.csv", *target.values(), "hgfedcba")}
    settings |= {"backbone": "mlp", "bottleneck": 16, "steps": 40, "checkpoint_every": 20}
    results, predictions = train("run", settings, source=sources)
    weights = [results["source_weights"][str(path)] for path in sources]
    assert weights == pytest.approx([90 / 190, 100 / 190], abs=0.02)
    assert results["target_accuracy"] > 0.93

    # In the other order it is the same run, which goes on from where it stopped.
    train("halves", settings, source=f"{sources[1]},{sources[0]}", steps=20)
    fda.train(tmp_path / "halves" / "config.yaml", steps=40, workdir=tmp_path / "halves")
    assert (tmp_path / "halves" / "predictions.csv").read_text() == predictions


def test_folders_and_arrays_of_images_mix_and_the_report_shows_their_weights(photos, tmp_path):
    files = sorted(path for path in photos["source"].rglob("*.jpg") if path.parent.name != "blue")
    x, y = [np.array(Image.open(path)) for path in files], [path.parent.name for path in files]
    np.savez(tmp_path / "<b>.npz", x=x[::2], y=y[::2])
    shutil.copytree(photos["source"] / "blue", tmp_path / "more" / "blue")
    shutil.copytree(photos["source"] / "red", tmp_path / "more" / "red")
    sources = [tmp_path / "<b>.npz", tmp_path / "more"]
    results = fda.train(**photos | {"source": sources}, workdir=tmp_path / "run")
    assert results["class_names"] == ["blue", "green", "red"] and results["target_accuracy"] > 0.9
    report = (tmp_path / "run" / "report.html").read_text("utf-8")
    section = report.partition('<section id="sources">')[2].partition("</section>")[0]
    assert (
        "&lt;b&gt;.npz" in section
        and f"{results['source_weights'][str(sources[1])]:.0%}" in section
    )


@pytest.mark.parametrize("finetune", ["none", "all"])
def test_a_run_stands_in_for_a_source_a_backbone_and_a_cache_that_are_gone(
    photos, write_photos, tmp_path, train, finetune
):
    gone = tmp_path / "gone"
    shutil.copytree(photos["source"], gone / "source")
    shutil.copy(photos["backbone"], gone / "net.keras")
    own = {"source": gone / "source", "backbone": gone / "net.keras", "cache_dir": gone / "cache"}
    train("first", photos | own, finetune=finetune)
    shutil.rmtree(gone)
    settings = {"source": tmp_path / "first", "target": write_photos(tmp_path / "next", 12, 15)}
    settings |= {"steps": 30, "cache_dir": tmp_path / "cache"}
    results, predictions = train("second", settings)
    assert results["target_accuracy"] > 0.9
    for refused, message in [
        ({"backbone": "resnet18"}, "cannot be used with --backbone=resnet18"),
        ({"config": "best"}, "cannot be used with --backbone=siglip2_base"),
        ({"finetune": "all"}, "needs the source's images"),
    ]:
        with pytest.raises(fda.UserError, match=message):
            train("refused", settings, **refused)
    if finetune == "all":
        return

    # Month by month: the summary passes on unchanged, and the earlier runs may go.
    shutil.rmtree(tmp_path / "first")
    assert train("third", settings, source=tmp_path / "second")[1] == predictions
    assert fda.label(tmp_path / "second", count=2, check=2).page.is_file()
    served = fda.load(export(str(tmp_path / "third")).path)
    assert (
        evaluate(served, str(settings["target"]), Reading()).overall == results["target_accuracy"]
    )


def test_a_run_mixes_with_data_and_says_why_it_cannot_be_a_source(vectors, blobs, tmp_path, train):
    train("first", vectors)
    more = blobs(60, seed=3)
    np.savez(tmp_path / "more.npz", x=more["x"][:, ::-1], y=more["y"] + 4)
    sources = [tmp_path / "more.npz", tmp_path / "first"]
    results, _ = train("both", {"target": vectors["target"], "steps": 30}, source=sources)
    assert results["class_names"] == list("01234567") and results["target_accuracy"] > 0.85
    summary = tmp_path / "first" / "summary.npz"
    summary.write_bytes(summary.read_bytes()[:-100])
    with pytest.raises(fda.UserError, match=r"summary\.npz is damaged"):
        train("damaged", vectors, source=tmp_path / "first")
    summary.unlink()
    with pytest.raises(fda.UserError, match="cannot stand in for its source"):
        train("unfinished", vectors, source=tmp_path / "first")
    with pytest.raises(fda.UserError, match=r"source\.npz twice"):
        train("twice", vectors, source=[vectors["source"]] * 2)


def test_labels_a_run_a_second_source_and_unknown_resume_together(vectors, blobs, tmp_path, train):
    train("first", vectors, steps=10)
    np.savez(tmp_path / "more.npz", **blobs(60, seed=3))
    rows = "".join(f"{row},{row % 4}\n" for row in range(12))
    (tmp_path / "ask.csv").write_text(f"path,label\n{rows}")
    settings = vectors | {"source": [tmp_path / "first", tmp_path / "more.npz"], "unknown": "other"}
    settings["target_labels"] = tmp_path / "ask.csv"
    _, unbroken = train("run", settings)
    for newest in (tmp_path / "run" / "checkpoints").rglob("step-*30.npz"):
        newest.unlink()  # As a kill in the last round leaves it.
    results, resumed = train("run", settings)
    assert results["resumed_from_step"] == 20 and resumed == unbroken
