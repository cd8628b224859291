import logging

import numpy as np
import pytest

from fisher_da_tf.adaptation.teacher import Lesson, Teacher
from fisher_da_tf.commands.steps.questions import pick_questions
from fisher_da_tf.data.classes import source_classes
from fisher_da_tf.data.domain import Domain, Labels
from fisher_da_tf.data.task import Task
from fisher_da_tf.examples import UNLABELLED
from fisher_da_tf.runs import parsers
from fisher_da_tf.sampling import SAMPLE_SIZE


def numbers(count):
    return Domain.from_array("numbers", np.arange(count, dtype="float32")[:, None])


def test_taught_rows_of_a_large_target_are_judged_and_join_every_part():
    size = 2 * SAMPLE_SIZE + 1
    labels = np.where(np.arange(size) % 200 == 0, 1, UNLABELLED)
    plain = Task.of([numbers(2)], np.arange(2), "ab", numbers(size))
    task = plain.with_taught(labels)
    np.testing.assert_array_equal(task.target.array[task.input_order, 0], np.arange(size))
    np.testing.assert_array_equal(task.taught[task.input_order], labels)
    assert np.flatnonzero(task.taught == 1).tolist() == [*range(SAMPLE_SIZE - 51, SAMPLE_SIZE)]
    assert task.fingerprint() != plain.fingerprint()

    class Counting(Teacher):
        def label(self, source, target, num_classes):
            return Lesson(np.c_[target.arrays, np.full(len(target), np.sum(target.labels == 1))])

    source = task.source.vectors, task.source_labels
    lesson = Counting().teach(source, task.target.array, 2, target_labels=task.taught)
    np.testing.assert_array_equal(lesson.soft_labels, np.c_[task.target.array, np.full(size, 51)])


def test_check_rows_are_a_fair_sample_whatever_is_chosen_for_teaching():
    keys, vectors = np.arange(20), np.random.default_rng(0).normal(size=(20, 4))
    decision, counts = (keys % 2, np.linspace(0.5, 1, 20)), np.zeros(20)
    for seed in range(60):
        teach, check = pick_questions(keys, vectors.__getitem__, decision, [], 4, 10, seed)
        assert len({*teach, *check}) == 14
        counts[check] += 1
    assert counts.min() >= 18 and counts.max() <= 42
    teach, check = pick_questions(keys, vectors.__getitem__, decision, [], 50, 50, 0)
    assert (len(teach), len(check)) == (10, 10)


def test_the_classes_of_several_sources_meet_by_name(caplog):
    listed = Labels("list", ("0", "1"), True, {"0": "mug", "1": "007"})
    names, ids = source_classes([listed, Labels("folders", ("7", "bike", "mug"))])
    assert (names, ids.tolist()) == (("007", "bike", "mug"), [2, 0, 0, 1, 2])
    with caplog.at_level(logging.WARNING):
        source_classes([listed, Labels("b", ("Mug",)), Labels("c", ("0", "1"), True)])
    assert "b has the class 'Mug', and another source 'mug'" in caplog.text
    assert "c shares no class" in caplog.text


@pytest.mark.parametrize(
    ("text", "paths"),
    [("a,b", ["a,b"]), ("a,b,c", ["a,b", "c"]), ("c, a,", ["c", "a"]), ("c,a,b", ["c", "a,b"])],
)
def test_a_path_that_exists_keeps_its_comma(text, paths, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("a", "b", "c", "a,b"):
        (tmp_path / name).touch()
    assert parsers.paths(text) == paths
