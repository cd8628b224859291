"""Checkpoints: named arrays in `.npz` files, which hold no code and check their own integrity."""

import logging
import zipfile
from pathlib import Path

import numpy as np

from fisher_da_tf import files
from fisher_da_tf.named_arrays import Arrays, Layout
from fisher_da_tf.runs.migrate import FORMAT_VERSION, migrate_checkpoint

_KEPT = 2
_PATTERN = f"step-{'[0-9]' * 9}.npz"

logger = logging.getLogger(__name__)


class Checkpoints:
    """A run's checkpoints, in a folder for each stage.

    Args:
        folder: Where they are.
        logs: Where the stages' TensorBoard logs go.
    """

    def __init__(self, folder: Path, logs: Path) -> None:
        self.folder = folder
        self.logs = logs

    def save(self, stage: str, step: int, arrays: Arrays) -> None:
        """Writes a checkpoint, then removes all others but the one before it."""
        newest = self.folder / stage / f"step-{step:09d}.npz"
        with files.atomic_path(newest) as partial:
            np.savez(partial, allow_pickle=False, format_version=FORMAT_VERSION, **arrays)
        kept = [path for path in self._paths(stage) if path <= newest][-_KEPT:]
        for path in self._paths(stage):
            if path not in kept:
                path.unlink()

    def load(self, stage: str, layout: Layout) -> Arrays | None:
        """Returns the newest checkpoint that is whole, if there is one, in today's format."""
        for path in reversed(self._paths(stage)):
            arrays = _read_if_whole(path)
            if arrays is not None:
                return migrate_checkpoint(arrays, layout)
            logger.warning(f"{path} is damaged. Going back to the checkpoint before, or the start.")
        return None

    def newest_step(self, stage: str) -> int:
        """Returns the step of a stage's newest checkpoint, whatever its lineage, or 0."""
        paths = self.folder.glob(f"{stage}*/{_PATTERN}")
        steps = [int(path.stem.removeprefix("step-")) for path in paths]
        return max(steps, default=0)

    def _paths(self, stage: str) -> list[Path]:
        return sorted((self.folder / stage).glob(_PATTERN))


def _read_if_whole(path: Path) -> Arrays | None:
    try:
        with zipfile.ZipFile(path) as archive:
            if archive.testzip() is not None:
                return None
        with np.load(path, allow_pickle=False) as arrays:
            return dict(arrays)
    except (zipfile.BadZipFile, ValueError, EOFError, NotImplementedError, OSError):
        return None
