"""The first words of the report, and its next step, where the target has labels."""

import numpy as np
import pytest

from fisher_da_tf.examples import NO_CLASS, UNLABELLED
from fisher_da_tf.report.conclusion import conclude
from fisher_da_tf.report.summary import LabelCounts

ROWS = np.arange(60)
RIGHT = ROWS % 4
HALF_RIGHT = np.where(ROWS < 30, RIGHT, (RIGHT + 2) % 4)
KEPT = {"source_only_selected": True, "source_only_predictions": None}

CASES = {
    "gain": ({"labels": RIGHT}, "helped", "export"),
    "tie": ({"labels": RIGHT, "source_only_predictions": RIGHT}, "no_difference", "export"),
    "loss": (
        {"labels": HALF_RIGHT, "source_only_predictions": HALF_RIGHT},
        "harmed",
        "source_only",
    ),
    "poor": ({"labels": HALF_RIGHT}, "helped", "learn_target"),
    "poor with gaps": ({"labels": np.where(ROWS < 55, HALF_RIGHT, UNLABELLED)}, "helped", "check"),
    "few": ({"labels": np.where(ROWS < 9, RIGHT, UNLABELLED)}, "cannot_tell", "check"),
    "others": ({"labels": np.where(ROWS < 50, RIGHT, NO_CLASS)}, "helped", "allow_unknown"),
    "no others": ({"labels": RIGHT, "advice": "allow_unknown"}, "helped", "export"),
    "rightly kept": ({"labels": RIGHT, "rejected_accuracy": 0.5, **KEPT}, "harmed", "export"),
    "wrongly kept": (
        {"labels": HALF_RIGHT, "rejected_accuracy": 0.9, **KEPT},
        "helped",
        "keep_adapted",
    ),
}


@pytest.mark.parametrize(("fields", "outcome", "action"), CASES.values(), ids=CASES)
def test_the_next_step_follows_from_the_labels(make_summary, fields, outcome, action):
    found = conclude(make_summary(**{"outcome": "cannot_tell", "advice": "check"} | fields))
    assert (found.is_measured, found.outcome, found.action) == (True, outcome, action)


def test_a_good_accuracy_does_not_hide_a_class_that_is_missed(make_summary):
    predictions = np.where((RIGHT == 3) & (ROWS > 12), 0, RIGHT)
    found = conclude(make_summary(predictions=predictions, labels=RIGHT))
    assert (found.action, found.status) == ("export", "Read the warning first")
    assert found.warning.endswith("1 class. It finds 3 of 15 of “class3”.")


def test_a_divergence_or_more_check_rows_come_before_the_labels(make_summary):
    diverged = make_summary(labels=RIGHT, divergence="It ran away.", advice="lower_rate")
    assert conclude(diverged).action == "retrain"
    checked = make_summary(labels=np.where(ROWS < 9, RIGHT, UNLABELLED))
    vars(checked)["labels"] = LabelCounts(teach=0, check=40)
    assert conclude(checked).headline == checked.verdict.headline
