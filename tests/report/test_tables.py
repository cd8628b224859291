"""A table's rows on both pages, and the way from each page to the next run."""

import html
import json
import re
import shlex
import shutil

import numpy as np
import pandas as pd
import pytest

import fisher_da_tf as fda
from fisher_da_tf.cli.main import main
from fisher_da_tf.data.readers.options import Preparation, Reading
from fisher_da_tf.data.readers.reading import read_domain
from fisher_da_tf.data.task import Task
from fisher_da_tf.report.asking.typical import typical_values
from tests.report.asking import fill_in

TABLE = """# An export
order_id,noise,size,colour,label
A1,1234567,1.5,red,a

A2,1,,"dark
red",a
A3,3,2.5,red,a
A4,4,10,blue,b
A5,2,30,blue,b
"""
LABELS = np.array([0, 0, 0, 1, 1])


@pytest.fixture
def table(tmp_path):
    (tmp_path / "table.csv").write_text(TABLE)
    return read_domain(str(tmp_path / "table.csv"), Reading(preparation=Preparation.ALL))[0]


def test_a_row_keeps_its_id_line_and_cells_through_sorting_filling_and_encoding(table):
    task = Task.of([table], LABELS, "ab", table, Preparation.ALL)
    names = [task.target.row_name(row) for row in task.input_order]
    assert names == [f"order_id A{n}, line {line}" for n, line in enumerate([3, 5, 7, 8, 9], 1)]
    first, second = (task.target.named_cells(row) for row in task.input_order[:2])
    assert first == {"noise": "1234567", "size": "1.5", "colour": "red"}
    assert second["size"] == ""


def test_typical_values_are_medians_and_commonest_cells_with_the_idlest_column_last(table):
    typical = typical_values([table], [LABELS], class_count=3)
    assert typical == {
        "size": ["2", "20", ""],
        "colour": ["red", "blue", ""],
        "noise": ["3", "3", ""],
    }
    assert list(typical)[-1] == "noise"


class Misleading(fda.Teacher):
    def label(self, source, target, num_classes):
        lesson = fda.Committee().label(source, target, num_classes)
        return fda.Lesson(np.roll(lesson.soft_labels, 1, axis=1))


def write_blobs(folder):
    """Writes two tables of three classes, and returns the settings of a run and the labels."""
    random = np.random.default_rng(0)
    labels = np.arange(90) % 3
    for name in ("source", "target"):
        frame = pd.DataFrame(6 * np.eye(3)[labels] + random.normal(size=(90, 3)), columns=[*"xyz"])
        frame.assign(label=np.array([*"abc"])[labels]).to_csv(folder / f"{name}.csv", index=False)
    paths = {name: folder / f"{name}.csv" for name in ("source", "target")}
    return paths | {"workdir": folder / "run", "steps": 50}, np.array([*"abc"])[labels]


def results_of(folder):
    return json.loads((folder / "results.json").read_text("utf-8"))


@pytest.mark.slow
def test_a_csv_that_the_page_saved_goes_through_train(tmp_path):
    settings, labels = write_blobs(tmp_path)
    fda.train(**settings)
    asked = fda.label(tmp_path / "run", count=4, check=5)
    saved = fill_in(asked.page, lambda path: labels[int(path)], tmp_path / "downloads")
    shutil.move(saved, asked.table)
    assert main(shlex.split(asked.next_command)[1:]) == 0
    found = results_of(tmp_path / "run-2")["labels"]
    assert found == {"teach": 4, "check": 5, "check_skipped": 0, "check_right": 5}


@pytest.mark.slow
def test_after_measured_harm_the_reports_command_gives_the_source_only_model(tmp_path, monkeypatch):
    settings, _ = write_blobs(tmp_path)
    harmed = fda.train(
        **settings, teacher_class=Misleading, pseudo_label_weight=9, validator="last"
    )
    page = (tmp_path / "run" / "report.html").read_text("utf-8")
    command = html.unescape(re.sub("<.*?>", "", re.search("<pre.*?</pre>", page)[0]))
    monkeypatch.chdir(tmp_path / "run")
    assert main(shlex.split(command)[1:]) == 0
    mended = results_of(tmp_path / "run-2")
    assert mended["source_only_selected"] and not mended["adapted"]
    assert mended["target_accuracy"] == harmed["source_only_accuracy"] > harmed["target_accuracy"]
