"""Runs that start from class names. A stand-in text encoder knows the three colours."""

import dataclasses

import numpy as np
import pandas as pd
import pytest

import fisher_da_tf as fda
from fisher_da_tf.backbones.backbone import chain
from fisher_da_tf.commands.steps import encoders
from fisher_da_tf.data.readers.class_names import read_class_names
from fisher_da_tf.errors import UserError
from fisher_da_tf.runs.config_files import load_config, save_config
from tests.commands.conftest import COLOURS


@pytest.fixture
def named(photos, monkeypatch):
    """The settings of such a run. Its backbone reads names, and any other does not."""
    load = encoders.load_backbone

    def load_with_text(name, *args, **kwargs):
        backbone = load(name, *args, **kwargs)

        def embed(texts, precision):
            colours = [next(x for word, x in COLOURS.items() if word in text) for text in texts]
            plain = np.broadcast_to(np.float32(colours)[:, None, None], (len(texts), 14, 14, 3))
            return np.array(chain(backbone.stages, backbone.input_shape)(plain), "float32")

        is_own = name == str(photos["backbone"])
        return dataclasses.replace(backbone, text_encoder=embed if is_own else None)

    monkeypatch.setattr(encoders, "load_backbone", load_with_text)
    return photos | {"source": "", "classes": [*COLOURS], "precision": "float32"}


@pytest.mark.slow
def test_names_alone_train_a_model_that_takes_labels_and_exports(named, tmp_path, run):
    folder = tmp_path / "run"
    results = fda.train(**named, workdir=folder)
    assert results["target_accuracy"] > 0.9
    assert "3 class names alone" in (folder / "report.html").read_text("utf-8")

    answers = tmp_path / "ask.csv"
    run("label", workdir=folder, count=6, check=12, output=answers)
    table = pd.read_csv(answers)
    table.assign(label=table.path.str.split("/").str[-2]).to_csv(answers, index=False)
    taught = fda.train(folder / "config.yaml", target_labels=answers, workdir=tmp_path / "taught")
    assert (taught["labels"]["teach"], taught["labels"]["check"]) == (6, 12)
    assert taught["target_accuracy"] > 0.9

    run("export", workdir=folder, export_dir=tmp_path / "export")
    red = np.full((1, 20, 20, 3), COLOURS["red"], "uint8")
    assert list(fda.load(tmp_path / "export").predict(red).labels) == ["red"]
    with pytest.raises(UserError, match=r"started from class names(.|\n)*--config="):
        fda.train(source=folder, target=named["target"], workdir=tmp_path / "next")


@pytest.mark.slow
def test_a_student_that_reads_no_names_learns_from_the_target(named, train):
    results, _ = train("run", named, student="small_cnn", steps=60, checkpoint_every=30)
    assert results["target_accuracy"] > 0.9


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"source": "photos"}, "takes the place of --source"),
        ({"classes": "red"}, "at least two"),
        ({"classes": "dark_red,Dark red"}, "read alike"),
        ({"classes": "red: a,red: b"}, "read alike"),
        ({"classes": "red: dark, deep,blue: sky"}, "where its descriptions start and end"),
        ({"classes": "red:dark,blue:sky"}, "where its descriptions start and end"),
        ({"classes": "red,: blue"}, "lacks a name"),
        ({"classes": [*map(str, range(1001))]}, "the most is 1,000"),
        ({"refine": "all"}, "needs labelled images"),
        ({"backbone": "small_cnn"}, "needs SigLIP 2"),
    ],
)
def test_what_cannot_work_is_refused(named, tmp_path, changes, message):
    with pytest.raises(UserError, match=message):
        fda.train(**named | changes, workdir=tmp_path / "run")


def test_a_table_cannot_start_from_names(vectors, tmp_path):
    with pytest.raises(UserError, match="is for images"):
        fda.train(classes="a,b", target=vectors["target"], workdir=tmp_path / "run")


@pytest.mark.parametrize(
    "text",
    [
        "classes:\n  no: bottles, jars\n  16:9_screen:\n",
        "classes:\n  - no: bottles, jars\n  - 16:9_screen\n",
        "classes: ['no: bottles, jars', '16:9_screen']\n",
    ],
)
def test_a_description_is_read_and_stored_however_yaml_has_it(tmp_path, text):
    (tmp_path / "mine.yaml").write_text(text)
    save_config(load_config(str(tmp_path / "mine.yaml")), tmp_path / "stored.yaml")
    source, labels = read_class_names(load_config(str(tmp_path / "stored.yaml")).classes)
    named = set(zip(source.ids, labels.names, strict=True))
    assert {("no, bottles, jars", "no"), ("16:9 screen", "16:9_screen")} < named
