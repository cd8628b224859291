import numpy as np
import pytest

from fisher_da_tf.assessment.comparison import Comparison
from fisher_da_tf.assessment.estimate import Estimate
from fisher_da_tf.assessment.verdict import Findings, judge
from fisher_da_tf.assessment.warnings import warnings_about

HEALTHY = {
    **{"comparison": Comparison("helped", "Why."), "adapted": True, "source_only_kept": False},
    **{"estimate": Estimate(0.85, 0.9, 0.95), "unlearnable": None, "unhandled_share": 0.0},
    **{"warnings": [], "divergence": None, "large_share": 0.15},
}
HARMED = {"comparison": Comparison("harmed", "Why.")}


@pytest.mark.parametrize(
    ("changes", "outcome", "words", "advice"),
    [
        ({}, "helped", "seems to have helped", "export"),
        ({"estimate": Estimate(0.6, 0.8, 0.95)}, "helped", "seems to have helped", "check"),
        ({"warnings": ["Odd."]}, "helped", "seems to have helped", "check"),
        ({"unhandled_share": 0.3}, "helped", "About 30% of the target", "allow_unknown"),
        ({"comparison": Comparison("cannot_tell", "Why.")}, "cannot_tell", "Why.", "check"),
        ({"unhandled_share": 0.12}, "helped", "the range is too high", "check"),
        (
            {"divergence": "Oh.", "source_only_kept": True},
            "cannot_tell",
            "the source-only",
            "lower_rate",
        ),
        ({"comparison": None}, "cannot_tell", "no source-only model", "check"),
        ({"comparison": None, "adapted": False}, "cannot_tell", "leave the target out", "check"),
        (HARMED, "harmed", "done harm", "check"),
        (HARMED | {"source_only_kept": True}, "harmed", "model was kept", "export"),
        ({"source_only_kept": True}, "cannot_tell", "model was kept", "check"),
        ({"unlearnable": "Chance."}, "cannot_tell", "source cannot be learnt", "mend_source"),
        ({"divergence": "It ran away."}, "cannot_tell", "Training diverged", "lower_rate"),
    ],
)
def test_the_gravest_finding_decides(changes, outcome, words, advice):
    verdict = judge(Findings(**HEALTHY | changes))
    assert (verdict.outcome, verdict.advice) == (outcome, advice)
    assert words in " ".join([verdict.headline, verdict.reason, *verdict.warnings])


@pytest.mark.parametrize(
    ("answers", "source", "words"),
    [
        ([20, 20, 20, 20], [9, 9, 9, 9], ""),
        ([3, 57, 0, 0], [9, 9, 9, 9], "95% of the answers fall in 1 of the 4 classes: b."),
        ([3, 57], [3, 57], ""),
        ([30, 1, 29, 0, 30], [9] * 5, "2 classes are hardly ever the answer: b, d."),
        ([3, 0], [9, 9], "fewer than 50 examples"),
    ],
)
def test_odd_answers_are_named(answers, source, words):
    classes = np.repeat(np.arange(len(answers)), answers)
    found = warnings_about(classes, np.array(source), "abcde"[: len(source)])
    assert len(found) == bool(words) and words in "".join(found)
