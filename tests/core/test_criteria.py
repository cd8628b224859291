import numpy as np
import pytest
import tensorflow as tf
from scipy.spatial.distance import cdist
from scipy.special import expit, softmax

import fisher_da_tf as fda
from fisher_da_tf.core.criteria import CRITERIA, get_criteria

SHARES = {"equal": [1.0, 1.0, 1.0], "skewed": [0.0, 0.6, 2.4]}


def random_batch(seed=0, size=6, width=4, shares="equal"):
    rng = np.random.default_rng(seed)
    features, logits = rng.normal(size=(2, size, width)), rng.normal(0, 2, (2, size, 3))
    batch = fda.Batch.of(features[0], features[1] + 1, *logits, np.arange(size) % 3)
    return batch._replace(class_weights=tf.constant(SHARES[shares]))


def joined(batch):
    """Returns both domains' features and logits, and the source's weights with a mean of 1."""
    weights = batch.class_weights.numpy()[batch.source_labels]
    features, logits = (np.concatenate(x).astype("float64") for x in (batch[:2], batch[2:4]))
    return features, logits, weights / weights.mean()


def make(name, weight=1.0, **options):
    if issubclass(CRITERIA[name], fda.Adversarial):
        options = {"hidden_units": (5, 5), "ramp_steps": 0, **options}
    return CRITERIA[name](weight, **options)


def kernel(rows):
    distances = cdist(rows, rows, "sqeuclidean")
    return np.mean([np.exp(-distances / distances.mean() / 2.0**i) for i in range(-2, 3)], axis=0)


def discrepancy(kernel, weights):
    within_source = (np.outer(weights, weights) * kernel[:6, :6]).mean()
    return within_source + kernel[6:, 6:].mean() - 2 * (weights[:, None] * kernel[:6, 6:]).mean()


def domain_loss(name, criterion, features, logits, weights):
    predictions, x = softmax(logits, axis=1), features
    if name == "cdan" and criterion.projections:
        of_features, of_predictions = (p.numpy() for p in criterion.projections)
        x = (features @ of_features) * (predictions @ of_predictions) / np.sqrt(1024)
    elif name == "cdan":
        x = np.stack([np.kron(p, f) for p, f in zip(predictions, features, strict=True)])
    w1, b1, w2, b2, w3, b3 = (w.numpy() for w in criterion.discriminator.weights)
    is_source = expit(np.maximum(np.maximum(x @ w1 + b1, 0) @ w2 + b2, 0) @ w3 + b3)
    errors = np.concatenate([-weights[:, None] * np.log(is_source[:6]), -np.log(1 - is_source[6:])])
    return (errors * predictions).sum(axis=1).mean() if name == "mada" else errors.mean()


@pytest.mark.parametrize("shares", SHARES)
def test_dan_and_jan_match_numpy(shares):
    batch = random_batch(shares=shares)
    features, logits, weights = joined(batch)
    dan = discrepancy(kernel(features), weights) + discrepancy(kernel(logits), weights)
    jan = discrepancy(kernel(features) * kernel(softmax(logits, axis=1)), weights)
    np.testing.assert_allclose(fda.DAN(0.5)(batch), 0.5 * dan, rtol=1e-4)
    np.testing.assert_allclose(fda.JAN(0.5)(batch), 0.5 * jan, rtol=1e-4)


@pytest.mark.parametrize("name", ["mmd", "coral"])
def test_a_class_that_the_target_lacks_is_left_out_of_the_alignment(name):
    batch = random_batch()._replace(class_weights=tf.constant([0.0, 1.5, 1.5]))
    kept = batch.source_features[batch.source_labels > 0]
    expected = 2 * getattr(fda, name)(kept, batch.target_features)
    np.testing.assert_allclose(make(name, 2.0)(batch), expected, rtol=1e-5)


@pytest.mark.parametrize("shares", SHARES)
def test_mcc_matches_numpy(shares):
    batch = random_batch(shares=shares)
    p = softmax(batch.target_logits.numpy() / 2.0, axis=1)
    certainty = 1 + np.exp((p * np.log(p)).sum(axis=1))
    confusion = p.T @ np.diag(len(p) * certainty / certainty.sum()) @ p
    confusion /= confusion.sum(axis=1, keepdims=True)
    lost = (confusion * (1 - np.eye(3))).sum(axis=1)
    expected = np.average(lost, weights=np.minimum(SHARES[shares], 1))
    np.testing.assert_allclose(fda.MCC(temperature=2.0)(batch), expected, rtol=1e-5)


