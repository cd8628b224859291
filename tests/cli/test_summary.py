import pytest

from fisher_da_tf.cli.summary import summarize

RESULTS = {
    "verdict": {
        "bar": None,
        "by_class": {},
        "outcome": "helped",
        "headline": "It helped.",
        "reason": "A reason.",
        "estimate": [0.7, 0.9],
        "majority_accuracy": 0.4,
        "warnings": ["A warning."],
        "next_step": "Export it.",
    },
    "next_command": "fisher-da export",
    "source_only_selected": False,
    "adapted": True,
    "selected_step": 200,
    "steps": 600,
    "resumed_from_step": 0,
}
STUDENT = {
    "student": {"megabytes": 45},
    "teacher": {"megabytes": 350},
    "agreement": 0.94,
    "held_out": 1200,
}


def test_the_bar_comes_first_and_uneven_classes_are_listed_worst_first():
    by_class = {
        "common": {"share": 0.9, "recall": 0.99, "precision": 0.91},
        "rare": {"share": 0.1, "recall": 0.0, "precision": None},
        "absent": {"share": 0.0, "recall": None, "precision": None},
    }
    bar = {"is_met": False, "sentence": "Your bar of 95% is not met."}
    verdict = RESULTS["verdict"] | {"bar": bar, "by_class": by_class}
    lines = summarize(RESULTS | {"verdict": verdict}).splitlines()
    assert lines[1] == bar["sentence"]
    assert lines[5:9] == [
        "The classes are uneven. By our estimate:",
        "  rare (10% of all): recall 0%, never predicted",
        "  common (90% of all): recall 99%, precision 91%",
        "Warning: A warning.",
    ]


def labels(teach=0, check=0, right=0, skipped=0):
    counts = {"teach": teach, "check": check, "check_right": right, "check_skipped": skipped}
    return {"labels": counts}


def test_a_run_without_target_labels_gives_the_verdict_and_the_next_step():
    assert summarize(RESULTS).splitlines() == [
        "Selected the adapted model at step 200, without target labels.",
        "It helped. A reason.",
        "Estimated target accuracy: 70% to 90%.",
        "Always answering the commonest class would get about 40%.",
        "Warning: A warning.",
        "Next: Export it.",
        "  fisher-da export",
    ]


@pytest.mark.parametrize(
    ("more", "expected"),
    [
        ({"source_only_selected": True}, "Selected the source-only model"),
        ({"resumed_from_step": 100}, "held step 100, and training resumed from there"),
        ({"resumed_from_step": 600}, "held step 600, and training had no more steps"),
        ({"source_weights": {"a": 0.25, "b": 0.75}}, "sources: a 25% | b 75%"),
        ({"refined_kept": False}, "(--refine) was dropped"),
        ({"student": STUDENT}, "45 MB in place of 350 MB. The two agree on 94% of 1,200"),
        (labels(teach=1), "with 1 target label."),
        (labels(teach=50), "with 50 target labels."),
        (labels(check=50, right=41), "(a 90% interval). The model is right on 41 of 50"),
        (labels(check=5, skipped=5), "Estimated target accuracy"),
        ({"measured_warning": "It lost."}, "Warning: It lost."),
        ({"target_accuracy_untaught": 0.0}, "trained on, the accuracy is 0.0%"),
    ],
)
def test_what_a_run_did_is_told(more, expected):
    assert expected in summarize(RESULTS | more)


def test_a_labelled_target_gives_true_accuracies():
    measured = {"source_only_accuracy": 0.6, "target_accuracy_last": 0.79, "target_accuracy": 0.8}
    closed_set = summarize(RESULTS | measured | {"target_accuracy_all": 0.8})
    assert "source only 60.0% | adapted (last step) 79.0% | selected 80.0%\nNext" in closed_set
    open_set = summarize(RESULTS | measured | {"target_accuracy_all": 0.5})
    assert "classes that the source lacks. With them, the accuracy is 50.0%" in open_set
