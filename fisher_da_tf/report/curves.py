"""The geometry of the page's line charts, as fractions of the plot area."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from matplotlib import ticker

Point = tuple[float, float]


class Axis(NamedTuple):
    """The values at an axis's two ends, and those that carry a tick, with their labels."""

    low: float
    high: float
    labels: dict[float, str]

    def place(self, value: float) -> float:
        """Returns how far along the axis `value` lies, from 0 to 1."""
        return (value - self.low) / (self.high - self.low)

    @property
    def ticks(self) -> list[tuple[float, str]]:
        """The place and the label of each tick."""
        return [(self.place(value), label) for value, label in self.labels.items()]


class Curve(NamedTuple):
    """A line chart. Positions run from 0 to 1, rightwards and upwards.

    Attributes:
        x: The axis across.
        y: The axis upwards.
        points: The line.
        selected: A point to mark.
        reference: A second line, to compare the first with.
    """

    x: Axis
    y: Axis
    points: list[Point]
    selected: Point | None
    reference: list[Point]


def plot(
    x: Axis,
    y: Axis,
    values: Iterable[Point],
    selected: Point | None = None,
    reference: Iterable[Point] = (),
) -> Curve:
    """Places pairs of values on two axes, leaving out those that are not finite."""

    def place(pairs: Iterable[Point]) -> list[Point]:
        return [(x.place(a), y.place(b)) for a, b in pairs if math.isfinite(a + b)]

    marked = place([selected] if selected else [])
    return Curve(x, y, place(values), marked[0] if marked else None, place(reference))


def curve(steps: Sequence[int], values: Sequence[float], selected_step: int | None) -> Curve:
    """Places a value per training step on axes with round ticks."""
    last = max([1, *steps])
    whole = [tick for tick in _ticks(0, last) if tick <= last and tick == int(tick)]
    x = Axis(0, last, {tick: f"{tick:,.0f}" for tick in whole})
    finite = [value for value in values if math.isfinite(value)]
    ticks = _ticks(min(finite, default=0), max(finite, default=0))
    y = Axis(ticks[0], ticks[-1], {tick: f"{tick:g}" for tick in ticks})
    pairs = list(zip(steps, values, strict=True))
    return plot(x, y, pairs, next((pair for pair in pairs if pair[0] == selected_step), None))


def percent_axis(lowest: float = 0) -> Axis:
    """Returns an axis that runs from a round share at or below `lowest` to 100%."""
    step = next(step for step in (1, 2, 5, 10, 20) if 100 - 5 * step <= 100 * lowest or step == 20)
    start = max(0, min(step * math.floor(100 * lowest / step), 100 - 2 * step))
    return Axis(start / 100, 1, {tick / 100: f"{tick}%" for tick in range(start, 101, step)})


def _ticks(low: float, high: float) -> Sequence[float]:
    """Returns a few round numbers that span `low` to `high`."""
    if math.isclose(low, high, rel_tol=1e-4):
        padding = abs(low) / 10 or 1
        low, high = low - padding, high + padding
    return ticker.MaxNLocator(nbins=4, steps=[1, 2, 5, 10]).tick_values(low, high)
