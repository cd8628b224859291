"""What a table's model learns from must not depend on units, order or ids."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fisher_da_tf.backbones.scratch import mlp
from fisher_da_tf.data.domain import Domain
from fisher_da_tf.data.readers.options import Preparation
from fisher_da_tf.data.tables.scaling import robust_moments
from fisher_da_tf.data.task import Task
from fisher_da_tf.errors import UserError

TABLES = np.random.default_rng(0).normal([[[0]], [[2]]], size=(2, 40, 4))
TABLES[:, ::7, 1] = np.nan


def task_of(tables, names, preparation=Preparation.ALL, idle=None):
    source, target = (Domain.from_array("d", x.astype("float32"), names, idle) for x in tables)
    return Task.of([source], np.arange(40) % 2, ["x", "y"], target, preparation)


def scaling_of(task):
    return mlp(task.source.vectors, task.source.features).stages[0]


def as_trained_on(task):
    """Returns all that a run's dense layers and teachers get, in its order."""
    scaling = scaling_of(task)
    return np.r_[scaling(task.source.vectors), scaling(task.target.array)], task.source_labels


@settings(max_examples=25, derandomize=True, deadline=None, database=None)
@given(
    powers=st.lists(st.integers(-15, 15), min_size=4, max_size=4),
    offset=st.sampled_from([0, 32]),
    order=st.permutations(range(6)),
)
def test_units_order_ids_and_constants_change_nothing(powers, offset, order):
    ids, constant = np.arange(80).reshape(2, 40), [np.full(40, 0.1), np.arange(40) * 500]
    changed = np.dstack([(TABLES + offset) * 10.0 ** np.array(powers), ids, constant])
    names = np.array([*"abcd", "an id", "bias"])[order].tolist()
    found = as_trained_on(task_of(changed[..., order], names, idle={"an id": "identifies rows"}))
    expected = as_trained_on(task_of(TABLES, [*"abcd"]))
    np.testing.assert_allclose(found[0], expected[0], atol=1e-4)
    np.testing.assert_array_equal(found[1], expected[1])


def test_a_missing_value_is_its_own_domains_median_in_training_and_in_the_model(caplog):
    task = task_of(TABLES, [*"abcd"])
    assert "missing values in 6 of its 40 rows" in caplog.text
    filled = task.target.array[task.input_order]
    assert filled[0, 1] == pytest.approx(np.nanmedian(TABLES[1, :, 1]))
    scaling = scaling_of(task)
    np.testing.assert_allclose(scaling(TABLES[1]), scaling(filled), atol=1e-6)


def test_what_cannot_be_screened_is_refused():
    with pytest.raises(UserError, match=r"missing values .* 'b'.*--backbone=mlp"):
        task_of(TABLES, [*"abcd"], preparation=Preparation.NONE)
    with pytest.raises(UserError, match="no column that could tell"):
        task_of(np.ones_like(TABLES), None)


def test_a_wild_row_does_not_change_how_the_others_are_scaled():
    wild = TABLES.copy()
    wild[0, 1] = -999_999
    scaled = scaling_of(task_of(wild, None))(TABLES[1])
    np.testing.assert_allclose(scaled, scaling_of(task_of(TABLES, None))(TABLES[1]), atol=0.4)


@pytest.mark.parametrize("rare", [0, 1, 2, 3, 20])
def test_a_column_that_is_nearly_constant_keeps_a_scale(rare):
    column = (np.arange(150) < rare + 1).astype("float32")[:, None]
    assert robust_moments(column)[1] == pytest.approx(column.std())


@pytest.mark.parametrize("factor", [1000, 0.01])
def test_a_column_in_another_unit_is_converted_and_named(caplog, factor):
    tables = np.random.default_rng(0).normal(5, size=(2, 40, 4))
    expected = task_of(tables, [*"abcd"])
    assert "unit" not in caplog.text
    tables[1, :, 2] *= factor
    found = task_of(tables, [*"abcd"])
    assert "Column 'c'" in caplog.text
    np.testing.assert_allclose(as_trained_on(found)[0], as_trained_on(expected)[0], atol=1e-4)


def test_columns_that_drift_by_degrees_are_in_no_other_unit(caplog):
    tables = np.random.default_rng(0).normal(5, size=(2, 40, 4))
    tables[1] *= [4, 7, 12, 1000]
    task_of(tables, [*"abcd"])
    assert [name for name in "abcd" if f"Column {name!r}" in caplog.text] == ["d"]
