import numpy as np
from sklearn.preprocessing import normalize

from fisher_da_tf.adaptation.consensus import Consensus
from fisher_da_tf.adaptation.meta_model import packaged
from fisher_da_tf.adaptation.zero_shot import collect_votes

RNG = np.random.default_rng(0)
CENTRES = normalize(RNG.normal(size=(3, 300)))
TRUTH = np.arange(240) % 3
IMAGES = normalize(1 + 8 * CENTRES[TRUTH] + RNG.normal(0, 0.7, (240, 300)))
NOISE = normalize(RNG.normal(size=(3, 300)))
GAP = normalize(RNG.normal(size=(1, 300)))


def judge(names):
    meta_model = packaged().for_names
    votes = collect_votes(normalize(names + 5 * GAP), np.arange(3), IMAGES)
    consensus = Consensus.of(votes, meta_model.log_weight, 3)
    return consensus, consensus.calibrated(meta_model.right).max(axis=1).mean()


def test_clusters_correct_vague_names():
    consensus, _ = judge(0.25 * CENTRES + NOISE)
    assert np.mean(consensus.votes.answers_of("zero-shot") == TRUTH) < 0.9
    assert np.mean(consensus.answers == TRUTH) > 0.97


def test_names_that_say_nothing_of_the_images_get_a_low_estimate():
    _, of_telling = judge(CENTRES)
    _, of_empty = judge(0.1 * NOISE)
    assert of_empty < 0.7 < 0.85 < of_telling
