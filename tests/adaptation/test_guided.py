"""Learning from a few target labels, on clusters that a teacher gets wrong in known ways."""

import numpy as np
import pytest

from fisher_da_tf.adaptation.consensus import margin_signals
from fisher_da_tf.adaptation.guided.guidance import guide as guide_examples
from fisher_da_tf.adaptation.guided.unknowns import guide_unknowns
from fisher_da_tf.adaptation.meta_model import packaged
from fisher_da_tf.adaptation.unknown.finding import UNKNOWN_ABOVE
from fisher_da_tf.examples import NO_CLASS, UNLABELLED, Examples


def guide(source, labels, target, target_labels, unguided):
    return guide_examples(
        Examples("source", source, labels, np.arange(len(source))),
        Examples("target", target, target_labels, np.arange(len(target))),
        unguided,
    )


def domains(classes=4, size=240, columns=16, noise=0.5):
    """A source, its labels, a shifted target and its labels. Row `i` is of class `i % classes`."""
    rng = np.random.default_rng(0)
    means, truth = rng.normal(size=(classes, columns)), np.arange(size) % classes
    source, target = (means[truth] + rng.normal(x, noise, (size, columns)) for x in (0, 0.2))
    return source.astype("float32"), truth, target.astype("float32"), truth


def first(truth, count):
    return np.where(np.arange(len(truth)) < count, truth, UNLABELLED)


def one_hot(answers, classes=4):
    return np.eye(classes, dtype="float32")[answers]


def accuracy(guidance, truth):
    return np.mean(guidance.labels.argmax(axis=1) == truth)


def test_two_labels_a_class_undo_swapped_classes():
    *task, truth = domains()
    swapped = one_hot(np.array([1, 0, 2, 3])[truth])
    assert accuracy(guide(*task, first(truth, 8), swapped), truth) > 0.97


def test_labels_of_a_new_class_alone_leave_the_old_classes_as_they_were():
    source, labels, target, truth = domains(classes=5, size=500, noise=1.0)
    is_old = truth < 4
    given = np.where(is_old, UNLABELLED, first(truth, 100))
    guidance = guide(source[is_old], labels[is_old], target, given, one_hot(truth % 4, 5))
    right = guidance.labels.argmax(axis=1) == truth
    assert right[is_old].mean() > 0.97
    assert right[~is_old].mean() > 0.7


def test_labels_of_one_class_leave_a_right_teacher_alone():
    *task, truth = domains()
    given = np.where(truth == 0, first(truth, 40), UNLABELLED)
    assert accuracy(guide(*task, given, one_hot(truth)), truth) == 1


def test_a_class_that_the_source_lacks_is_learnt():
    source, labels, target, truth = domains()
    kept, taught = labels != 1, one_hot(np.where(truth == 1, 0, truth))
    guidance = guide(source[kept], labels[kept], target, first(truth, 8), taught)
    assert accuracy(guidance, truth) > 0.97


def test_the_source_speaks_where_the_teacher_is_silent():
    *task, truth = domains()
    assert accuracy(guide(*task, first(truth, 1), 0 * one_hot(truth)), truth) > 0.95


def test_the_source_replaces_a_teacher_that_guesses():
    *task, truth = domains(classes=30, size=300)
    guesses = one_hot(np.random.default_rng(1).integers(30, size=300), 30)
    assert accuracy(guide(*task, first(truth, 20), guesses), truth) > 0.85


def test_a_wrong_label_is_outvoted_but_kept_on_its_row():
    *task, truth = domains()
    given = first(truth, 24)
    given[0] = 1
    guidance = guide(*task, given, one_hot(truth))
    np.testing.assert_array_equal(guidance.labels[:24], one_hot(given[:24]))
    np.testing.assert_array_equal(guidance.held_out, truth[:24])
    np.testing.assert_array_equal(guidance.labels[1:].argmax(axis=1), truth[1:])


