import numpy as np

from fisher_da_tf import Lesson
from fisher_da_tf.row_file import RowFile
from fisher_da_tf.training import syllabus


def test_a_large_syllabus_on_disk_is_a_small_one_to_the_bit(monkeypatch):
    rng = np.random.default_rng(0)
    soft = rng.dirichlet(np.ones(7), 300).astype("float32")
    weights, unknown = rng.random(100, "float32"), np.arange(100) < 2
    lessons = Lesson(soft[:200]), Lesson(soft[200:], weights, unknown)
    small = syllabus.Syllabus.of(lessons, 300, 7)
    monkeypatch.setattr(syllabus, "_CELLS_IN_MEMORY", 2000)
    large, rows = syllabus.Syllabus.of(lessons, 300, 7), rng.integers(300, size=(5, 9))
    expected = soft * np.r_[np.ones(200, "float32"), weights][:, None]
    assert isinstance(large.pseudo_labels, RowFile)
    for own in (small, large):
        np.testing.assert_array_equal(own.pseudo_labels[rows], expected[rows])
        assert set(range(300)) - set(own.rows) == {200, 201}
    np.testing.assert_array_equal(large.class_shares, small.class_shares)
    np.testing.assert_allclose(small.class_shares, expected.sum(0) / expected.sum(), rtol=1e-5)
