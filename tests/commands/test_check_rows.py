"""Check rows are kept out of adaptation, and correct the confidences."""

import csv

import numpy as np
import pytest

import fisher_da_tf as fda
from fisher_da_tf.training.stepping import Stepper

pytestmark = pytest.mark.slow


def test_no_check_row_is_adapted_to_and_all_figures_follow_them(
    vectors, tmp_path, train, monkeypatch
):
    truth = np.load(vectors["target"])["y"]
    rows = np.arange(40)
    answers = np.where(rows % 2, truth[rows], (truth[rows] + 1) % 4)
    with (tmp_path / "ask.csv").open("w", newline="") as file:
        table = [("path", "label", "use"), *zip(rows, answers, ["check"] * 40, strict=True)]
        csv.writer(file).writerows(table)
    labelled, trained_on = [], []

    class Spy(fda.Committee):
        def label(self, source, target, num_classes):
            labelled.append(len(target))
            return super().label(source, target, num_classes)

    def take(self, steps, labels, rows, original=Stepper.take):
        trained_on.append(rows)
        return original(self, steps, labels, rows)

    monkeypatch.setattr(Stepper, "take", take)
    settings = vectors | {"target_labels": tmp_path / "ask.csv", "workdir": tmp_path / "run"}
    results = fda.train(**settings, teacher_class=Spy)
    assert labelled == [len(truth) - 40] == [len(set(trained_on[-1]))]
    low, high = results["verdict"]["estimate"]
    confidences = np.loadtxt(tmp_path / "run/predictions.csv", delimiter=",", skiprows=1)[:, 2]
    assert low < confidences.mean() < high < 0.7
