import html
import re
import shutil

import numpy as np
import pandas as pd
import pytest

import fisher_da_tf as fda
from fisher_da_tf.assessment.nearest import nearest_in_classes
from fisher_da_tf.commands.explain import explain
from fisher_da_tf.data.readers.options import Reading
from tests.report.browser import browse


class Halved(fda.FisherDA):
    def pool(self, inputs, training=False):
        return super().pool(inputs, training) / 2


def test_the_nearest_come_by_angle_from_each_class_asked_for():
    known = np.array([[9, 9], [1, 0.1], [0, 1], [1, 0], [-1, 0]])
    found = nearest_in_classes(np.array([[2, 0]]), [[0, 2, 1]], known, np.array([0, 0, 0, 1, 1]), 2)
    assert [rows.tolist() for rows in found[0]] == [[1, 0], [], [3, 4]]


@pytest.mark.slow
@pytest.mark.parametrize("more", [{}, {"backbone": "small_cnn"}, {"model_class": Halved}])
def test_a_source_picture_is_nearest_to_itself(photos, train, tmp_path, more):
    train("run", photos, center_domains=False, **more)
    picture = photos["source"] / "red" / "3.jpg"
    explain(tmp_path / "run", str(picture), Reading(), tmp_path / "why.html", model_class=Halved)
    page = (tmp_path / "why.html").read_text("utf-8")
    shown = re.findall(r'alt="([^"]+)"', page)
    assert len(shown) == 10
    assert shown.count(str(picture)) == 2
    assert shown[1::3].count(str(picture)) == 1
    views = browse(tmp_path / "why.html")
    assert views.desktop.overflow == views.phone.overflow == 0


@pytest.mark.slow
def test_rows_are_explained_by_the_source_and_the_answers(bookings, train, run, tmp_path):
    bookings(60).replace({"kept": "<kept>"}).to_csv(tmp_path / "source.csv", index=False)
    target = bookings(210, seed=1).replace({"kept": "<kept>"})
    target.drop(columns="label").to_csv(tmp_path / "target.csv", index=False)
    target[:1].to_csv(tmp_path / "one.csv", index=False)
    pd.DataFrame({"path": [0], "label": target.label[:1]}).to_csv(tmp_path / "a.csv", index=False)
    paths = {name: tmp_path / f"{name}.csv" for name in ("source", "target")}
    train("run", paths, target_labels=tmp_path / "a.csv", steps=30)
    flags = {"workdir": tmp_path / "run", "output": tmp_path / "why.html"}

    def explained():
        run("explain", **flags, input=tmp_path / "one.csv")
        page = (tmp_path / "why.html").read_text("utf-8")
        assert "<kept>" not in page
        return page, re.findall(r'"row-name"><bdi>BookingId (B\d)', page)

    page, tables = explained()
    (answer,) = fda.load(tmp_path / "run").predict(tmp_path / "one.csv").labels
    assert html.unescape(re.search(r"<h4><bdi>(.*?)</bdi>", page)[1]) == answer
    assert sorted(tables) == ["B0"] * 5 + ["B1"] * 2
    shutil.move(paths["source"], tmp_path / "moved.csv")
    assert explained()[1] == ["B1"] * 2

    assert "a page holds 200" in run("explain", 2, **flags, input=paths["target"])
    (tmp_path / "why.html").write_text("<p>Mine</p>")
    assert "would overwrite" in run("explain", 2, **flags, input=tmp_path / "one.csv")
