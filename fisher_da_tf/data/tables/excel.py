"""Parsing a workbook: Excel's, or LibreOffice's."""

import logging
import re
import zipfile
from pathlib import Path

import pandas as pd

from fisher_da_tf.data.readers.options import Reading
from fisher_da_tf.data.readers.text_files import (
    HEADER_WITHIN,
    MAX_TEXT_BYTES,
    TextFile,
    column_key,
)
from fisher_da_tf.data.tables.table import check_size
from fisher_da_tf.errors import UserError

_LAST_CELL = re.compile(rb'<(?:\w+:)?dimension ref="(?:\w+:)?([A-Z]{1,3})(\d+)"')

logger = logging.getLogger(__name__)


def sheet_as_text(name: str, path: Path, reading: Reading) -> TextFile:
    """Returns, as a CSV, the first sheet that names a wanted column, or else the first filled."""
    try:
        _check_size(name, path)
        sheets = pd.read_excel(
            path, None, header=None, dtype=object, na_filter=False, engine="calamine"
        )
    except UserError:
        raise
    except Exception as error:  # The parser raises its own kinds.
        raise UserError(
            f"{name} cannot be read as a workbook: {error}. Save it again without a password, "
            "or as CSV."
        ) from error
    filled = {title: sheet for title, sheet in sheets.items() if not sheet.empty}
    if not filled:
        raise UserError(f"{name} is empty. Write one example per row.")
    wanted = set(map(column_key, [reading.label_column, *(reading.columns or ())]))

    def count_wanted(title: str) -> int:
        top = filled[title].head(HEADER_WITHIN).to_numpy().ravel()
        return len(wanted & {column_key(str(cell)) for cell in top})

    title = max(filled, key=count_wanted)
    if len(filled) > 1:
        logger.warning(f"{name} has {len(filled)} sheets, of which only {title!r} is read.")
    return TextFile.of(name, filled[title].to_csv(header=False, index=False))


def _check_size(name: str, path: Path) -> None:
    """Goes by what the archive and its sheets say of themselves, before any cell is read."""
    if not zipfile.is_zipfile(path):
        return
    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_TEXT_BYTES:
            raise UserError(
                f"{name} unpacks to more than the limit of {MAX_TEXT_BYTES // 2**30} GiB. Save "
                "it as Parquet."
            )
        for member in archive.namelist():
            with archive.open(member) as file:
                last = _LAST_CELL.search(file.read(4096))
            if last:
                columns = 0
                for letter in last[1]:
                    columns = 26 * columns + letter - ord("A") + 1
                check_size(name, int(last[2]), columns)
