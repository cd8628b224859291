"""The numbers behind each section of the page."""

import base64
import io
import re

import numpy as np
import pytest
from PIL import Image
from scipy.spatial.distance import cdist
from sklearn.preprocessing import minmax_scale

from fisher_da_tf.examples import NO_CLASS, UNLABELLED
from fisher_da_tf.report import charts, formats
from fisher_da_tf.report.bars import accuracy_table, share_table
from fisher_da_tf.report.confidence import trade_off
from fisher_da_tf.report.examples import galleries
from fisher_da_tf.report.maps import feature_maps, mapped_classes
from fisher_da_tf.report.pictures import picture_urls
from fisher_da_tf.report.projection import project
from fisher_da_tf.report.weakness import Pair, likely_weakness, measured_classes, measured_pairs


def drawn(chart, group):
    """Returns the points of a chart's line or dot, with y upwards."""
    (svg,) = re.findall(f'<g class="{group}">.*?</g>', chart, re.DOTALL)[:1]
    dots = re.findall(r'<use [^>]*? x="(.*?)" y="(.*?)"', svg)
    return np.array(dots or re.findall(r"[ML] (\S+) (\S+)", svg), float) * [1, -1]


def test_a_curve_skips_values_that_are_not_finite():
    chart = charts.training_chart(
        "key", "task", "Loss", [100, 200, 300, 400], [4, np.nan, 2, 1], 300
    )
    points = drawn(chart, "main")
    np.testing.assert_allclose(minmax_scale(points), [(0, 1), (2 / 3, 1 / 3), (1, 0)], atol=1e-4)
    np.testing.assert_allclose(drawn(chart, "chosen"), points[1:2])


def test_a_confidence_is_never_rounded_up_to_certainty():
    found = map(formats.confidence, [0.994, 0.996, 1, np.inf, np.nan])
    assert list(found) == ["99%", ">99%", ">99%", "–", "–"]


def test_the_trade_off_gives_expected_and_measured_accuracy(make_summary):
    summary = make_summary(
        rows=5,
        confidences=np.array([0.5, 0.5, 0.75, 0.75, 1], "float32"),
        predictions=[0, 1, -1, 2, 3],
        labels=[1, 1, NO_CLASS, 2, UNLABELLED],
    )
    found = trade_off(summary)
    np.testing.assert_allclose(found.curve, [(0.5, 1, 0.7), (0.75, 0.6, 2.5 / 3), (1, 0.2, 1)])
    np.testing.assert_allclose([found.measured[x] for x in found.curve], [0.75, 1, np.nan])
    assert found.suggested == found.curve[1]
    points = drawn(charts.threshold_chart("key", found), "main")
    np.testing.assert_allclose(minmax_scale(points), [(0, 0), (0.5, 4 / 9), (1, 1)], atol=1e-4)


def test_reliability_is_drawn_beside_the_diagonal():
    chart = charts.reliability_chart("key", np.array([[0.6, 0.5, 9], [0.9, 1, 9], [np.nan, 0, 9]]))
    low, high = drawn(chart, "main")
    points = (drawn(chart, "measured") - low) / (high - low)
    np.testing.assert_allclose(points, [(0.2, 0), (0.8, 1)], atol=1e-4)


def test_a_healthy_run_has_no_weak_spots(make_summary):
    assert likely_weakness(make_summary(sampled=60)) == ([], [], [])


def test_weak_classes_are_unsure_or_hardly_ever_answered(make_summary):
    predictions = np.arange(60) % 3
    confidences = np.where(predictions == 1, np.linspace(0.4, 0.6, 60), 0.95)
    rivals, probabilities = np.where(np.arange(12) < 3, 3, 2), np.array([0.1, 0.3, 0.2] + [0] * 9)
    weak = likely_weakness(
        make_summary(
            predictions=predictions,
            confidences=confidences,
            rivals=rivals,
            rival_probabilities=probabilities,
        )
    )
    assert weak.unsure == [(1, 20, pytest.approx(0.5), 15, [58, 46, 31, 16, 1])]
    ((index, answers, _, expected, rows),) = weak.rare
    assert (index, answers, expected, rows) == (3, 0, 15, [1, 2, 0])


def test_only_the_few_worst_classes_are_weak_however_poor_the_model(make_summary):
    weak = likely_weakness(make_summary(classes=12, confidences=0.7 - np.arange(60) % 12 / 20))
    assert [one.label for one in weak.unsure] == [11, 10, 9]
    assert likely_weakness(make_summary(confidences=np.full(60, 0.4))).unsure == []


def test_the_weakest_measured_classes_show_what_was_missed(make_summary):
    labels = np.arange(60) % 4
    labels[[0, 8]] = 1
    labels[3] = 2
    assert list(measured_classes(make_summary(labels=labels)).items()) == [(1, [0, 8]), (2, [3])]


def test_a_runner_up_gets_what_the_confidence_leaves_and_never_more_than_it(make_summary):
    summary = make_summary(
        rows=4,
        confidences=np.array([0.66, 0.665, 0.3, 0.9]),
        rival_probabilities=np.array([0.59, 0.335, 0.6, 0.04]),
    )
    assert summary.runners_up == {0: (1, 0.34), 1: (2, 0.34), 2: (3, None), 3: (0, 0.04)}


def test_likely_pairs_add_both_directions_and_scale_to_the_whole_target(make_summary):
    summary = make_summary(
        sampled=6,
        predictions=[0, 1, 2, 3, -1, 1] * 10,
        rivals=np.array([1, 0, 3, 0, 2, 0]),
        rival_probabilities=np.array([0.2, 0.4, 0.01, np.nan, 0.3, 0.1]),
    )
    assert likely_weakness(summary).pairs == [
        Pair(0, 1, pytest.approx(7), [1, 0, 5]),
        Pair(2, -1, pytest.approx(3), [4]),
    ]


def test_measured_pairs_show_the_mistaken_rows(make_summary):
    labels = np.arange(60) % 4
    labels[[0, 8]], labels[3] = 1, 2
    assert measured_pairs(make_summary(labels=labels)) == [(1, 0, 2, [0, 8]), (2, 3, 1, [3])]


@pytest.mark.parametrize(("classes", "scale"), [(1, 1), (2, 1), (4, 0.5), (30, 0.05)])
def test_only_a_share_of_all_fills_its_bar(make_summary, classes, scale):
    assert share_table(make_summary(classes=classes)).scale == scale


def test_bars_give_each_figure_a_heading(make_summary):
    summary = make_summary(
        classes=2,
        rows=10,
        predictions=[1] * 6 + [0] * 3 + [-1],
        confidences=np.array([0.9] * 6 + [0.7] * 4),
        class_shares=np.array([0.35, 0.65]),
        labels=[1] * 8 + [0] * 2,
    )
    assert share_table(summary).rows == [
        (1, 0.6, 0.5, ["60.0%", "50.0%", "80.0%", "90%"]),
        (0, 0.3, 0.5, ["30.0%", "50.0%", "20.0%", "70%"]),
    ]
    assert accuracy_table(summary) == (
        ["Recall", "Recall without adaptation", "Precision", "Labelled examples"],
        1,
        [(0, 0.5, 0.5, ["50%", "50%", "33%", "2"]), (1, 0.75, 0, ["75%", "0%", "100%", "8"])],
    )


def test_galleries_pick_the_right_rows(make_summary):
    picked = galleries(make_summary(unknown_groups=[np.arange(20, 10, -1), np.array([3])]))
    assert picked.most_confident == [0, 1, 2, 3]
    assert picked.least_confident == [59, 58, 57, 56, 55, 54]
    assert picked.changed == list(range(6))
    assert picked.unknown == [(10, [20, 19, 18, 17, 16, 15]), (1, [3])]


def test_a_picture_is_shrunk_and_not_cropped():
    pixels = np.full((300, 1200, 3), 200, np.uint8)
    pixels[:, :60] = 20
    url = picture_urls([pixels].__getitem__)(0)
    image = np.array(Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2]))))
    assert image.shape == (80, 320, 3)
    np.testing.assert_allclose([image[:, 4].mean(), image[:, -1].mean()], [20, 200], atol=3)


def test_maps_put_each_target_point_beside_the_source_of_its_class(make_summary):
    before, after = feature_maps(make_summary())
    source, target = after.marks.values()
    nearest = cdist(target.points, source.points).argmin(axis=1)
    np.testing.assert_array_equal(source.labels[nearest], target.labels)
    assert before.marks["target"].labels[:8].tolist() == [1, 2, 3, 0, 1, 2, 2, 3]


def test_maps_use_a_label_where_there_is_one(make_summary):
    summary = make_summary(rows=4, labels=[3, UNLABELLED, NO_CLASS, 3], before=None)
    (only,) = feature_maps(summary)
    assert only.marks["target"].labels.tolist() == [3, 1, -1, 3]


def test_maps_keep_the_rarest_class(make_summary, monkeypatch):
    monkeypatch.setattr("fisher_da_tf.report.maps.POINTS_PER_DOMAIN", 5)
    predictions = [0] * 57 + [1, 2, -1]
    summary = make_summary(sampled=60, predictions=predictions, class_names="dCba", before=None)
    maps = feature_maps(summary)
    assert maps[0].marks["target"].labels.tolist() == [0, 0, 1, 2, -1]
    assert mapped_classes(summary, maps) == [-1, 3, 2, 1, 0]


def test_a_stray_point_does_not_squash_the_map(monkeypatch):
    monkeypatch.setattr("sklearn.manifold.TSNE.fit_transform", lambda _, features: features)
    crowd, stray = project(np.random.default_rng(0).random((200, 2)), np.array([[90, 0.5]]))
    assert np.ptp(crowd, axis=0).min() > 0.75
    assert stray[0, 0] == pytest.approx(1)


def test_identical_features_share_one_point():
    source, target = project(np.ones((5, 8)), np.ones((2, 8)))
    assert (source.tolist(), target.tolist()) == ([[0.5, 0.5]] * 5, [[0.5, 0.5]] * 2)
