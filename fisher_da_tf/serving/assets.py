"""The lists of names that go with an export, one name to a line."""

from collections.abc import Sequence
from pathlib import Path

from fisher_da_tf import files
from fisher_da_tf.errors import UserError

CLASS_NAMES, COLUMNS = "class_names.txt", "columns.txt"


def write_assets(
    folder: Path, class_names: Sequence[str], columns: Sequence[str] | None
) -> list[Path]:
    """Writes the class names and, if the vectors have them, the columns' names."""
    lists = {folder / CLASS_NAMES: class_names} | ({folder / COLUMNS: columns} if columns else {})
    for path, names in lists.items():
        if broken := [name for name in names if "\n" in name or "\r" in name]:
            raise UserError(f"{broken[0]!r} cannot be a line of {path.name}. Remove its break.")
        files.write_text(path, "".join(f"{name}\n" for name in names))
    return list(lists)


def read_names(path: Path) -> list[str]:
    """Reads one such list."""
    return path.read_text(encoding="utf-8").removesuffix("\n").split("\n")
