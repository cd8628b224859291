"""The numbered folders that TensorFlow Serving watches."""

import contextlib
import os
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path

import filelock

from fisher_da_tf.errors import UserError

# Serving ignores any folder whose name is not a number.
_SCRATCH_PREFIX = ".exporting-"


def versions(export_dir: Path) -> list[Path]:
    """Returns the numbered folders, oldest first."""
    numbered = (path for path in export_dir.glob("[0-9]*") if path.name.isdecimal())
    return sorted(numbered, key=lambda path: int(path.name))


def check_export_dir(export_dir: Path) -> None:
    """Refuses a path that cannot hold exports."""
    if export_dir.exists() and not export_dir.is_dir():
        raise UserError(f"--export_dir={export_dir} is a file. Give a folder.")
    if (export_dir / "saved_model.pb").exists():
        raise UserError(
            f"--export_dir={export_dir} is itself a SavedModel. Give the folder that holds the "
            "numbered versions."
        )


def add_version(export_dir: Path, write: Callable[[Path], None]) -> Path:
    """Has `write` fill a scratch folder, then gives that the next number, and returns it."""
    export_dir.mkdir(parents=True, exist_ok=True)
    _clear_leftovers(export_dir)
    with (
        tempfile.TemporaryDirectory(prefix=_SCRATCH_PREFIX, dir=export_dir) as scratch,
        filelock.FileLock(Path(scratch, "lock")),
    ):
        folder = Path(scratch, "version")
        folder.mkdir()
        write(folder)
        for path in filter(Path.is_file, folder.rglob("*")):
            with path.open("rb+") as file:
                os.fsync(file.fileno())
        while True:
            number = max((int(path.name) for path in versions(export_dir)), default=0) + 1
            version = export_dir / str(number)
            try:
                return folder.rename(version)
            except OSError:
                if not version.exists():  # Or else another export has just taken the number.
                    raise


def _clear_leftovers(export_dir: Path) -> None:
    """Removes what killed exports left. A running one holds its lock."""
    for lock in export_dir.glob(f"{_SCRATCH_PREFIX}*/lock"):
        with contextlib.suppress(OSError), filelock.FileLock(lock, blocking=False):
            shutil.rmtree(lock.parent)
