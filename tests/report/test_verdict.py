import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from fisher_da_tf.report.verdict import judge


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({}, "Adaptation seems to have helped"),
        ({"source_only_estimated_accuracy": 0.88}, "may have helped a little"),
        ({"source_only_estimated_accuracy": 0.905}, "little difference"),
        ({"source_only_estimated_accuracy": 0.93}, "harm"),
        ({"source_only_estimated_accuracy": None}, "no source-only model"),
        ({"source_only_estimated_accuracy": np.nan}, "no source-only model"),
        ({"source_only_selected": True}, "source-only model was kept"),
        ({"source_only_selected": True, "adapted": False}, "leave the target out"),
    ],
)
def test_headline_follows_the_estimated_gain(make_summary, fields, words):
    verdict = judge(make_summary(**fields))
    assert words in verdict.headline
    assert verdict.warnings == []


@pytest.mark.parametrize(
    ("accuracy", "expected"), [(0.9, (0.86, 0.94)), (0.99, (0.95, 1)), (0.01, (0, 0.05))]
)
def test_estimate_is_a_clipped_range(make_summary, accuracy, expected):
    assert judge(make_summary(estimated_accuracy=accuracy)).estimate == pytest.approx(expected)


@pytest.mark.parametrize("classes", [2, 10])
def test_collapse_overrules_an_estimated_gain(make_summary, classes):
    verdict = judge(make_summary(classes, predictions=[1] * 57 + [0] * 3))
    assert "few of the classes" in verdict.headline
    assert f"95% of the predictions fall in 1 of the {classes} classes: class1." in str(verdict)


def test_a_target_as_uneven_as_the_source_is_no_collapse(make_summary):
    uneven = np.array([1] * 57 + [0] * 3)
    assert judge(make_summary(2, predictions=uneven, source_labels=uneven)).warnings == []


def test_absent_classes_are_named(make_summary):
    (warning,) = judge(make_summary(class_shares=np.array([0.5, 0.01, 0.49, 0]))).warnings
    assert warning.startswith("2 classes seem absent from the target: class1, class3.")


def test_absent_classes_are_found_beyond_the_source_sample(make_summary):
    shares = np.r_[np.full(92, 1 / 92), np.zeros(8)]
    (warning,) = judge(make_summary(100, 1000, class_shares=shares)).warnings
    assert "class92, class93, class94, class95, class96 and 3 more." in warning


def test_a_small_target_is_flagged_but_its_missing_classes_are_not(make_summary):
    (warning,) = judge(make_summary(rows=3, source_only_predictions=None)).warnings
    assert "too few" in warning


@pytest.mark.parametrize(
    ("classes", "accuracy", "warns"), [(2, 0.7, True), (10, 0.7, False), (10, 0.5, True)]
)
def test_low_accuracy_is_judged_against_chance(make_summary, classes, accuracy, warns):
    verdict = judge(make_summary(classes, estimated_accuracy=accuracy))
    assert ("may be too large" in str(verdict.warnings)) == warns


def test_many_changed_predictions_suggest_a_large_shift(make_summary):
    (warning,) = judge(make_summary(source_only_predictions=np.zeros(60, int))).warnings
    assert "changed 75% of the predictions" in warning


def test_divergence_is_reported(make_summary):
    verdict = judge(make_summary(confidences=np.full(60, np.nan)))
    assert "diverged" in verdict.headline
    assert verdict.estimate == (0, 1)


def test_target_labels_are_never_read(make_summary):
    summary = make_summary()
    del vars(summary)["measured"]
    assert judge(summary) == judge(make_summary())


def test_the_verdict_imports_nothing_heavy():
    code = "import sys, fisher_da_tf.report.verdict; print(*sys.modules)"
    output = subprocess.check_output(
        [sys.executable, "-c", code], cwd=Path(__file__).parents[2], text=True
    )
    assert not {"keras", "matplotlib", "sklearn", "tensorflow"} & set(output.split())
