"""No command loses a user's file, or takes one thing for another in silence."""

import csv
import errno
import io
import json
import os
import shlex
import shutil
import tempfile
from pathlib import Path

import keras
import keras_hub
import numpy as np
import pytest

import fisher_da_tf as fda
from fisher_da_tf.cli.main import main

pytestmark = pytest.mark.slow


def write_table(path, x, y=None):
    header = [f"f{index}" for index in range(x.shape[1])]
    if y is not None:
        header.append("label")
        x = np.c_[x, y]
    np.savetxt(path, x, "%.6g", ",", header=",".join(header), comments="")


@pytest.fixture(scope="module")
def finished(tmp_path_factory, blobs):
    folder = tmp_path_factory.mktemp("finished")
    write_table(folder / "source.csv", **blobs(120))
    write_table(folder / "target.csv", blobs(100, shift=0.5, seed=1)["x"])
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        fda.train(source="source.csv", target="target.csv", backbone="mlp", steps=30, workdir="run")
    config = folder / "run" / "config.yaml"
    config.write_text(config.read_text().replace(f"{folder}/", ""))
    return folder


@pytest.fixture
def in_a_copy(finished, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(finished, tmp_path / "copy"))


def answer_truly(path):
    header, *rows = csv.reader(Path(path).read_text().splitlines())
    for row in rows:
        row[1] = str(int(row[0]) % 4)
    Path(path).write_text("\n".join(map(",".join, [header, *rows])))


@pytest.mark.usefixtures("in_a_copy")
def test_an_output_replaces_only_an_earlier_one_of_its_kind(run):
    for _ in range(2):
        run("predict", workdir="run", input="target.csv", output="out.csv")
        run("label", workdir="run", output="ask.csv", count=5, check=5)
    answer_truly("ask.csv")
    Path("link.csv").symlink_to("source.csv")
    Path("notes.html").write_text("Mine")
    before = {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}

    theirs = ["ask.csv", "target.csv", "link.csv", "run/predictions.csv"]
    for output in (*theirs, "run/model.keras"):
        error = run("predict", 2, workdir="run", input="target.csv", output=output)
        assert f"would overwrite {output}" in error
    for output in (*theirs, "out.csv", "notes.csv"):
        assert "would overwrite" in run("label", 2, workdir="run", output=output)
    assert {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()} == before


def test_a_benchmark_keeps_a_file_that_has_the_name_of_its_table(run, photos, tmp_path):
    (tmp_path / "methods.md").write_text("My notes")
    error = run("benchmark", 2, data=photos["source"].parent, workdir=tmp_path)
    assert "would overwrite" in error
    assert (tmp_path / "methods.md").read_text() == "My notes"


@pytest.mark.usefixtures("in_a_copy")
def test_answers_follow_their_rows_through_a_sort():
    questions = fda.label("run", "ask.csv", count=10, check=30)
    answer_truly("ask.csv")
    header, *rows = Path("target.csv").read_text().splitlines()
    Path("target.csv").write_text("\n".join([header, *sorted(rows)]))
    assert main(shlex.split(questions.next_command)[1:]) == 0
    labels = json.loads(Path("run-2/results.json").read_text())["labels"]
    assert labels["check_right"] >= 28


@pytest.mark.usefixtures("in_a_copy")
def test_bare_row_numbers_are_refused_after_a_sort(run):
    Path("mine.csv").write_text("path,label\n0,0\n1,1\n")
    header, *rows = Path("target.csv").read_text().splitlines()
    Path("target.csv").write_text("\n".join([header, *sorted(rows)]))
    error = run("train", 2, config="run/config.yaml", target_labels="mine.csv", workdir="next")
    assert "has been sorted" in error


@pytest.mark.usefixtures("in_a_copy")
def test_a_models_predictions_do_not_pass_for_answers(run):
    shutil.copy("run/predictions.csv", "answers.csv")
    error = run("train", 2, config="run/config.yaml", target_labels="answers.csv", workdir="next")
    assert "a model's predictions" in error
    assert "To give corrections" in error


def test_a_run_does_not_resume_on_other_weights(run, photos, tmp_path):
    def save_backbone(seed):
        keras.utils.set_random_seed(seed)
        backbone = keras_hub.models.ResNetBackbone(
            input_conv_filters=[64],
            input_conv_kernel_sizes=[3],
            stackwise_num_filters=[64, 8],
            stackwise_num_blocks=[1, 1],
            stackwise_num_strides=[1, 2],
            block_type="basic_block",
        )
        backbone.save_to_preset(tmp_path / "net")
        keras_hub.layers.ImageConverter(scale=1 / 255).save_to_preset(tmp_path / "net")

    flags = photos | {"backbone": tmp_path / "net", "workdir": tmp_path / "run", "steps": 10}
    save_backbone(0)
    run("train", **flags)
    model = (tmp_path / "run" / "model.keras").read_bytes()
    save_backbone(1)
    assert "--backbone had other weights" in run("train", 2, **flags)
    assert (tmp_path / "run" / "model.keras").read_bytes() == model
    save_backbone(0)
    run("train", **flags)


class FullDisk(io.BytesIO):
    def write(self, _):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def test_a_full_cache_is_named_whichever_write_meets_it(
    run, photos, write_photos, tmp_path, monkeypatch
):
    sources = f"{photos['source']},{write_photos(tmp_path / 'second', 8, tint=5)}"
    flags = photos | {"source": sources, "cache_dir": tmp_path / "cache", "steps": 10}
    run("train", **flags, workdir=tmp_path / "filling")
    opened = []
    temporary_file = tempfile.TemporaryFile

    def counted(**options):
        if Path(options.get("dir", "")).is_relative_to(tmp_path / "cache"):
            opened.append(options)
            if len(opened) == full_at:
                return FullDisk()
        return temporary_file(**options)

    monkeypatch.setattr(tempfile, "TemporaryFile", counted)
    full_at = None
    run("train", **flags, workdir=tmp_path / "whole")
    # The last four hold each source, both sources joined, and the target.
    for full_at in range(len(opened) - 3, len(opened) + 1):
        opened.clear()
        error = run("train", 2, **flags, workdir=tmp_path / f"run{full_at}")
        assert str(tmp_path / "cache") in error
        assert "No space left on device" in error
