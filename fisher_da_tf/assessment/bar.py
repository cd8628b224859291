"""Whether a model meets its user's own bar, `--min_accuracy`."""

import math
from typing import NamedTuple

from fisher_da_tf.assessment.estimate import NORMAL_QUANTILE, Estimate

_FEWEST_MORE = 20
_LEAST_GAP = 0.02  # A best guess nearer to the bar than this is not that exact.


class Bar(NamedTuple):
    """A bar, and how a range for the accuracy stands to it.

    Attributes:
        is_met: None while the range holds the bar.
        more_labels: About how many further check rows would then settle it.
    """

    min_accuracy: float
    is_met: bool | None
    more_labels: int | None = None

    @property
    def sentence(self) -> str:
        """That in words."""
        bar = f"{100 * self.min_accuracy:g}%"
        if self.is_met is None:
            return f"To settle your bar of {bar}, label about {self.more_labels:,} more examples."
        return f"Your bar of {bar} is {'met' if self.is_met else 'not met'}."

    def as_dict(self) -> dict[str, object]:
        """Returns it as a JSON file has it."""
        return self._asdict() | {"sentence": self.sentence}


def judge_bar(min_accuracy: float, accuracy: Estimate, checked: int, unlabelled: int) -> Bar:
    """Sets a range beside the bar, given how many examples are `checked` and still `unlabelled`."""
    if accuracy.low >= min_accuracy:
        return Bar(min_accuracy, True)
    if accuracy.high < min_accuracy:
        return Bar(min_accuracy, False)
    gap = max(abs(accuracy.expected - min_accuracy), _LEAST_GAP)
    variance = max(share * (1 - share) for share in (accuracy.expected, min_accuracy))
    needed = NORMAL_QUANTILE**2 * variance / gap**2
    needed /= 1 + needed / (checked + unlabelled)  # A sample of much of the target tells more.
    more = max(10 * math.ceil((needed - checked) / 10), _FEWEST_MORE)
    return Bar(min_accuracy, None, min(more, unlabelled))
