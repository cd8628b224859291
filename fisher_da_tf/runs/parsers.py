"""Parsers from text to a setting's value, shared by flags and config files.

Each raises a `ValueError` that says what the value must be.
"""

import csv
import io
import math
import os
from collections.abc import Callable
from typing import Any, TypeAlias

Parser: TypeAlias = Callable[[str], Any]


def choice(*choices: str) -> Parser:
    """Accepts one of `choices`, in any case."""

    def parse(text: str) -> str:
        if text.strip().lower() not in choices:
            raise ValueError(f"one of {', '.join(choices)}")
        return text.strip().lower()

    return parse


def number(minimum: float, below: float = math.inf) -> Parser:
    """Accepts a finite number from `minimum` up to, and without, `below`."""

    def parse(text: str) -> float:
        if not minimum <= _float(text) < below:
            limit = f" and less than {below:g}" if below < math.inf else ""
            raise ValueError(f"a number of at least {minimum:g}{limit}")
        return float(text)

    return parse


def share(text: str) -> float:
    """Accepts a number from 0 to 1."""
    if not 0 <= _float(text) <= 1:
        raise ValueError("a number from 0 to 1")
    return float(text)


def whole(minimum: int, maximum: int = 10**9) -> Parser:
    """Accepts a whole number, also when written as `1e4`."""

    def parse(text: str) -> int:
        if not (minimum <= _float(text) <= maximum and float(text).is_integer()):
            raise ValueError(f"a whole number from {minimum} to {maximum:,}")
        return int(float(text))

    return parse


def boolean(text: str) -> bool:
    """Accepts true and false as flags and YAML spell them."""
    if text.strip().lower() in ("true", "t", "yes", "on", "1"):
        return True
    if text.strip().lower() in ("false", "f", "no", "off", "0"):
        return False
    raise ValueError("true or false")


def answer(text: str) -> str:
    """Accepts a name, or a word for "off" as none. A switch or a flag in its place is a slip."""
    word = text.strip().lower()
    if word in ("true", "yes", "on") or word.startswith("--"):
        raise ValueError("the name to answer, as in --unknown=other")
    return "" if word in ("false", "no", "off", "none", "null") else text


def name(text: str) -> str:
    """Accepts any text but none."""
    if not text.strip():
        raise ValueError("a name or a path")
    return text


def name_or_none(text: str) -> str:
    """Accepts any text, and `none` as nothing."""
    return "" if text.strip().lower() in ("", "none", "null", "off") else text


def optional(parser: Parser) -> Parser:
    """Also accepts `none`, `null`, `off` and nothing, as `None`."""

    def parse(text: str) -> Any:
        try:
            is_none = text.strip().lower() in ("", "none", "null", "~", "off")
            return None if is_none else parser(text)
        except ValueError as error:
            raise ValueError(f"{error}, or none") from error

    return parse


def several(parser: Parser) -> Parser:
    """Accepts one value or a comma list, as a tuple."""

    def parse(text: str) -> tuple[Any, ...]:
        try:
            return tuple(map(parser, text.split(",")))
        except ValueError as error:
            raise ValueError(f"{error}, or a comma list of those") from error

    return parse


def names(text: str) -> tuple[str, ...]:
    """Accepts a comma list of any names. One that holds a comma stands in quotation marks."""
    cells = next(csv.reader([" ".join(text.split())], skipinitialspace=True))
    return (*dict.fromkeys(filter(None, map(str.strip, cells))),)


def paths(text: str) -> list[str]:
    """Splits a comma list of paths. Pieces that together name an existing path stay together."""
    pieces, found = text.split(","), []
    while pieces:
        ends = (end for end in range(len(pieces), 0, -1) if exists(",".join(pieces[:end])))
        end = next(ends, 0)
        found.append(",".join(pieces[:end]) if end else pieces[0].strip())
        del pieces[: end or 1]
    return [path for path in found if path]


def exists(path: str) -> bool:
    """Whether any text names a file or folder. `Path` raises on ~nobody, or on a long name."""
    return os.path.exists(os.path.expanduser(path))  # noqa: PTH110, PTH111


def as_text(value: object, quoted: bool = False) -> str:
    """Writes a value as a user would type it, which the parsers read back.

    With `quoted`, the items of a list are written as `names` reads them.
    """
    if isinstance(value, list | tuple):
        items = [*map(as_text, value)]
        if quoted and any(items):
            csv.writer(line := io.StringIO(), lineterminator="").writerow(items)
            return line.getvalue()
        return ",".join(items)
    if value is None:
        return ""
    return str(value).lower() if isinstance(value, bool) else str(value)


def _float(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan
