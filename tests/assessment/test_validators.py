import numpy as np
import pytest

from fisher_da_tf import sampling
from fisher_da_tf.assessment.validators import (
    VALIDATORS,
    best_index,
    effective_sample_size,
    importance_weights,
)
from fisher_da_tf.examples import Examples
from fisher_da_tf.fitted import Snapshot

LABELS = np.arange(300) % 3
VECTORS = np.eye(3, 5)[LABELS] + np.random.default_rng(0).normal(0, 0.1, (2, 300, 5))


def snapshot(probabilities, source=VECTORS[0], target=VECTORS[1]):
    return Snapshot(
        Examples("source", source, np.arange(len(source)) % 3, np.arange(len(source))),
        Examples("target", target, np.arange(len(target)) % 3, np.arange(len(target))),
        probabilities,
        probabilities,
    )


def model(accuracy, seed=0):
    rng = np.random.default_rng(seed)
    classes = np.where(rng.random(300) < accuracy, LABELS, (LABELS + rng.integers(1, 3, 300)) % 3)
    return snapshot(np.eye(3)[classes] * accuracy + (1 - accuracy) / 3)


@pytest.mark.parametrize("name", sorted(VALIDATORS.keys() - {"last"}))
def test_each_validator_ranks_models_by_accuracy(name):
    validator = VALIDATORS[name]
    models = [model(accuracy, seed) for seed, accuracy in enumerate([0.6, 0.95, 0.4, 0.8])]
    assert np.argsort(validator.scores([*map(validator.note, models)])).tolist() == [2, 0, 3, 1]


def test_scores_of_a_perfect_and_of_a_collapsed_model():
    models = model(1.0), snapshot(np.eye(3)[np.zeros(300, int)])
    expected = {"ami": [1, 0], "information": [np.log(3), 0], "source_accuracy": [1, 1 / 3]}
    for name, scores in expected.items():
        assert [VALIDATORS[name].note(each) for each in models] == pytest.approx(scores)


def test_importance_weights_approach_the_ratio_of_densities():
    shuffled = np.random.default_rng(0).permutation
    source = shuffled(np.eye(2)[[0] * 1500 + [1] * 500])
    target = shuffled(np.eye(2)[[0] * 250 + [1] * 750])
    seen = snapshot(None, source, target)
    np.testing.assert_allclose(importance_weights(seen), source @ [1 / 3, 3], rtol=0.1)
    assert effective_sample_size(seen) == pytest.approx(2000**2 / (1500 / 9 + 4500), rel=0.05)


def test_a_tie_goes_to_the_later_checkpoint():
    assert best_index(np.array([1.0, 2.0, 2.0, 0.0])) == 2


def test_duplicates_never_straddle_the_split_and_each_class_keeps_an_example():
    keys = np.append(np.repeat(np.arange(100), 2), 100)
    labels = np.append(keys[:-1] % 2, 2)
    for seed in range(10):
        held = sampling.hold_out(keys, labels, seed)
        assert not set(keys[held]) & set(keys[~held])
        assert np.bincount(labels[held], minlength=3).tolist() == [10, 10, 0]


def test_a_stratified_sample_keeps_shares_and_rare_classes():
    labels = np.array([0] * 80 + [1] * 19 + [2])
    assert np.bincount(labels[sampling.stratified_rows(labels, 10)]).tolist() == [8, 2, 1]
    assert np.bincount(labels[sampling.stratified_rows(labels, 10, 20)]).tolist() == [8, 3, 1]


def test_oversampling_repeats_rare_classes():
    labels = np.array([0] * 100 + [1] * 4)
    counts = [
        np.bincount(labels[sampling.oversample_rare(labels, x)]).tolist() for x in (0, 0.5, 1)
    ]
    assert counts == [[100, 4], [100, 20], [100, 100]]
