"""Numbers as the page writes them. One that is not finite becomes a dash."""

import math

MISSING = "–"


def percent(fraction: float, decimals: int = 0) -> str:
    """Returns a share, such as `27%`."""
    return f"{fraction:.{decimals}%}" if math.isfinite(fraction) else MISSING


def confidence(probability: float) -> str:
    """Returns a probability, which is never rounded up to a certainty."""
    return ">99%" if 0.995 <= probability < math.inf else percent(probability)


def span(bounds: tuple[float, float]) -> str:
    """Returns a range of shares, such as `45–54%`."""
    low, high = bounds
    return f"{100 * low:.0f}–{high:.0%}" if math.isfinite(low + high) else MISSING


def number(value: float) -> str:
    """Returns a whole number, such as `1,200`."""
    return f"{value:,.0f}" if math.isfinite(value) else MISSING


def counted(value: float, one: str, many: str = "") -> str:
    """Returns a whole number with its noun, whose plural is `many` or else ends in an s."""
    text = number(value)
    return f"{text} {one if text == '1' else many or one + 's'}"
