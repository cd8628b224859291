"""Checkpoints: named arrays in `.npz` files, which hold no code and check their own integrity."""

import logging
import zipfile
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from fisher_da_tf import files

_KEPT = 2
_PATTERN = f"step-{'[0-9]' * 9}.npz"

logger = logging.getLogger(__name__)


def save_checkpoint(folder: Path, step: int, arrays: Mapping[str, np.ndarray]) -> None:
    """Writes a checkpoint, then removes all but the one before it."""
    newest = folder / f"step-{step:09d}.npz"
    with files.atomic_path(newest) as partial:
        np.savez(partial, allow_pickle=False, **arrays)
    kept = [path for path in _paths(folder) if path <= newest][-_KEPT:]
    for path in set(_paths(folder)) - set(kept):
        path.unlink()


def load_checkpoint(folder: Path) -> dict[str, np.ndarray] | None:
    """Returns the newest checkpoint that is whole, if there is one."""
    for path in reversed(_paths(folder)):
        try:
            with zipfile.ZipFile(path) as archive:
                if archive.testzip() is None:
                    with np.load(path, allow_pickle=False) as arrays:
                        return dict(arrays)
        except (zipfile.BadZipFile, ValueError, EOFError, NotImplementedError, OSError):
            pass
        logger.warning(f"{path} is damaged. Going back to the checkpoint before it, or the start.")
    return None


def stage_folder(run: Path, stage: str, lineage: str = "") -> Path:
    """Returns where a run keeps the checkpoints of one stage."""
    return run / "checkpoints" / (f"{stage}-{lineage}" if lineage else stage)


def newest_step(folder: Path) -> int:
    """Returns the step of the newest checkpoint in `folder`, or 0."""
    return max((int(path.stem.removeprefix("step-")) for path in _paths(folder)), default=0)


def group(arrays: Mapping[str, np.ndarray], name: str) -> dict[str, np.ndarray]:
    """Returns the arrays stored as `name/...`, in order."""
    prefix = f"{name}/"
    return {key.removeprefix(prefix): arrays[key] for key in arrays if key.startswith(prefix)}


def grouped(
    name: str, values: Mapping[str, np.ndarray] | Mapping[str, float]
) -> dict[str, np.ndarray]:
    """Undoes `group`."""
    return {f"{name}/{key}": np.asarray(value) for key, value in values.items()}


def _paths(folder: Path) -> list[Path]:
    return sorted(folder.glob(_PATTERN))
