"""The geometry of the page's line charts, as fractions of the plot area."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from matplotlib import ticker


class Curve(NamedTuple):
    """A line chart. Positions run from 0 to 1, rightwards and upwards; ticks carry a label."""

    points: list[tuple[float, float]]
    selected: tuple[float, float] | None
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]


def curve(steps: Sequence[int], values: Sequence[float], selected_step: int | None) -> Curve:
    """Places a value per step on axes with round ticks, leaving out those that are not finite."""
    known = {step: value for step, value in zip(steps, values, strict=True) if math.isfinite(value)}
    last = max([1, *steps])
    x_ticks = [int(tick) for tick in _ticks(0, last) if tick <= last and tick == int(tick)]
    y_ticks = _ticks(min(known.values(), default=0), max(known.values(), default=0))
    low, span = y_ticks[0], y_ticks[-1] - y_ticks[0]
    points = {step: (step / last, (value - low) / span) for step, value in known.items()}
    return Curve(
        points=list(points.values()),
        selected=None if selected_step is None else points.get(selected_step),
        x_ticks=[(tick / last, f"{tick:,}") for tick in x_ticks],
        y_ticks=[((tick - low) / span, f"{tick:g}") for tick in y_ticks],
    )


def _ticks(low: float, high: float) -> Sequence[float]:
    """Returns a few round numbers that span `low` to `high`."""
    if math.isclose(low, high, rel_tol=1e-4):
        padding = abs(low) / 10 or 1
        low, high = low - padding, high + padding
    return ticker.MaxNLocator(nbins=4, steps=[1, 2, 5, 10]).tick_values(low, high)
