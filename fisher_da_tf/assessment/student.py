"""A student beside the model that it was distilled from."""

from typing import NamedTuple

_CLOSE = 0.9  # A student that agrees less on new examples is surely worse on them.


class Cost(NamedTuple):
    """A network's weights in float32, and how many images it answers a second on this machine."""

    megabytes: float
    images_per_second: float


class Distillation(NamedTuple):
    """How closely a student follows the large model (`teacher`), and at what cost.

    Attributes:
        agreement: The share of equal answers on target examples that it did not train on.
        held_out: How many those are.
    """

    agreement: float
    held_out: int
    student: Cost
    teacher: Cost

    @property
    def warnings(self) -> list[str]:
        """A paragraph if the student falls short."""
        if self.agreement >= _CLOSE:
            return []
        return [
            f"On {self.held_out:,} examples that it did not train on, the student agrees with "
            f"the large model on {self.agreement:.0%}. The range is for this target, most of "
            "which it trained on, so expect less of it on new examples."
        ]
