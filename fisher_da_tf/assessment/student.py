"""A student beside its teacher."""

from typing import NamedTuple

_CLOSE = 0.9  # A student that agrees less on new examples is surely worse on them.


class Cost(NamedTuple):
    """A network's weights in float32, and how many images it answers a second on this machine."""

    megabytes: float
    images_per_second: float


class Likeness(NamedTuple):
    """How closely a student follows its teacher, and at what cost.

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
            f"On {self.held_out:,} examples that it did not train on, the student gives its "
            f"teacher's answer for {self.agreement:.0%}. The range is for this target, most of "
            "which it trained on, so expect less of it on new examples."
        ]
