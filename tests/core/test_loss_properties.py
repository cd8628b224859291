"""What holds for every term of the loss, on seeded batches of every awkward kind."""

import numpy as np
import pytest
import tensorflow as tf

import fisher_da_tf as fda
from fisher_da_tf.core import losses
from fisher_da_tf.core.criteria import CRITERIA, Adversarial
from fisher_da_tf.core.layers import FISHER_FORMS

CLASSES, WIDTH = 5, 6
TERMS = (*CRITERIA, *FISHER_FORMS, "entropy", "cross_entropy", "hinge")
KINDS = {
    "plain": {},
    "one example": {"size": 1},
    "absent classes": {"present": 1},
    "identical rows": {"spread": 0.0},
    "zeros": {"scale": 0.0},
    "tiny": {"scale": 1e-6},
    "large": {"scale": 1e4},
    "no weight": {"class_weight": 0.0},
}


def make_term(name):
    if name in CRITERIA:
        options = {"hidden_units": [4]} if issubclass(CRITERIA[name], Adversarial) else {}
        return CRITERIA[name](**options)
    if name in FISHER_FORMS:
        centers = fda.FisherCenters(CLASSES, name)
        return lambda batch: centers(batch.source_features, batch.source_labels)
    if name == "entropy":
        return lambda batch: losses.entropy(batch.target_logits)
    return lambda batch: tf.reduce_mean(
        getattr(losses, name)(batch.source_logits, tf.one_hot(batch.source_labels, CLASSES))
    )


def draw(rng, size=9, present=CLASSES, spread=1.0, scale=1.0, class_weight=1.0):
    def both_domains(width):
        return scale * (rng.normal(size=width) + spread * rng.normal(size=(2, size, width)))

    labels = rng.integers(present, size=size)
    batch = fda.Batch.of(*both_domains(WIDTH), *both_domains(CLASSES), labels)
    return batch._replace(class_weights=tf.constant(class_weight * rng.random(CLASSES), "float32"))


@pytest.mark.slow
@pytest.mark.parametrize("name", TERMS)
def test_values_and_gradients_are_finite(name):
    term, rng = make_term(name), np.random.default_rng(0)
    for kind, options in [*KINDS.items()] * 2:
        batch = draw(rng, **options)
        with tf.GradientTape() as tape:
            tape.watch(batch[:4])
            value = term(batch)
        gradients = [g for g in tape.gradient(value, batch[:4]) if g is not None]
        assert gradients and all(np.isfinite(x).all() for x in (value, *gradients)), kind


@pytest.mark.parametrize("name", TERMS)
def test_the_order_of_rows_does_not_matter(name):
    term, rng = make_term(name), np.random.default_rng(1)
    for size in rng.integers(2, 20, size=4):
        batch = draw(rng, size)
        orders = {"source": rng.permutation(size), "target": rng.permutation(size)}
        shuffled = {
            field: tf.gather(rows, orders[field[:6]])
            for field, rows in batch._asdict().items()
            if field[:6] in orders
        }
        np.testing.assert_allclose(term(batch._replace(**shuffled)), term(batch), rtol=1e-4)
