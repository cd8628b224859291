"""What one column of a table holds: numbers, dates, identifiers or text."""

import re
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

Cells: TypeAlias = pa.Array

NUMBER = r"[-+−]?(\d+([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?"
MISSING = (
    *("", "?", "-", "--", ".", "na", "n/a", "n.a.", "nan", "<na>", "none", "null", "nil"),
    *("missing", "\\n", "#n/a", "#null!", "#div/0!", "#value!", "#num!"),
    *("#ref!", "#name?", "nat", "\N{EN DASH}", "\N{EM DASH}"),
)

_DRESSED_NUMBER = r"[-+<>$€£¥ ]*(\d{1,3}([., ']\d{3})+|\d+)([.,]\d+)? ?[%$€£¥]?"
_DATE = r"(\d{1,4}[-/. ](\d\d?|[a-z]{3,9})[-/. ]\d{1,4}|\d{4}-\d\d|\d\d?:\d\d|[a-z]{3,9} \d\d?, ).*"
_MAY_BE_THOUSANDS = r"[-+−]?[1-9]\d{0,2},\d{3}"
_WORDS = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_ID_WORDS = {"id", "uid", "uuid", "guid"}
_COUNTER_WORDS = {"no", "nr", "num", "number", "key", "serial", "index", "code"}
_DATE_WORDS = {"date", "datetime", "timestamp"}
_TIME_WORDS = {"time", "at", "ts", "dt", "day", "epoch", "unix", "created", "updated"}
_UNIX_TIMES = [(6e8 * unit, 2.2e9 * unit) for unit in (1, 1e3, 1e6, 1e9)]  # 1989 to 2039.
_JOINED_ID = re.compile(r"(?!.*(acid|paid|fluid|liquid|solid|lipid|humid|valid|grid|oid)$).{3,}id")
_FEW_CATEGORIES = 12
_FEWEST_TO_COUNT = 20  # Rows. Fewer may run in order by chance.


def is_text(cells: Cells) -> bool:
    """Whether a column holds strings, which may still spell numbers."""
    kind = cells.type.value_type if pa.types.is_dictionary(cells.type) else cells.type
    return bool(pa.types.is_string(kind) or pa.types.is_large_string(kind))


def why_not_numbers(cells: Cells) -> str | None:
    """Says what a column holds instead, unless it is numbers with at most a few mistakes."""
    if pa.types.is_temporal(cells.type):
        return "holds dates"
    if not is_text(cells):
        kinds = pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal
        return None if any(is_a(cells.type) for is_a in kinds) else "has no numbers"
    plain = _plain_numbers(cells)
    if plain is not None:
        return None if np.isfinite(plain).any() else "has no numbers"
    distinct, places = _distinct(cells)
    counts = np.bincount(places, minlength=len(distinct)) * ~_is_missing(distinct)
    others = counts * ~_matches(distinct, f"{NUMBER}|{_DRESSED_NUMBER}|[-+]?inf(inity)?")
    if 2 * (others @ _matches(distinct, _DATE)) > counts.sum():
        return "holds dates"
    if others.sum() == counts.sum() or not counts @ _matches(distinct, r"(?s).*\d.*"):
        return "has no numbers"
    share = others.sum() / counts.sum()
    # A mistake is rare. A category such as `3+` recurs, among few others.
    is_category = share > 0.05 and others.max() > 2 and np.count_nonzero(counts) <= _FEW_CATEGORIES
    if share > 0.5 or (share > 0.1 and np.count_nonzero(others) > 2) or is_category:
        return f"holds text, such as {distinct[int(others.argmax())].as_py()[:40]!r}"
    return None


def comma_rows(cells: Cells) -> tuple[np.ndarray, np.ndarray]:
    """Returns the rows with a comma that must be a decimal mark, and those such as 1,234."""
    if not is_text(cells) or _plain_numbers(cells) is not None:
        return np.empty(0, int), np.empty(0, int)
    distinct, places = _distinct(cells)
    doubtful = _matches(distinct, _MAY_BE_THOUSANDS)
    sure = _matches(distinct, NUMBER) & _matches(distinct, ".*,.*") & ~doubtful
    return np.flatnonzero(sure[places]), np.flatnonzero(doubtful[places])


