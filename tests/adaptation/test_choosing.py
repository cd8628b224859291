"""Choosing rows to label, among clusters of very different sizes."""

import numpy as np

from fisher_da_tf.adaptation.active_learning import choose

CLUSTERS = np.repeat(np.arange(6), [120, 60, 30, 20, 15, 15])
RNG = np.random.default_rng(0)
VECTORS = (RNG.normal(size=(6, 16))[CLUSTERS] + RNG.normal(0, 0.2, (260, 16))).astype("float32")


def chosen(count, vectors=VECTORS, confidences=0.8, taught=(), barred=()):
    size = len(vectors)
    rows = np.array(taught, int), np.array(barred, int)
    return choose(vectors, np.zeros(size, int), np.broadcast_to(confidences, size), *rows, count)


def test_the_largest_cluster_comes_first_and_small_ones_are_reached():
    rows = chosen(10)
    assert CLUSTERS[rows[0]] == 0
    assert set(CLUSTERS[rows]) == set(range(6))


def test_a_doubtful_cluster_comes_before_larger_sure_ones():
    assert CLUSTERS[chosen(1, confidences=np.where(CLUSTERS == 3, 0.3, 1))] == [3]


def test_a_second_round_goes_on_where_the_first_ended():
    rows = chosen(12)
    np.testing.assert_array_equal(chosen(6, taught=rows[:6]), rows[6:])


def test_only_free_rows_are_chosen_and_each_once():
    rows = chosen(1000, taught=range(10), barred=range(10, 200))
    assert sorted(rows) == list(range(200, 260))
    assert len(chosen(5, barred=range(260))) == len(chosen(0)) == 0


def test_copies_come_last():
    rows = chosen(8, np.tile(VECTORS[:5], (4, 1)), taught=[0], barred=[1])
    assert sorted(rows[:4] % 5) == [1, 2, 3, 4]
    assert len(set(rows)) == 8


def test_one_row_and_identical_rows_can_be_chosen():
    assert chosen(3, VECTORS[:1, :1]).tolist() == [0]
    assert chosen(3, np.zeros((9, 4), "float32")).tolist() == [0, 1, 2]
