"""Which stage `select_model` keeps, and what `assess` then says."""

import numpy as np
import pytest

from fisher_da_tf.assessment.checks import Checks
from fisher_da_tf.assessment.warnings import warnings_about
from fisher_da_tf.fitted import Sample


@pytest.fixture(scope="module")
def case(make_case):
    return make_case(2, [100] * 5, [200] * 5, 64, 0.7, shift=0.5)


@pytest.fixture(scope="module")
def judge(case):
    """Judges stages that are given as `name=(quality, scores, fields)`."""
    ensemble = case.adapt()
    poor = np.where(np.arange(1000) % 3, case.truth, (case.truth + 1) % 5)
    fair = np.where(np.arange(1000) % 50, case.truth, (case.truth + 1) % 5)
    classes = {"good": case.truth, "fair": fair, "poor": poor}

    def judge(checks=None, **stages):
        fitted = []
        for name, description in stages.items():
            quality, scores, fields = (*description, {}, {})[:3]
            fitted.append(case.stage(name, classes[quality], scores, **fields))
        return case.assess(ensemble, *fitted, checks=checks)

    return judge


@pytest.mark.parametrize(
    ("source_only", "adapted", "kept", "outcome", "words"),
    [
        ("poor", "good", "adapted", "helped", "seems to have helped"),
        ("good", "good", "adapted", "no_difference", "little difference"),
        ("good", "poor", "source_only", "harmed", "source-only model was kept"),
    ],
)
def test_a_harmful_adaptation_is_dropped(judge, source_only, adapted, kept, outcome, words):
    selection, verdict = judge(source_only=[source_only], adapted=[adapted])
    assert (selection.best.stage, verdict.outcome, verdict.advice) == (kept, outcome, "export")
    assert words in verdict.headline
    assert (verdict.source_only_accuracy is None) == (kept == "source_only")


@pytest.mark.parametrize(
    ("source_only", "adapted", "score", "kept", "outcome"),
    [("good", "poor", 2, "adapted", "harmed"), ("poor", "good", 0, "source_only", "cannot_tell")],
)
def test_a_validator_that_can_compare_stages_decides(
    judge, source_only, adapted, score, kept, outcome
):
    selection, verdict = judge(
        source_only=[source_only, {"ami": 1}], adapted=[adapted, {"ami": score}]
    )
    assert (selection.best.stage, verdict.outcome, verdict.advice) == (kept, outcome, "check")


@pytest.mark.parametrize(
    ("frozen", "refined", "validator", "score", "kept"),
    [
        ("poor", "good", "information", 0, "refined"),
        ("good", "poor", "information", 2, "adapted"),
        ("fair", "good", "information", 2, "adapted"),
        ("poor", "good", "ami", 0, "adapted"),
        ("good", "poor", "last", 1, "refined"),
    ],
)
def test_the_meta_model_judges_a_refined_stage_unless_the_validator_can(
    case, judge, frozen, refined, validator, score, kept
):
    [space] = case.adapt().spaces
    vectors = {
        "changed_vectors": True,
        "source": Sample(None, space.source, None),
        "target": Sample(None, space.target, None),
    }
    selection, _ = judge(
        adapted=[frozen, {validator: 1}], refined=[refined, {validator: score}, vectors]
    )
    assert selection.best.stage == kept
    assert len(selection.ensemble.spaces) == (2 if kept == "refined" else 1)


@pytest.mark.parametrize(
    ("fields", "words", "advice"),
    [
        ({}, "no source-only model", "check"),
        ({"uses_target": False}, "leave the target out", "check"),
        ({"divergence": "It ran away."}, "Training diverged", "lower_rate"),
    ],
)
def test_without_a_comparison_the_verdict_says_why(judge, fields, words, advice):
    _, verdict = judge(adapted=["good", {}, fields])
    assert (verdict.outcome, verdict.advice) == ("cannot_tell", advice)
    assert words in verdict.headline + verdict.reason


def test_check_rows_measure_and_select_nothing(judge, case):
    rows = np.arange(0, 1000, 3)[:60]
    siding_with_poor = Checks(rows, (case.truth[rows] + 1) % 5)
    selection, verdict = judge(siding_with_poor, source_only=["poor"], adapted=["good"])
    assert selection.best.stage == "adapted"
    assert (verdict.outcome, verdict.advice) == ("harmed", "teach_more")
    assert verdict.estimate[1] < 0.1
    assert "made 0 wrong predictions right, and 60 right ones wrong" in verdict.reason


def test_a_poor_model_is_not_exported_for_being_measured_exactly(judge, case):
    _, verdict = judge(Checks(np.arange(1000), case.truth), adapted=["poor"])
    assert verdict.estimate == (0.666, 0.666)
    assert verdict.action == "check"


@pytest.mark.parametrize(
    ("predicted", "source", "words"),
    [
        ([20, 20, 20, 20], [9, 9, 9, 9], ""),
        ([3, 57, 0, 0], [9, 9, 9, 9], "95% of the predictions fall in 1 of the 4 classes: b."),
        ([3, 57], [3, 57], ""),
        ([30, 1, 29, 0, 30], [9] * 5, "2 classes are hardly ever predicted: b, d."),
        ([3, 0], [9, 9], "fewer than 50 examples"),
    ],
)
def test_odd_predictions_are_named(predicted, source, words):
    classes = np.repeat(np.arange(len(predicted)), predicted)
    found = warnings_about(classes, np.array(source), "abcde"[: len(source)])
    assert len(found) == bool(words)
    assert words in "".join(found)


def test_a_model_below_the_commonest_class_is_not_exported(make_case):
    case = make_case(0, [970, 30], [970, 30], 6, 1.5)
    eager = np.where(np.arange(1000) % 12, case.truth, 1)
    checks = Checks(np.arange(0, 1000, 2), case.truth[::2])
    for given in (None, checks):
        _, verdict = case.assess(case.adapt(), case.stage("adapted", eager), checks=given)
        assert verdict.majority_accuracy == pytest.approx(0.97, abs=0.05)
        assert verdict.action == "check"
        assert "commonest class" in verdict.warnings[0]


def test_labels_overrule_what_looks_like_unknown_classes(make_case):
    case = make_case(4, [60] * 6, [50] * 9, 64, 1.5, shift=0.3)
    ensemble = case.adapt()
    stage = case.stage("adapted", ensemble.probabilities.argmax(axis=1))
    assert case.assess(ensemble, stage)[1].advice == "allow_unknown"
    checks = Checks(np.arange(0, 450, 9), stage.classes[::9])
    assert case.assess(ensemble, stage, checks=checks)[1].advice != "allow_unknown"
