"""Numbers as the page writes them. One that is not finite becomes a dash."""

import math

MISSING = "–"


def percent(fraction: float, decimals: int = 0) -> str:
    """Returns a share, such as `27%`."""
    return f"{fraction:.{decimals}%}" if math.isfinite(fraction) else MISSING


def confidence(probability: float) -> str:
    """Returns a probability, which is never rounded up to a certainty."""
    if math.isfinite(probability) and probability >= 0.995:
        return ">99%"
    return percent(probability)


def percent_range(bounds: tuple[float, float]) -> str:
    """Returns a range of shares, such as `45–54%`."""
    low, high = bounds
    return f"{100 * low:.0f}–{high:.0%}" if math.isfinite(low + high) else MISSING


def number(value: float) -> str:
    """Returns a whole number, such as `1,200`."""
    return f"{value:,.0f}" if math.isfinite(value) else MISSING


def counted(value: float, singular: str, plural: str = "") -> str:
    """Returns a whole number with its noun, such as `3 examples`. The default plural adds an s."""
    text = number(value)
    if text == "1":
        return f"1 {singular}"
    return f"{text} {plural or singular + 's'}"
