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
    numbered = [path for path in export_dir.glob("[0-9]*") if path.name.isdecimal()]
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
    """Adds the next version to a folder, whole or not at all. No version is ever replaced.

    Args:
        export_dir: The folder of numbered versions.
        write: Fills the empty scratch folder that it is given.

    Returns:
        The new version's folder.
    """
    export_dir.mkdir(parents=True, exist_ok=True)
    _clear_leftovers(export_dir)
    with (
        tempfile.TemporaryDirectory(prefix=_SCRATCH_PREFIX, dir=export_dir) as scratch,
        filelock.FileLock(Path(scratch, "lock")),
    ):
        folder = Path(scratch, "version")
        folder.mkdir()
        write(folder)
        _flush_to_disk(folder)
        while True:
            numbers = [int(path.name) for path in versions(export_dir)]
            version = export_dir / str(max(numbers, default=0) + 1)
            try:
                return folder.rename(version)
            except OSError:
                if not version.exists():  # If it does, another export has just taken the number.
                    raise


def _flush_to_disk(folder: Path) -> None:
    for path in folder.rglob("*"):
        if path.is_file():
            with path.open("rb+") as file:
                os.fsync(file.fileno())


def _clear_leftovers(export_dir: Path) -> None:
    """Removes the scratch folders of killed exports. A running export holds its lock."""
    for lock in export_dir.glob(f"{_SCRATCH_PREFIX}*/lock"):
        with contextlib.suppress(OSError):
            names = {path.name for path in lock.parent.iterdir()}
            if names <= {"lock", "version"}:  # Any other folder is not ours.
                with filelock.FileLock(lock, blocking=False):
                    shutil.rmtree(lock.parent)
