"""A column's cells as text, or as numbers."""

import re

import numpy as np
import pandas as pd
from pandas.api import types

NUMBER = r"[-+−]?(\d+([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?"
MISSING = (
    "", "?", "-", "--", ".", "na", "n/a", "n.a.", "nan", "<na>", "none", "null", "nil", "missing",
    "\\n", "#n/a", "#null!", "#div/0!", "#value!", "#num!", "#ref!", "#name?", "nat",
    "\N{EN DASH}", "\N{EM DASH}",
)  # fmt: skip
MISSING_CASES = [*MISSING, *map(str.upper, MISSING), *map(str.title, MISSING), "NaN"]
TRUE = ("true", "yes", "t", "y", "1")
FALSE = ("false", "no", "f", "n", "0")

_MAY_BE_THOUSANDS = r"[-+−]?[1-9]\d{0,2},\d{3}"


def distinct_texts(column: pd.Series) -> tuple[pd.Series, np.ndarray]:
    """Returns a column's distinct values as trimmed text, and each row's place among them.

    A missing value is "". Work on the distinct values is quick where there are few.
    """
    if column.dtype == object:  # Its cells may be lists, which cannot be hashed.
        column = column.map(_as_text, na_action="ignore")
    places, values = pd.factorize(column, use_na_sentinel=False)
    texts = pd.Series(values).astype("str").fillna("").str.strip()
    if types.is_float_dtype(column.dtype):  # One gap turns a frame's whole numbers into floats.
        texts = texts.str.removesuffix(".0")
    return texts, places


def as_texts(column: pd.Series) -> np.ndarray:
    """Returns each cell as trimmed text [N], with "" for an empty one."""
    texts, places = distinct_texts(column)
    return texts.to_numpy(object)[places]


def is_missing(texts: pd.Series) -> np.ndarray:
    """Marks the texts that stand for a missing value."""
    return texts.str.lower().isin(MISSING).to_numpy()


def matches(texts: pd.Series, pattern: str) -> np.ndarray:
    """Marks the texts that a pattern matches whole, in any case."""
    return with_plain_digits(texts).str.fullmatch(f"(?:{pattern})", case=False).to_numpy(bool)


def with_plain_digits(texts: pd.Series) -> pd.Series:
    """Replaces full-width digits, and those of other scripts."""
    if texts.str.isascii().all():
        return texts
    return texts.str.replace(re.compile(r"[^\D0-9]"), lambda digit: str(int(digit[0])), regex=True)


def comma_rows(column: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """Returns the rows with a comma that must be a decimal mark, and those such as 1,234."""
    if types.is_numeric_dtype(column.dtype):
        return np.empty(0, int), np.empty(0, int)
    texts, places = distinct_texts(column)
    is_doubtful = matches(texts, _MAY_BE_THOUSANDS)
    is_sure = matches(texts, NUMBER) & matches(texts, ".*,.*") & ~is_doubtful
    return np.flatnonzero(is_sure[places]), np.flatnonzero(is_doubtful[places])


def as_numbers(column: pd.Series, decimal_comma: bool = False) -> np.ndarray:
    """Returns float64 [N]: NaN for a missing value, and infinity for one that is no number."""
    if types.is_numeric_dtype(column.dtype):
        return column.to_numpy("float64", na_value=np.nan)
    texts, places = distinct_texts(column)
    texts = with_plain_digits(texts)
    numbers = np.where(is_missing(texts), np.nan, np.inf)
    numbers[matches(texts, "true")] = 1
    numbers[matches(texts, "false")] = 0
    is_number = matches(texts, NUMBER.replace("[.,]", "," if decimal_comma else r"\."))
    written = texts[is_number].str.replace(",", ".").str.replace("−", "-")
    numbers[is_number] = written.to_numpy(object).astype("float64")
    return numbers[places]


def _as_text(cell: object) -> str:
    return cell.decode(errors="replace") if isinstance(cell, bytes) else str(cell)
