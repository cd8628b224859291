"""Reading a domain from whatever the user names."""

import dataclasses
import os
from pathlib import Path
from typing import Any

from fisher_da_tf.data.domain import Domain, Labels
from fisher_da_tf.data.images.image_files import ImageEntry, image_domain, is_image, keep_readable
from fisher_da_tf.data.readers.arrays import read_npz
from fisher_da_tf.data.readers.folders import read_folder
from fisher_da_tf.data.readers.lists import read_list
from fisher_da_tf.data.readers.options import Reading
from fisher_da_tf.data.readers.tables import TextFile
from fisher_da_tf.errors import UserError

_ACCEPTED = "a folder of images, a list, a CSV or Parquet table, an .npz file, or tfds:NAME[:SPLIT]"
_PARQUET_SUFFIXES = (".parquet", ".parq", ".pq")
_OTHER_FORMATS = {
    **dict.fromkeys((".zip", ".tar", ".gz", ".tgz", ".7z", ".rar"), "Unpack it first."),
    **dict.fromkeys((".xlsx", ".xls", ".ods", ".json", ".jsonl", ".feather"), "Save it as CSV."),
    **dict.fromkeys((".npy", ".mat", ".pkl", ".pt", ".h5"), "Save it as .npz, with x and y."),
    **dict.fromkeys(
        (".dng", ".nef", ".cr2", ".cr3", ".arw", ".raf"), "Develop it to JPEG or TIFF."
    ),
}


def read_domain(
    spec: str, reading: Reading | None = None, **changes: Any
) -> tuple[Domain, Labels | None]:
    """Reads a domain, and splits off its labels if it has any.

    Args:
        spec: Class folders, a flat folder, one image, a list or CSV of images, a CSV or Parquet
            table, an .npz file with `x` and optional `y`, `tfds:NAME[:SPLIT]`, or a demo's.
        reading: The options.
        **changes: Any of its fields.

    Raises:
        UserError: If the domain cannot be read, with the file, the line and the fix.
    """
    reading = dataclasses.replace(reading or Reading(), **changes)
    # What is imported late here is slow to import, and few runs need it.
    if spec.startswith("demo:"):
        from fisher_da_tf.data.readers import demo

        if spec in demo.DEMO_DOMAINS:
            return demo.read_demo(spec)
    path = Path(os.path.expanduser(spec))  # noqa: PTH111 (Path.expanduser raises on ~nobody.)
    try:
        if spec.startswith("tfds:") or _is_prepared_tfds(path):
            from fisher_da_tf.data.readers.tfds import read_tfds

            return read_tfds(spec, reading)
        if not spec or not path.exists():
            raise UserError(f"{spec or 'An empty path'} does not exist. Give {_ACCEPTED}.")
        return _read_path(spec, path, reading)
    except OSError as error:
        raise UserError(f"{error.filename or spec} cannot be read: {error.strerror}.") from error


def _read_path(spec: str, path: Path, reading: Reading) -> tuple[Domain, Labels | None]:
    suffix = path.suffix.lower()
    if suffix in _PARQUET_SUFFIXES or (path.is_dir() and _holds_only_parquet(path)):
        from fisher_da_tf.data.readers import features, frames

        return features.read_features(frames.parquet_grid(spec, path), reading)
    if path.is_dir():
        return read_folder(spec, path, reading)
    if suffix == ".npz":
        if reading.ignore_columns and not reading.columns:
            raise UserError(f"{spec} has no names for --ignore_columns. Save it without them.")
        return read_npz(spec, path, reading.columns)
    if is_image(path):
        entries = keep_readable(spec, [ImageEntry(path, "", spec)], reading.skip_unreadable)
        return image_domain(spec, entries), None
    fix = _OTHER_FORMATS.get(suffix)
    if fix:
        raise UserError(f"{spec} is not {_ACCEPTED}. {fix}")
    text = TextFile.read(spec, path)
    images = read_list(text, path.parent, reading)
    if images:
        return images
    from fisher_da_tf.data.readers import features, vectors

    grid = vectors.csv_grid(text, reading)
    return features.read_features(grid, reading)


def _holds_only_parquet(folder: Path) -> bool:
    """Whether it is a table in parts, as Spark writes one."""
    found = False
    for place, folders, names in os.walk(folder):
        parts = [name for name in names if not name.startswith((".", "_"))]
        if not all(name.endswith(_PARQUET_SUFFIXES) for name in parts):
            return False
        if any("=" not in name for name in folders if not name.startswith((".", "_"))):
            return False
        found = found or any(name.startswith("part") or place != str(folder) for name in parts)
    return found


def _is_prepared_tfds(path: Path) -> bool:
    return all((path / name).is_file() for name in ("dataset_info.json", "features.json"))
