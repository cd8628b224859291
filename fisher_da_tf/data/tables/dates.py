"""Reading dates and times by rewriting their text, which a SavedModel can do too.

The patterns mean the same to RE2, which TensorFlow uses, and to Python's `re`.
"""

import numpy as np
import pandas as pd

from fisher_da_tf.data.tables import cells

TYPES = ("date", "date_dmy", "date_mdy")

_REWRITTEN = r"[0-9]{1,4}( [0-9]{1,3}){5}"
_MONTHS = (
    "jan(?:uary)?", "feb(?:ruary)?", "mar(?:ch)?", "apr(?:il)?", "may", "june?", "july?",
    "aug(?:ust)?", "sep(?:t|tember)?", "oct(?:ober)?", "nov(?:ember)?", "dec(?:ember)?",
)  # fmt: skip
_MONTH = r"(0?[1-9]|1[0-2])"
_DAY = r"(0?[1-9]|[12][0-9]|3[01])"
_YEAR = r"([0-9]{4}|[0-9]{2})\b"
_GAP = r"[-/., ]+"
_TIME = r"(?:[t ,]+([0-9]{1,2}):([0-9]{2})[^!]*(?:!(1))?)?"


def rewrites(column_type: str) -> list[tuple[str, str]]:
    """Returns the patterns and replacements that turn a date in lower case into six numbers.

    They are its year, month, day, hour and minute, and 1 for "pm". On the way, a month's
    name becomes `#` and its number. A date that is in order by then starts with `=`.
    """
    numeric = {
        "date": (rf"^{_DAY}\.{_MONTH}\.{_YEAR}", r"=\3-\2-\1"),
        "date_dmy": (rf"^{_DAY}{_GAP}{_MONTH}{_GAP}{_YEAR}", r"=\3-\2-\1"),
        "date_mdy": (rf"^{_MONTH}{_GAP}{_DAY}{_GAP}{_YEAR}", r"=\3-\1-\2"),
    }
    return [
        (r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*[.,]* ", ""),
        *((rf"\b{name}\b", f"#{number}") for number, name in enumerate(_MONTHS, 1)),
        (r"([0-9])(?:st|nd|rd|th)\b", r"\1"),
        (rf"^{_DAY}{_GAP}#{_MONTH}{_GAP}{_YEAR}", r"=\3-\2-\1"),
        (rf"^#{_MONTH}{_GAP}{_DAY}{_GAP}{_YEAR}", r"=\3-\1-\2"),
        (rf"^#{_MONTH}{_GAP}([0-9]{{4}})$", r"=\2-\1-1"),
        numeric[column_type],
        (rf"^((?:19|20)[0-9]{{2}})[-/]{_MONTH}$", r"=\1-\2-1"),
        (rf"^([0-9]{{4}})[-/.]#?{_MONTH}[-/.]", r"=\1-\2-"),
        (r"^((?:19|20)[0-9]{2})([01][0-9])([0-3][0-9])$", r"=\1-\2-\3"),
        (r"^([0-9]{1,2}:[0-9]{2})", r"=1970-1-1 \1"),
        (r"^=([0-6][0-9])-", r"=20\1-"),
        (r"^=([0-9]{2})-", r"=19\1-"),
        (r" 12(:[0-9:]+ ?[ap]\.?m)", r" 0\1"),
        (r"p\.?m\.?$", "!1"),
        (rf"^=([0-9]{{4}})-{_MONTH}-{_DAY}{_TIME}$", r"\1 \2 \3 0\4 0\5 0\6"),
    ]


def as_iso(texts: pd.Series, column_type: str) -> pd.Series:
    """Returns texts as `2024-01-31 10:00`, or "" where they are no dates of that type."""
    texts = texts.str.lower()
    for pattern, replacement in rewrites(column_type):
        texts = texts.str.replace(pattern, replacement, regex=True)
    written = texts[cells.matches(texts, _REWRITTEN)]
    iso = pd.Series("", texts.index, "str")
    if not written.empty:
        parts = written.str.split(" ", expand=True).astype("int64")
        year, month, day, hour, minute, is_pm = parts.to_numpy().T
        months = (12 * (year - 1970) + month - 1).astype("datetime64[M]")
        minutes = 60 * (24 * (day - 1) + hour + 12 * is_pm) + minute
        moments = np.datetime_as_string(months + minutes.astype("timedelta64[m]"))
        iso[written.index] = np.char.replace(moments, "T", " ")
    return iso


def fitting_types(texts: pd.Series) -> list[str]:
    """Returns those of `TYPES` that read the most texts, if that is over half of them.

    There are two if nothing tells 01/02/2024 from 02/01/2024.
    """
    counts = {name: (as_iso(texts, name) != "").sum() for name in TYPES}
    most = max(counts.values())
    if 2 * most <= len(texts):
        return []
    if counts["date"] == most:
        return ["date"]
    return [name for name in TYPES if counts[name] == most]
