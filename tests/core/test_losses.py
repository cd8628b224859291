import json
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from scipy.special import softmax

from fisher_da_tf.core import losses

# Float64 values and gradients from the authors' implementation, with CORAL divided by 4.
REFERENCE = json.loads(Path(__file__).with_name("losses.json").read_text())
FISHER = ("source_features", "source_labels", "centers")
DOMAINS = ("source_features", "target_features")
CASES = {
    "trace_ratio": (losses.trace_ratio, FISHER),
    "trace_difference_between_weight_0.5": (lambda *x: losses.trace_difference(*x, 0.5), FISHER),
    "within_scatter": (losses.within_scatter, FISHER),
    "between_scatter": (losses.between_scatter, ("centers",)),
    "mmd": (losses.mmd, DOMAINS),
    "coral": (losses.coral, DOMAINS),
    "entropy": (losses.entropy, ("target_logits",)),
}
INPUTS = {name: np.array(value) for name, value in REFERENCE["inputs"].items()}
SOURCE, TARGET, LOGITS = (INPUTS[name].astype("float32") for name in (*DOMAINS, "target_logits"))


def run(name, dtype):
    function, keys = CASES[name]
    inputs = {k: tf.constant(INPUTS[k], "int32" if "labels" in k else dtype) for k in keys}
    floats = {f"grad_{k}": x for k, x in inputs.items() if x.dtype.is_floating}
    with tf.GradientTape() as tape:
        tape.watch(floats)
        value = function(*inputs.values())
    gradients = tape.gradient(value, floats)
    return {"value": value} | {k: tf.convert_to_tensor(g) for k, g in gradients.items()}


@pytest.mark.parametrize("name", sorted(REFERENCE.keys() - {"inputs"}))
def test_values_and_gradients_match_the_authors(name):
    found = run(name, "float32")
    for key, expected in REFERENCE[name].items():
        np.testing.assert_allclose(found[key], expected, rtol=1e-4, atol=2e-6, err_msg=key)


def test_the_gradient_of_the_between_scatter_lacks_the_papers_factor():
    centers = INPUTS["centers"]
    gradient = run("between_scatter", "float32")["grad_centers"]
    np.testing.assert_allclose(gradient, 2 * (centers - centers.mean(axis=0)), atol=1e-6)


def test_mmd_of_large_features_keeps_exact_self_distances():
    rows = np.random.default_rng(0).normal(50, 30, (16, 256)).astype("float32")
    distances = ((rows[:, None].astype("float64") - rows) ** 2).sum(axis=2)
    kernel = sum(np.exp(-distances / (2 * scale)) for scale in losses.MMD_SCALES)
    expected = kernel[:8, :8].mean() + kernel[8:, 8:].mean() - 2 * kernel[:8, 8:].mean()
    np.testing.assert_allclose(losses.mmd(rows[:8], rows[8:]), expected, rtol=1e-4)


def test_whole_weights_in_mmd_repeat_examples():
    # Narrower kernels would see the rounding error in the distance between two copies.
    counts, scales = np.array([0, 1, 2, 3, 1, 0, 2, 1]), (1.0, 10.0)
    np.testing.assert_allclose(
        losses.mmd(SOURCE, TARGET, 7 * counts.astype("float32"), scales),
        losses.mmd(SOURCE.repeat(counts, axis=0), TARGET, None, scales),
        rtol=1e-5,
    )


def test_weighted_coral_matches_numpy():
    weights = np.linspace(0, 3, 8, dtype="float32")
    expected = ((np.cov(SOURCE.T, aweights=weights) - np.cov(TARGET.T)) ** 2).sum() / (4 * 6**2)
    np.testing.assert_allclose(losses.coral(SOURCE, TARGET, weights), expected, rtol=1e-5)


def test_task_losses_match_numpy():
    labels = INPUTS["source_labels"]
    logits = np.concatenate([LOGITS[:-1], 5 * np.eye(4, dtype="float32")[labels[-1:]]])
    wanted = np.eye(4, dtype="float32")[labels]
    hinge = [max(0, 1 + np.delete(z, y).max() - z[y]) for z, y in zip(logits, labels, strict=True)]
    np.testing.assert_allclose(losses.hinge(logits, wanted), hinge, atol=1e-6)
    cross_entropy = -np.log(softmax(logits, axis=1)[range(8), labels])
    np.testing.assert_allclose(losses.cross_entropy(logits, wanted), cross_entropy, atol=1e-6)
