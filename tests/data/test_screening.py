"""What a table's model learns from must not depend on units, order or ids."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fisher_da_tf.backbones.scratch import mlp
from fisher_da_tf.data.domain import Domain
from fisher_da_tf.data.task import Task
from fisher_da_tf.errors import UserError

TABLES = np.random.default_rng(0).normal([[[0]], [[2]]], size=(2, 40, 4))
TABLES[:, ::7, 1] = np.nan


def task_of(tables, names, screens=True, idle=None):
    source, target = (Domain.from_array("d", x.astype("float32"), names, idle) for x in tables)
    return Task.of([source], np.arange(40) % 2, ["x", "y"], target, screens)


def as_trained_on(task):
    """Returns all that a run's dense layers and teachers get, in its order."""
    scaling = mlp(task.source.vectors, task.source.screening).stages[0]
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
    scaling = mlp(task.source.vectors, task.source.screening).stages[0]
    np.testing.assert_allclose(scaling(TABLES[1]), scaling(filled), atol=1e-6)


def test_what_cannot_be_screened_is_refused():
    with pytest.raises(UserError, match=r"missing values .* 'b'.*--backbone=mlp"):
        task_of(TABLES, [*"abcd"], screens=False)
    with pytest.raises(UserError, match="no column that could tell"):
        task_of(np.ones_like(TABLES), None)