def test_a_held_out_answer_owes_nothing_to_its_label():
    *task, truth = domains(noise=2.5)
    given, silent = first(truth, 12), 0 * one_hot(truth)
    before = guide(*task, given, silent).held_out[0]
    for given[0] in range(1, 4):
        assert guide(*task, given, silent).held_out[0] == before


@pytest.mark.parametrize("count", [40, 301])
def test_random_labels_cannot_be_predicted(count):
    *task, truth = domains(size=400)
    given = first(np.random.default_rng(1).integers(4, size=400), count)
    guidance = guide(*task, given, one_hot(truth))
    assert np.mean(guidance.held_out == given[:count]) < 0.45
    assert guidance.calibrated(packaged().right_if_taught).max(axis=1).mean() < 0.55


def test_the_range_holds_the_accuracy_and_narrows_with_labels():
    *task, truth = domains(size=600, noise=1.8)
    margins = []
    for count in (8, 80):
        guidance = guide(*task, first(truth, count), 0 * one_hot(truth))
        probabilities = guidance.calibrated(packaged().right_if_taught)[count:]
        right = probabilities.argmax(axis=1) == truth[count:]
        chances = probabilities.max(axis=1)
        signals = margin_signals(chances, guidance.task_signals)
        low, high = packaged().accuracy_if_taught.around(chances.mean(), signals)
        assert low < right.mean() < high
        margins.append((high - low) / 2)
    assert margins[1] < 0.8 * margins[0] < 0.17


@pytest.mark.parametrize("spread", [0, 1])
@pytest.mark.parametrize(("size", "columns", "count"), [(1, 3, 1), (2, 1, 1), (30, 1, 30)])
def test_tiny_and_identical_targets_give_probabilities(size, columns, count, spread):
    source, labels, target, truth = domains(classes=2, size=30, columns=columns)
    target, given = spread * target[:size], first(truth[:size], count)
    guidance = guide(source[:2], labels[:2], target, given, np.zeros((size, 2), "float32"))
    for rows in (guidance.labels, guidance.calibrated(packaged().right_if_taught)):
        assert rows.dtype == "float32" and rows.min() >= 0
        np.testing.assert_allclose(rows.sum(axis=1), 1, atol=1e-5)
    assert guidance.held_out.shape == (count,)
    unknown = guide_unknowns(target, given, np.full(size, 0.5))
    assert ((unknown >= 0) & (unknown <= 1)).all()


def called_unknown(given, doubts):
    """Returns the share of each class that is called unknown, from a prior for each class."""
    *_, target, truth = domains()
    probabilities = guide_unknowns(target, given, np.array(doubts)[truth])
    labelled = given != UNLABELLED
    np.testing.assert_array_equal(probabilities[labelled], given[labelled] == NO_CLASS)
    return (
        (np.bincount(truth, probabilities > UNKNOWN_ABOVE) / np.bincount(truth)).round(1).tolist()
    )


def test_labels_find_a_missed_unknown_class_and_clear_a_false_alarm():
    given = first(np.tile([0, 1, 2, NO_CLASS], 60), 8)
    assert called_unknown(given, [0.1, 0.1, 0.8, 0.1]) == [0, 0, 0, 1]


def test_labels_that_are_all_known_clear_a_closed_target():
    assert called_unknown(first(np.arange(240) % 4, 12), [0.6, 0.1, 0.8, 0.1]) == [0, 0, 0, 0]


def test_labels_of_one_kind_say_nothing_of_the_rows_that_were_skipped():
    known = first(np.tile([0, 1, 2, UNLABELLED], 60), 60)
    assert called_unknown(known, [0.1, 0.1, 0.1, 0.55]) == [0, 0, 0, 1]
    unknown = first(np.tile([UNLABELLED] * 3 + [NO_CLASS], 60), 60)
    assert called_unknown(unknown, [0.3, 0.3, 0.3, 0.2]) == [0, 0, 0, 1]
