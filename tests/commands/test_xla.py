"""A discriminator on frozen features trains in XLA, to the same end as outside it."""

import numpy as np
import pytest

import fisher_da_tf as fda
from fisher_da_tf.training.stepping import Stepper

pytestmark = pytest.mark.slow


class Unchanged(fda.FisherDA):
    """A user's class, which is kept out of XLA."""


@pytest.fixture
def in_xla(monkeypatch):
    """Whether each model that trained so far did so in XLA."""
    found, init = [], Stepper.__init__

    def record(self, model, *args, **options):
        found.append(model.jit_compile)
        init(self, model, *args, **options)

    monkeypatch.setattr(Stepper, "__init__", record)
    return found


def test_xla_changes_no_prediction(train, photos, in_xla):
    settings = photos | {"transfer": "adversarial,mada,cdan", "discriminator_dropout": 0}
    settings |= {"ramp_steps": 10, "steps": 10, "validator": "last"}
    runs = train("xla", settings), train("graph", settings, model_class=Unchanged)
    assert in_xla == [False, True, False, False]  # Each run's first is its source-only model.
    xla, graph = (np.loadtxt(csv.splitlines()[1:], delimiter=",", usecols=2) for _, csv in runs)
    np.testing.assert_allclose(xla, graph, atol=1e-4)


def test_dropout_resumes_in_xla(train, photos, in_xla):
    settings = photos | {"transfer": "adversarial", "ramp_steps": 0, "validator": "last"}
    train("broken", settings, steps=10)
    assert train("broken", settings)[1] == train("unbroken", settings)[1]
    assert in_xla[1::2] == [True] * 3
