"""Telling what a column holds, from its name and its cells."""

import re

import numpy as np
import pandas as pd
from pandas.api import types

from fisher_da_tf.data.readers.text_files import names_rows
from fisher_da_tf.data.tables import cells, dates

IDENTIFIES_ROWS = "identifies rows"
HOLDS_DATES = "holds dates as plain numbers"

_SPACES = " \xa0\u202f"
_APOSTROPHES = "'\u2019"
_CURRENCIES = "$£¥\u20a0-\u20bf"
_AMOUNT = rf"(\d{{1,3}}([.,{_APOSTROPHES}{_SPACES}]\d{{3}})+|\d+)([.,]\d+)?"
_DRESSED_NUMBER = f"[-+<>({_CURRENCIES}{_SPACES}]*{_AMOUNT}[{_SPACES}]?[%{_CURRENCIES}]?[-)]?"
_WITH_UNIT = rf"[-+]?\d+[.,]\d+[{_SPACES}]?[a-zµ°][a-z/²³]{{0,4}}"
_WORDS = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_ID_WORDS = {"id", "uid", "uuid", "guid"}
_COUNTER_WORDS = {"no", "nr", "num", "number", "key", "serial", "index", "code"}
_DATE_WORDS = {"date", "datetime", "timestamp"}
_TIME_WORDS = {"time", "at", "ts", "dt", "day", "epoch", "unix", "created", "updated"}
_UNIX_TIMES = [(6e8 * unit, 2.2e9 * unit) for unit in (1, 1e3, 1e6, 1e9)]  # 1989 to 2039.
_JOINED_ID = re.compile(r"(?!.*(acid|paid|fluid|liquid|solid|lipid|humid|valid|grid|oid)$).{3,}id")
_FEW_CATEGORIES = 12
_FEWEST_TO_COUNT = 20  # Rows. Fewer may all differ, or run in order, by chance.
_SAMPLE_SIZE = 2000  # Distinct values.


