"""A stage and a teacher can be added from outside the library."""

import dataclasses
import pickle

import numpy as np
import pytest

import fisher_da_tf as fda
from fisher_da_tf.commands.steps.adapting import make_ensemble
from fisher_da_tf.commands.steps.encoders import load_encoder
from fisher_da_tf.commands.steps.plan import make_plan
from fisher_da_tf.commands.steps.tasks import read_inputs
from fisher_da_tf.runs.config_files import load_config
from fisher_da_tf.training.devices import get_strategy
from fisher_da_tf.training.fitting import fit_stages
from fisher_da_tf.training.store import Store

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def planned(photos):
    """Returns the default stages, a function that fits some, and the target's truth."""
    config = load_config("fast", photos | {"precision": "float32", "validator": "last"})
    inputs = read_inputs(**config.data_settings())
    plan = make_plan(config, load_encoder(config, inputs.task.source), inputs.task)
    store = Store(inputs.task, get_strategy())
    labels = make_ensemble(plan, store).pseudo_labels
    return plan.stages, lambda *stages: fit_stages(stages, store, lambda: labels), inputs.truth


def test_a_run_outlives_its_source_only_model(planned, caplog):
    (source_only, adapted), fit, _ = planned
    reckless = dataclasses.replace(source_only.schedule, learning_rate=1e30)
    assert list(fit(dataclasses.replace(source_only, schedule=reckless), adapted)) == ["adapted"]
    assert "source-only model diverged" in caplog.text


def test_a_third_stage_tunes_the_network_from_where_the_second_ended(planned):
    (_, adapted), fit, truth = planned
    before = adapted.encoder.backbone.stages[0].get_weights()
    tuned = dataclasses.replace(
        adapted,
        name="tuned",
        start="adapted",
        encoder=dataclasses.replace(adapted.encoder, frozen_count=0),
        schedule=dataclasses.replace(adapted.schedule, steps=2, learning_rate=1e-5),
    )
    fitted = fit(adapted, tuned)

    second = fitted["adapted"].weights
    third = fitted["tuned"].weights
    assert truth.score(fitted["tuned"].classes).overall > 0.9
    head = "head/classifier/kernel"
    assert 0 < np.abs(third[head] - second[head]).max() < 0.02 * np.abs(second[head]).max()
    assert not np.array_equal(third["backbone/0/kernel"], before[0])
    np.testing.assert_equal(adapted.encoder.backbone.stages[0].get_weights(), before)
    pickled = pickle.dumps(fitted["tuned"])
    assert b"keras" not in pickled and b"tensorflow" not in pickled


class Contrary(fda.Teacher):
    """Gives each example the class after that of its nearest source example."""

    def label(self, source, target, num_classes):
        distances = np.linalg.norm(target.arrays[:, None] - source.arrays, axis=2)
        classes = (source.labels[distances.argmin(axis=1)] + 1) % num_classes
        return fda.Lesson(np.eye(num_classes)[classes])


def test_a_teacher_of_the_users_own_decides_what_is_learnt(train, photos):
    settings = photos | {"pseudo_label_weight": 5, "learning_rate": 5e-4, "validator": "last"}
    rows = train("run", settings, teacher_class=Contrary)[1].splitlines()[1:]
    pairs = [(row.split("/")[-2], row.split(",")[1]) for row in rows]
    taught = {("blue", "green"), ("green", "red"), ("red", "blue")}
    assert np.mean([pair in taught for pair in pairs]) > 0.9
    with pytest.raises(fda.UserError, match="--teacher_class was Contrary, not none"):
        train("run", settings)
