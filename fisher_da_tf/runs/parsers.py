"""The types of settings, which pydantic reads from the text of a flag or a config file."""

import csv
import io
import os
from collections.abc import Callable, Collection, Mapping
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field, TypeAdapter, ValidationError

from fisher_da_tf.data.readers.options import COLUMN_TYPES
from fisher_da_tf.errors import UserError

_WORDS_FOR_NOTHING = ("", "none", "null", "~", "off")


def parse(place: str, annotation: Any, text: str) -> Any:
    """Returns `text` as a value of the type `annotation`.

    Args:
        place: The flag, or the file and line, for a message.
        annotation: Any type that pydantic knows.
        text: The value as a user would type it.
    """
    try:
        return TypeAdapter(annotation).validate_python(text)
    except ValidationError as error:
        problem = error.errors()[0]["msg"].removeprefix("Value error, ").removeprefix("Input ")
        raise UserError(f"{place} {problem}. Received: {text!r}") from error


def as_text(value: object, quoted: bool = False) -> str:
    """Writes a value as a user would type it, which `parse` reads back.

    With `quoted`, the items of a list are written as `names` reads them.
    """
    if value is None:
        return ""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, Mapping):
        value = [f"{key}: {item}" if item else key for key, item in value.items()]
    if not isinstance(value, list | tuple):
        return str(value)
    items = [as_text(item) for item in value]
    if not (quoted and any(items)):
        return ",".join(items)
    line = io.StringIO()
    csv.writer(line, lineterminator="").writerow(items)
    return line.getvalue()


def names(text: str) -> tuple[str, ...]:
    """Splits a comma list of names. One that holds a comma stands in quotation marks."""
    one_line = " ".join(text.split())
    cells = next(csv.reader([one_line], skipinitialspace=True))
    return tuple(dict.fromkeys(cell.strip() for cell in cells if cell.strip()))


def column_type(text: str) -> tuple[str, str]:
    """Splits `name:type`."""
    name, _, kind = text.rpartition(":")
    if not name.strip() or _word(kind) not in COLUMN_TYPES:
        raise ValueError(f"should be name:type, with a type from {', '.join(COLUMN_TYPES)}")
    return name.strip(), _word(kind)


def paths(text: str) -> list[str]:
    """Splits a comma list of paths. Pieces that together name an existing path stay together."""
    pieces = text.split(",")
    found = []
    while pieces:
        for count in range(len(pieces), 0, -1):
            path = ",".join(pieces[:count])
            if exists(path):
                break
        else:
            path = pieces[0].strip()
        found.append(path)
        del pieces[:count]
    return [path for path in found if path]


def exists(path: str) -> bool:
    """Whether any text names a file or folder. `Path` raises on ~nobody, or on a long name."""
    return os.path.exists(os.path.expanduser(path))  # noqa: PTH110, PTH111


def one_of(*choices: str) -> AfterValidator:
    """Accepts one of `choices`, in any case."""

    def check(text: str) -> str:
        if _word(text) not in choices:
            raise ValueError(f"should be one of {', '.join(choices)}")
        return _word(text)

    return AfterValidator(check)


def _word(text: str) -> str:
    return text.strip().lower()


def _from_text(convert: Callable[[str], object]) -> BeforeValidator:
    return BeforeValidator(lambda value: convert(value) if isinstance(value, str) else value)


def _or_else(nothing: object, words: Collection[str] = _WORDS_FOR_NOTHING) -> BeforeValidator:
    return _from_text(lambda text: nothing if _word(text) in words else text)


def _scientific(text: str) -> float:
    """Lets a whole number be written as `1e4`."""
    try:
        return float(text)
    except ValueError:
        raise ValueError("should be a whole number") from None


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("should be a name or a path")
    return text


def _not_a_switch(text: str) -> str:
    if _word(text) in ("true", "yes", "on") or text.startswith("--"):
        raise ValueError("should be the name to answer, as in --unknown=other")
    return text


OR_NONE = _or_else(None)
COMMA_LIST = _from_text(lambda text: text.split(","))

Whole = Annotated[int, Field(ge=0, lt=2**31), _from_text(_scientific)]
Count = Annotated[int, Field(ge=1, lt=2**31), _from_text(_scientific)]
Number = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Switch = Annotated[bool, _from_text(str.strip)]
Names = Annotated[tuple[str, ...], _from_text(names)]
ColumnTypes = Annotated[
    tuple[Annotated[str, AfterValidator(lambda text: ":".join(column_type(text)))], ...],
    _from_text(names),
]
Name = Annotated[str, AfterValidator(_not_blank)]
OptionalName = Annotated[str, _or_else("")]
AnswerName = Annotated[
    str, _or_else("", (*_WORDS_FOR_NOTHING, "false", "no")), AfterValidator(_not_a_switch)
]
