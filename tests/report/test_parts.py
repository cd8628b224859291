"""The numbers behind each section of the page."""

import base64
import io

import numpy as np
import pytest
from PIL import Image
from scipy.spatial.distance import cdist

from fisher_da_tf.report.curves import curve
from fisher_da_tf.report.examples import galleries
from fisher_da_tf.report.maps import feature_maps
from fisher_da_tf.report.projection import project


def test_a_curve_skips_values_that_are_not_finite():
    chart = curve([100, 200, 300, 400], [4, np.nan, 2, 1], selected_step=300)
    np.testing.assert_allclose(chart.points, [(0.25, 1), (0.75, 1 / 3), (1, 0)])
    assert chart.selected == chart.points[1]
    assert [label for _, label in chart.y_ticks] == ["1", "2", "3", "4"]
    assert chart.x_ticks[1] == (0.25, "100")


def test_galleries_pick_the_right_rows_and_images(make_summary):
    picked = galleries(make_summary())
    assert [row for row, _ in picked.most_confident] == [0, 1, 2, 3]
    assert [row for row, _ in picked.least_confident] == list(range(59, 47, -1))
    assert [row for row, _ in picked.changed] == list(range(6))
    for row, url in picked.least_confident:
        image = Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2])))
        assert np.mean(image) == pytest.approx(4 * row, abs=1)


def test_maps_put_each_point_nearest_to_the_centre_of_its_class(make_summary):
    before, after = feature_maps(make_summary(target_labels=None))
    points, centers = np.array(after.source + after.target), np.array(after.centers)
    nearest = cdist(points[:, :2], centers[:, :2]).argmin(axis=1)
    np.testing.assert_array_equal(centers[nearest, 2], points[:, 2])
    assert [label for _, _, label in before.target[:8]] == [1, 2, 3, 0, 1, 2, 2, 3]
    assert before.centers == []


def test_identical_features_share_one_point():
    source, target = project(np.ones((5, 8)), np.ones((2, 8)))
    assert (source.tolist(), target.tolist()) == ([[0.5, 0.5]] * 5, [[0.5, 0.5]] * 2)
