"""Sparing a second computation of what both a run's teacher and its verdict need."""

import functools
import hashlib
import threading
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

_Result = TypeVar("_Result")


def remember_last(function: Callable[..., _Result]) -> Callable[..., _Result]:
    """Keeps the last result of a pure function of arrays and numbers. Threads take turns."""
    lock = threading.Lock()
    kept: dict[tuple[Any, ...], _Result] = {}

    @functools.wraps(function)
    def remembered(*arguments: Any) -> _Result:
        arrays = map(np.ascontiguousarray, arguments)
        key = tuple((x.shape, x.dtype, hashlib.sha256(x.data).digest()) for x in arrays)
        with lock:
            if (result := kept.get(key)) is None:
                kept.clear()
                result = kept[key] = function(*arguments)
        return result

    return remembered