def to_numbers(cells: Cells, decimal_comma: bool) -> np.ndarray:
    """Returns float64 [N]: NaN for a missing value, and infinity for one that is no number."""
    if not is_text(cells):
        # Booleans are no features of a source, but may stand for a model's 0/1 columns.
        if why_not_numbers(cells) and not pa.types.is_boolean(cells.type):
            return np.where(np.asarray(cells.is_null()), np.nan, np.inf)
        return np.asarray(cells.cast(pa.float64(), safe=False))
    if not decimal_comma and (plain := _plain_numbers(cells)) is not None:
        return plain
    distinct, places = _distinct(cells)
    usable = _matches(distinct, NUMBER.replace("[.,]", "," if decimal_comma else r"\."))
    numbers = np.where(_is_missing(distinct), np.nan, np.inf)
    written = distinct.filter(usable)
    for old, new in ((",", "."), ("−", "-"), ("+", "")):
        written = pc.replace_substring(written, old, new)
    numbers[usable] = np.asarray(written.cast(pa.float64()))
    return numbers[places]


def why_not_to_mend(name: str, cells: Cells) -> str | None:
    """Says why a column with a few cells that are no numbers was never meant to be a feature."""
    words = _words(name)
    is_id = words[-1] in _ID_WORDS | {"no"}
    if not (is_id or _names_date(words)):
        return None
    if all(np.isinf(to_numbers(cells, comma)).any() for comma in (False, True)):
        return "identifies rows" if is_id else "holds dates"
    return None


def why_no_feature(name: str, numbers: np.ndarray) -> str | None:
    """Says why a column of numbers [N] tells nothing of a class, if it only names or dates rows."""
    words = _words(name)
    known = numbers[np.isfinite(numbers)]
    if _names_date(words):
        return "holds dates"
    if not len(known):
        return None
    if _TIME_WORDS & {*words} and any(a < known.min() and known.max() < b for a, b in _UNIX_TIMES):
        return "holds dates"
    if words == ["day"] and known.min() > 30_000 and known.max() < 60_000:  # As Excel counts them.
        return "holds dates"
    if (known % 1).any():
        return None
    if words[-1] in _ID_WORDS or words[0] in _ID_WORDS:
        return "identifies rows"
    if len(known) < _FEWEST_TO_COUNT:
        return None
    parts = ((known // 10**4, 1900, 2100), (known // 100 % 100, 1, 12), (known % 100, 1, 31))
    if all(low <= part.min() and part.max() <= high for part, low, high in parts):
        return "holds dates"
    gaps = np.diff(np.unique(known))
    steps = np.diff(known)
    is_named = words[-1] in _COUNTER_WORDS or _JOINED_ID.fullmatch(words[-1])
    if len(gaps) < (0.9 if is_named else 1) * len(steps):
        return None
    # Measurements that lay as densely as this would repeat.
    is_dense = gaps.mean() < np.interp(len(known), (20, 200), (1.2, 5)) * gaps.min()
    is_in_order = (steps > 0).all() or (steps < 0).all()
    return "identifies rows" if is_named or is_dense or is_in_order else None


def _words(name: str) -> list[str]:
    return [word.casefold() for word in _WORDS.findall(name)] or [""]


def _names_date(words: list[str]) -> bool:
    is_amount = {"to", "since", "days"} & {*words[:-1]}  # As in `sales_to_date`.
    return bool(_DATE_WORDS & {words[0], words[-1]}) and not is_amount


def _plain_numbers(cells: Cells) -> np.ndarray | None:
    if pa.types.is_dictionary(cells.type):
        return None
    cells = pc.if_else(pc.is_in(cells, pa.array(MISSING, cells.type)), None, cells)
    try:
        cells[:100].cast(pa.float64())  # A cast goes on to the end, and each failure is slow.
        return np.asarray(cells.cast(pa.float64()))
    except pa.ArrowInvalid:
        return None


def _distinct(cells: Cells) -> tuple[Cells, np.ndarray]:
    """Returns a column's distinct texts, and each row's place among them."""
    encoded = pc.dictionary_encode(cells)
    texts = pc.utf8_trim_whitespace(encoded.dictionary.cast(pa.large_string()))
    if _matches(texts, r".*[^\P{Nd}0-9].*").any():  # Full-width digits, or another script's.
        plain = (re.sub(r"\d", lambda x: str(int(x[0])), text) for text in texts.to_pylist())
        texts = pa.array(plain, texts.type)
    places = np.asarray(encoded.indices.cast(pa.int32()).fill_null(len(texts)))
    return pa.concat_arrays([texts, pa.array([""], texts.type)]), places


def _is_missing(texts: Cells) -> np.ndarray:
    return np.asarray(pc.is_in(pc.utf8_lower(texts), pa.array(MISSING, texts.type)))


def _matches(texts: Cells, pattern: str) -> np.ndarray:
    return np.asarray(pc.match_substring_regex(texts, f"^({pattern})$", ignore_case=True))