@pytest.mark.parametrize("shares", SHARES)
@pytest.mark.parametrize(
    ("name", "width"), [("adversarial", 4), ("mada", 4), ("cdan", 4), ("cdan", 1400)]
)
def test_discriminators_match_numpy_and_only_the_reversed_gradient_is_weighted(name, width, shares):
    batch, criterion = random_batch(width=width, shares=shares), make(name, 0.3)
    with tf.GradientTape() as tape:
        tape.watch(batch[:4])
        value = criterion(batch)
    gradients = tape.gradient(value, batch[:4])
    features, logits, weights = joined(batch)

    def expected(features):
        return domain_loss(name, criterion, features, logits, weights)

    np.testing.assert_allclose(value, expected(features), rtol=1e-4)
    step = 1e-7 * np.random.default_rng(1).normal(size=features.shape)
    change = (expected(features + step) - expected(features - step)) / 2
    np.testing.assert_allclose((np.concatenate(gradients[:2]) * step).sum(), -0.3 * change, 1e-3)
    assert gradients[2:] == (None, None)


HARD_BATCHES = {
    "one example": lambda b: fda.Batch.of(*(x[:1] for x in b[:5])),
    "absent classes": lambda b: b._replace(source_labels=0 * b.source_labels),
    "no class in common": lambda b: b._replace(
        source_labels=0 * b.source_labels, class_weights=tf.constant(SHARES["skewed"])
    ),
    "identical features": lambda b: fda.Batch.of(*(0 * x + 3 for x in b[:4]), b.source_labels),
    "large": lambda b: fda.Batch.of(*(1e5 * x for x in b[:4]), b.source_labels),
    "small": lambda b: fda.Batch.of(*(1e-12 * x for x in b[:4]), b.source_labels),
}


@pytest.fixture(params=[*CRITERIA, "trace_ratio", "trace_difference", "entropy"])
def term(request):
    if request.param in CRITERIA:
        return make(request.param)
    if request.param == "entropy":
        return lambda batch: fda.entropy(batch.target_logits)
    centers = fda.FisherCenters(3, request.param)
    return lambda batch: centers(batch.source_features, batch.source_labels)


def test_values_and_gradients_are_finite_on_hard_batches(term):
    for seed, (case, harden) in enumerate(HARD_BATCHES.items()):
        batch = harden(random_batch(seed))
        with tf.GradientTape() as tape:
            tape.watch(batch[:4])
            value = term(batch)
        gradients = tape.gradient(value, [*batch[:4], *tape.watched_variables()])
        found = [value, *(tf.convert_to_tensor(g) for g in gradients if g is not None)]
        assert len(found) > 1
        assert all(np.isfinite(x).all() for x in found), case


def test_the_order_of_rows_does_not_matter(term):
    for seed in range(3):
        batch = random_batch(seed, size=5 + seed, shares="skewed")
        rng = np.random.default_rng(seed)
        orders = [rng.permutation(5 + seed), rng.permutation(5 + seed)]
        shuffled = fda.Batch.of(*(tf.gather(x, orders[i % 2]) for i, x in enumerate(batch[:5])))
        shuffled = shuffled._replace(class_weights=batch.class_weights)
        np.testing.assert_allclose(term(shuffled), term(batch), rtol=1e-4)


def test_names_take_the_given_weights_and_instances_keep_their_own():
    def weights(*arguments):
        return {criterion.name: criterion.weight for criterion in get_criteria(*arguments)}

    assert weights("mmd, coral", 2) == {"mmd": 2, "coral": 2}
    assert weights(["none", "jan", fda.MMD(5)], [1, 2, 3]) == {"jan": 2, "mmd": 5}
    assert weights(None, 1) == {}


@pytest.mark.parametrize(
    ("transfer", "weight", "message"),
    [
        ("mdd", 1, "must be one of adversarial"),
        ("mmd,mmd", 1, "a name of its own"),
        ("mmd", [1, 2], "one for each"),
        ("mmd", -1, "Received: weight=-1"),
    ],
)
def test_wrong_criteria_are_refused(transfer, weight, message):
    with pytest.raises(ValueError, match=message):
        get_criteria(transfer, weight)
