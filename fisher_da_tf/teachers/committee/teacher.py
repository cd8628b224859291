"""The committee as a teacher."""

from fisher_da_tf.data.examples import Examples
from fisher_da_tf.teachers.committee.teaching import deliberate
from fisher_da_tf.teachers.geometry import as_shares
from fisher_da_tf.teachers.teacher import Lesson, Teacher


class Committee(Teacher):
    """Labels the target by several teachers, and stays near the source where they disagree.

    It estimates the target's class shares, which may be far from the source's.

    Example:

    >>> y = np.arange(60) % 3
    >>> x = np.eye(3, 12)[y] + np.random.default_rng(0).normal(0, 0.1, (60, 12))
    >>> lesson = Committee().teach((x, y), x[y < 2] + 0.2)
    >>> lesson.class_shares.round(1)
    array([0.5, 0.5, 0. ], dtype=float32)
    """

    def label(self, source: Examples, target: Examples, num_classes: int) -> Lesson:
        teaching = deliberate(source.arrays, source.labels, target.arrays, num_classes)
        # On flatter labels, the source's own examples outweigh them in a model's training.
        return Lesson(as_shares(teaching.labels**2))
