"""Bringing deep pictures, which have more than 8 bits a sample, down to 8 bits.

Sensors fill any part of their type's range, and brightness often tells the classes apart. So all
pictures of a domain get one window, which leaves out hot pixels and markers of missing data.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

# An 8-bit image that stays below this level is nearly black. 14 bits of 16 reach no higher.
DARK = 64

_NO_DATA_FLOAT = 1e30  # A float beyond it marks a pixel without data.
_MARKERS = (0, 65535, 32767, -32768, -9999)  # Of saturated, dead or missing pixels, if far out.
_FAR_OUT = 4  # In widths of the usual range.
_MARGIN = 0.1  # How far, in its widths, one window may overhang another that it is taken for.
_OTHER_UNIT = 7  # A range this many times as wide as another is in another unit.
_SENSOR_DEPTHS = (8, 10, 12, 14, 16)  # The bits that a sensor fills, of the 16 that it writes.


class Window(NamedTuple):
    """The values that become black and white."""

    low: float
    high: float

    @property
    def width(self) -> float:
        """The distance between them."""
        return self.high - self.low

    def apply(self, values: np.ndarray) -> np.ndarray:
        """Returns the values as uint8. Those outside are clipped, and missing ones are black."""
        scaled = _as_floats(values).clip(self.low, self.high)
        scaled -= self.low
        scaled *= 255 / (self.width or 1)
        return np.nan_to_num(scaled, copy=False).clip(0, 255).round().astype("uint8")

    def suits(self, other: "Window") -> bool:
        """Whether it holds another window, and that one seems to be in the same unit."""
        margin = _MARGIN * self.width
        holds = self.low - margin <= other.low and other.high <= self.high + margin
        return holds and self.width <= _OTHER_UNIT * other.width


def fit_window(pictures: Iterable[np.ndarray]) -> Window | None:
    """Returns the window of some pictures [H, W, C], or None if they hold no value."""
    full_ranges = []
    ranges = []
    unmarked_ranges = []
    for picture in pictures:
        values = _as_floats(picture)
        full_ranges.append((_least(values), _greatest(values)))
        ranges.append(_range_without_specks(values))
        values[np.isin(values, _MARKERS)] = np.nan
        unmarked_ranges.append(_range_without_specks(values))

    window = _usual_range(ranges)
    if not (window and window.width):  # Single pixels are all that there is to see.
        return _usual_range(full_ranges)
    unmarked = _usual_range(unmarked_ranges)
    if not (unmarked and unmarked.width):
        return window
    reach = _FAR_OUT * unmarked.width
    low = window.low if window.low >= unmarked.low - reach else unmarked.low
    high = window.high if window.high <= unmarked.high + reach else unmarked.high
    return Window(low, high)


def shared_window(own: Window, others: Sequence[Window]) -> Window:
    """Returns the widest of other domains' windows that suits a domain, or else its own.

    A domain that lacks the brightest class must not have its other classes stretched to look so.
    """
    suitable = [window for window in others if window.suits(own)]
    return max(suitable, key=lambda window: (window.width, window), default=own)


def scale_alone(values: np.ndarray) -> np.ndarray:
    """Returns a picture as uint8 by its own range, for a model that has never met a deep one."""
    floats = _as_floats(values)
    low = _least(floats)
    high = _greatest(floats)
    if np.isnan(low):
        return np.zeros(values.shape, "uint8")
    if values.dtype.kind == "f" and low >= 0 and high < DARK:
        # These are fractions, such as reflectances, which can overshoot 1.
        return Window(0, max(high, 1)).apply(values)
    if low >= 0 and high < 2**16:
        depth = next(bits for bits in _SENSOR_DEPTHS if high < 2**bits)
        return (np.nan_to_num(floats).astype("uint16") >> (depth - 8)).astype("uint8")
    return Window(low, high).apply(values)


def _range_without_specks(values: np.ndarray) -> tuple[float, float]:
    """Returns the least and the greatest value that two neighbouring pixels both reach."""
    neighbours = [(values[1:], values[:-1]), (values[:, 1:], values[:, :-1])]
    lows = [_least(np.maximum(*pair)) for pair in neighbours]
    highs = [_greatest(np.minimum(*pair)) for pair in neighbours]
    return _least(np.array(lows)), _greatest(np.array(highs))


def _usual_range(ranges: Sequence[tuple[float, float]]) -> Window | None:
    """Returns a window that holds the pictures' ranges, but for a few that are far out."""
    known = np.array(ranges).reshape(-1, 2)
    known = known[~np.isnan(known).any(axis=1)]
    if not len(known):
        return None
    lows, highs = np.sort(known, axis=1).T
    low = np.quantile(lows, 0.1)
    high = np.quantile(highs, 0.9)
    reach = _FAR_OUT * (high - low) or np.inf
    low = np.quantile(lows[lows >= low - reach], 0.01, method="lower")
    high = np.quantile(highs[highs <= high + reach], 0.99, method="higher")
    return Window(float(low), float(high))


def _as_floats(values: np.ndarray) -> np.ndarray:
    """Returns a copy in a type of float that holds the values, with NaN where there is no data."""
    floats = values.astype(np.result_type(values.dtype, "float32"))
    floats[np.abs(floats) >= _NO_DATA_FLOAT] = np.nan
    return floats


def _least(values: np.ndarray) -> float:
    return float(np.fmin.reduce(values, axis=None, initial=np.nan))


def _greatest(values: np.ndarray) -> float:
    return float(np.fmax.reduce(values, axis=None, initial=np.nan))
