"""The lists of names that go with an export, one name to a line."""

from collections.abc import Sequence
from pathlib import Path

from fisher_da_tf import files
from fisher_da_tf.errors import UserError

CLASS_NAMES, COLUMNS, UNKNOWN_NAME = "class_names.txt", "columns.txt", "unknown_name.txt"


def write_assets(
    folder: Path, class_names: Sequence[str], columns: Sequence[str] | None, unknown: str | None
) -> list[Path]:
    """Writes the class names and, where there are any, the columns' and the unknown answer's."""
    given = {CLASS_NAMES: class_names, COLUMNS: columns, UNKNOWN_NAME: unknown and [unknown]}
    lists = {folder / name: names for name, names in given.items() if names}
    for path, names in lists.items():
        if broken := [name for name in names if "\n" in name or "\r" in name]:
            raise UserError(f"{broken[0]!r} cannot be a line of {path.name}. Remove its break.")
        files.write_text(path, "".join(f"{name}\n" for name in names))
    for of_an_earlier_export in {folder / name for name in given} - {*lists}:
        of_an_earlier_export.unlink(missing_ok=True)
    return list(lists)


def read_names(path: Path) -> list[str]:
    """Reads one such list."""
    return path.read_text(encoding="utf-8").removesuffix("\n").split("\n")
