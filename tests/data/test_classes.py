import dataclasses

import numpy as np
import pytest

from fisher_da_tf.data.classes import MAX_CLASSES, labelled_source, match_classes, source_classes
from fisher_da_tf.data.domain import Domain, Labels
from fisher_da_tf.errors import UserError


def labels(cells, folders="", named=False):
    """Returns labels as a reader gives them, with a folder for each number if given."""
    parsed = Labels.parse("d", cells.split(","), (f"line {n}" for n in range(1, 99)), named=named)
    names = dict(zip(parsed.values, folders.split(","), strict=True)) if folders else {}
    return dataclasses.replace(parsed, folder_names=names)


@pytest.mark.parametrize(
    ("source", "names", "ids"),
    [
        (labels("dog,cat,dog"), ("cat", "dog"), [1, 0, 1]),
        (labels("10,2,1"), ("1", "2", "10"), [2, 1, 0]),
        (labels("5,1", "cat,dog"), ("dog", "cat"), [1, 0]),
    ],
)
def test_source_classes(source, names, ids):
    assert source_classes([source])[0] == names
    np.testing.assert_array_equal(source_classes([source])[1], np.int32(ids), strict=True)


def test_the_number_of_classes_is_limited():
    with pytest.raises(UserError, match="25,001 classes, and the limit is 25,000"):
        source_classes([Labels("d", tuple(map(str, range(MAX_CLASSES + 1))))])


@pytest.mark.parametrize(
    ("source", "target", "expected"),
    [
        (labels("ant,cat,dog"), labels("dog,cat"), [2, 1]),
        (labels("ant,cat,dog"), labels("0,1", "dog,cat"), [2, 1]),
        (labels("0,1,2", "dog,cat,ant"), labels("ant,dog"), [2, 0]),
        (labels("1,2,5", "dog,cat,ant"), labels("5,1"), [2, 0]),
        (labels("0,1", "dog,cat"), labels("1,0", "chat,chien"), [1, 0]),
        (labels("0,1"), labels("1,0", "cat,dog"), [1, 0]),
        (labels("001,002", named=True), labels("2,1"), [1, 0]),
        (labels("1,2", named=True), labels("1,0", "2,1"), [1, 0]),
    ],
)
def test_classes_are_matched_by_name(source, target, expected, caplog):
    ids = match_classes(target, source_classes([source])[0], source.folder_names)
    np.testing.assert_array_equal(ids, np.int32(expected), strict=True)
    assert not caplog.text


def test_lists_that_number_their_folders_differently_meet_by_name(caplog):
    source, target = labels("0,1,2", "ant,cat,dog"), labels("0,1", "cat,dog")
    assert match_classes(target, ("ant", "cat", "dog"), source.folder_names).tolist() == [1, 2]
    assert "different numbers to the same class folders" in caplog.text


def test_an_unknown_class_is_named_with_the_nearest(caplog):
    ids = match_classes(labels("bike,Backpack,"), ("back_pack", "bike"))
    assert ids.tolist() == [1, -2, -1]
    assert "'Backpack' (1 of 3 examples); the nearest source class is 'back_pack'" in caplog.text
    assert "line 3 has no label" in caplog.text


def test_bare_numbers_are_not_positions(caplog):
    assert match_classes(labels("0,1"), ("cat", "dog")).tolist() == [-2, -2]
    assert "never by position" in caplog.text


@pytest.mark.parametrize(
    ("values", "warning"),
    [
        ("0,1,-1", "the label '-1' on 1 examples"),
        ("cat,dog,Unlabeled", "the label 'Unlabeled'"),
        (",".join(f"{n / 7:.3f}" for n in range(120)), "120 different numbers"),
        (",".join(str(1000 * n) for n in range(30)), "30 different numbers"),
        ("-1,1", ""),
        (",".join(map(str, range(81))), ""),
    ],
    ids=["-1", "a word", "real numbers", "prices", "signs", "one example each"],
)
def test_labels_that_are_hardly_classes_are_warned_of(values, warning, caplog):
    given = labels(values)
    labelled_source(Domain("d", given.values, given.values), given, "label")
    assert warning in caplog.text if warning else not caplog.text


@pytest.mark.parametrize("value", ["0", "cat"])
def test_one_label_on_every_line_is_warned_of(value, caplog):
    match_classes(labels(f"{value},{value}"), (value, "1"))
    assert "If that is a placeholder" in caplog.text
