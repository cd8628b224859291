"""Argument checks that end in Keras's `Received:` form."""

import math
from collections.abc import Collection


def check_choice(name: str, value: object, choices: Collection[str]) -> None:
    """Raises a `ValueError` unless `value` is one of `choices`."""
    if value not in list(choices):
        raise ValueError(
            f"`{name}` must be one of {', '.join(choices)}. Received: {name}={value!r}"
        )


def check_at_least(minimum: float, **values: float) -> None:
    """Raises a `ValueError` unless each value is finite and no less than `minimum`."""
    for name, value in values.items():
        if not minimum <= value < math.inf:
            raise ValueError(f"`{name}` must be at least {minimum}. Received: {name}={value!r}")
