import dataclasses

import keras
import numpy as np
import pytest
from scipy import special

from fisher_da_tf.adaptation.unknown.gate import fit_gate
from fisher_da_tf.assessment.calibration import fit_calibration
from fisher_da_tf.assessment.groups import group_unknowns
from fisher_da_tf.assessment.threshold import choose_threshold
from fisher_da_tf.core.decision import Calibration, decide
from fisher_da_tf.core.gate import UnknownGate
from fisher_da_tf.training.weights import assign


def test_calibration_undoes_a_classifier_that_is_too_sure():
    logits = np.random.default_rng(0).normal(0, 2, (2000, 5)).astype("float32")
    true = 0.8 * special.softmax(logits, axis=1) + 0.2 / 5
    stated = special.softmax(3 * logits, axis=1)
    fitted = fit_calibration(stated, true.max(axis=1))
    assert fitted == pytest.approx((1 / 3, 0.2), abs=0.01)
    np.testing.assert_allclose(Calibration(*fitted)(stated), true, atol=0.01)


def test_confidence_is_the_chance_of_the_answer_given():
    decision = decide(np.array([[0.1, 0.9], [0.1, 0.9]]), np.array([0.2, 0.7])).numpy()
    assert decision.classes.tolist() == [1, -1]
    np.testing.assert_allclose(decision.confidences, [0.72, 0.7])


def test_a_gate_knows_new_examples_and_turns_away_new_kinds():
    rng = np.random.default_rng(0)
    centres = 2 * rng.normal(size=(6, 40))

    def draw(classes):
        return (centres[classes] + rng.normal(size=(len(classes), 40))).astype("float32")

    seen = np.arange(400) % 5
    found = fit_gate(draw(seen % 3), target := draw(seen), np.where(seen < 3, 0.02, 0.95))
    gate = UnknownGate("other", 40, len(found.prototypes), 0.5)
    assign(gate.values, dataclasses.asdict(found))
    rejected = [np.mean(keras.ops.greater(gate(draw([label] * 100)), 0.5)) for label in range(6)]
    np.testing.assert_allclose(rejected, [0, 0, 0, 1, 1, 1], atol=0.05)
    groups = group_unknowns(target[seen >= 3])
    assert all(len(set(seen[seen >= 3][rows])) == 1 for rows in groups)
    assert sorted(np.concatenate(groups)) == list(range(160))


@pytest.mark.parametrize(
    ("confidences", "expected"),
    [
        ([0.99] * 6 + [0.9] * 2 + [0.5] * 2, (0.9, 0.8, 0.9675)),
        ([0.99] + [0.85] * 4 + [0.5] * 5, (0.85, 0.5, 0.878)),
        ([0.6] * 5 + [0.4] * 5, (0.6, 0.5, 0.6)),
    ],
)
def test_the_threshold_is_the_lowest_that_reaches_a_round_accuracy(confidences, expected):
    assert choose_threshold(np.array(confidences)) == pytest.approx(expected)