def infer_type(name: str, column: pd.Series) -> str:
    """Returns `number`, `boolean`, `category`, `date`, `text` or `id`, or "" if it is none."""
    if names_rows(name):
        return "id"
    if types.is_bool_dtype(column.dtype):
        return "boolean"
    if types.is_datetime64_any_dtype(column.dtype):
        return "date"
    if types.is_numeric_dtype(column.dtype):
        return "number" if column.notna().any() else ""
    if column.dtype == object and column.dropna().head(100).map(_is_nested).any():
        return ""
    if isinstance(column.dtype, pd.CategoricalDtype) and column.dtype.ordered:
        return "category"

    texts, places = cells.distinct_texts(column)
    counts = np.bincount(places, minlength=len(texts))
    is_known = ~cells.is_missing(texts)
    texts = texts[is_known]
    counts = counts[is_known]
    if texts.empty:
        return ""
    if _are_booleans(texts):
        return "boolean"
    is_number = cells.matches(texts, f"{cells.NUMBER}|{_DRESSED_NUMBER}|[-+]?inf(inity)?")
    if len(texts) > 2 * _FEW_CATEGORIES:  # A few, such as 1.6L and 2.0L, are categories.
        is_number = is_number | cells.matches(texts, _WITH_UNIT)
    sample = texts.sort_values().iloc[:: len(texts) // _SAMPLE_SIZE + 1]
    if counts[is_number].sum() < counts.sum() / 2 and dates.fitting_types(sample):
        return "date"
    is_named = names_ids(name)
    if is_number.all() or (not is_named and _are_mistakes(counts, is_number)):
        return "number"
    if is_named and len(texts) > counts.sum() / 2:
        return "id"
    if _are_sentences(sample, len(texts)):
        return "text"
    is_unique = len(texts) >= max(0.98 * counts.sum(), _FEWEST_TO_COUNT)
    return "id" if is_unique else "category"


def names_ids(name: str) -> bool:
    """Whether a name says that its column identifies something, as `PassengerId` does."""
    words = _words(name)
    is_joined = _JOINED_ID.fullmatch(words[-1])
    return bool(names_rows(name) or is_joined or words[-1] in {*_ID_WORDS, "no"})


def why_no_feature(name: str, numbers: np.ndarray, sorted_are_ids: bool = False) -> str | None:
    """Says why a column of numbers [N] tells nothing of a class, if it only names or dates rows."""
    words = _words(name)
    known = numbers[np.isfinite(numbers)]
    if _names_date(words):
        return HOLDS_DATES
    if not len(known):
        return None
    if _are_timestamps(words, known):
        return HOLDS_DATES
    if (known != np.floor(known)).any():
        return None
    if words[-1] in _ID_WORDS or words[0] in _ID_WORDS:
        return IDENTIFIES_ROWS
    if len(known) < _FEWEST_TO_COUNT:
        return None
    if _are_packed_dates(known):
        return HOLDS_DATES
    gaps = np.diff(np.unique(known))
    steps = np.diff(known)
    is_named = words[-1] in _COUNTER_WORDS or _JOINED_ID.fullmatch(words[-1])
    if len(gaps) < (0.9 if is_named else 1) * len(steps):
        return None
    # Measurements that lay as densely as this would repeat.
    is_dense = gaps.mean() < np.interp(len(known), (20, 200), (1.2, 5)) * gaps.min()
    is_sorted = (steps > 0).all() or (steps < 0).all()
    return IDENTIFIES_ROWS if is_named or is_dense or (is_sorted and sorted_are_ids) else None


def _is_nested(cell: object) -> bool:
    return isinstance(cell, bytes) or types.is_list_like(cell)


def _are_booleans(texts: pd.Series) -> bool:
    """A lone F or N is more likely one category of several, and 0 and 1 are numbers."""
    if len(texts) > _FEW_CATEGORIES:
        return False
    words = set(texts.str.lower())
    is_spelt_out = bool(words & {"true", "false", "yes", "no"})
    return is_spelt_out and words <= {*cells.TRUE, *cells.FALSE}


def _are_mistakes(counts: np.ndarray, is_number: np.ndarray) -> bool:
    """Whether the values that are no numbers are slips in a column of numbers."""
    others = counts[~is_number]
    share = others.sum() / counts.sum()
    # A mistake is rare. A category such as `3+` recurs, among few others.
    is_category = share > 0.05 and others.max() > 2 and len(counts) <= _FEW_CATEGORIES
    return not (share > 0.5 or (share > 0.1 and len(others) > 2) or is_category)


def _are_sentences(sample: pd.Series, distinct: int) -> bool:
    """Whether values are better known by their words than whole."""
    # Chinese and Japanese leave no spaces, and take about two characters for a word.
    words = sample.str.count(r"\s+") + 1 + sample.str.count("[\u3040-\u9fff]") / 2
    return words.mean() >= (2.5 if distinct > 2 * _FEW_CATEGORIES else 6)


def _are_timestamps(words: list[str], known: np.ndarray) -> bool:
    low = known.min()
    high = known.max()
    is_unix = any(start < low and high < end for start, end in _UNIX_TIMES)
    is_excel = words == ["day"] and low > 30_000 and high < 60_000
    return is_excel or (is_unix and not _TIME_WORDS.isdisjoint(words))


def _are_packed_dates(known: np.ndarray) -> bool:
    """Whether all are such as 20240131."""
    if known.min() < 1900_00_00 or known.max() >= 2101_00_00:
        return False
    month = known // 100 % 100
    day = known % 100
    return bool(((month >= 1) & (month <= 12) & (day >= 1) & (day <= 31)).all())


def _words(name: str) -> list[str]:
    return [word.casefold() for word in _WORDS.findall(name)] or [""]


def _names_date(words: list[str]) -> bool:
    is_amount = {"to", "since", "days"} & set(words[:-1])  # As in `sales_to_date`.
    return bool(_DATE_WORDS & {words[0], words[-1]}) and not is_amount
