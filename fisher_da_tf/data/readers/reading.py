"""Reading a domain from whatever the user names."""

import os
from collections.abc import Sequence
from pathlib import Path

from fisher_da_tf.data.domain import Domain, Labels
from fisher_da_tf.data.images.image_files import ImageEntry, image_domain, is_image, keep_readable
from fisher_da_tf.data.readers.arrays import read_npz
from fisher_da_tf.data.readers.folders import read_folder
from fisher_da_tf.data.readers.lists import is_list, read_list
from fisher_da_tf.data.readers.tables import TextFile
from fisher_da_tf.data.readers.vectors import read_vectors
from fisher_da_tf.errors import UserError

_ACCEPTED = "a folder of images, a list or CSV file, an .npz file, or tfds:NAME[:SPLIT]"
_OTHER_FORMATS = {
    **dict.fromkeys((".zip", ".tar", ".gz", ".tgz", ".7z", ".rar"), "Unpack it first."),
    **dict.fromkeys((".xlsx", ".xls", ".ods", ".parquet", ".json", ".jsonl"), "Save it as CSV."),
    **dict.fromkeys((".npy", ".mat", ".pkl", ".pt", ".h5"), "Save it as .npz, with x and y."),
}


def read_domain(
    spec: str,
    *,
    label_column: str = "label",
    columns: Sequence[str] | None = None,
    skip_unreadable: bool = False,
) -> tuple[Domain, Labels | None]:
    """Reads a domain, and splits off its labels if it has any.

    Args:
        spec: Class folders, a flat folder, one image, a list or CSV of paths, a CSV of numbers,
            an .npz file with `x` and optional `y`, `tfds:NAME[:SPLIT]`, or one of the demo's.
        label_column: The column of a CSV, or the feature of a TFDS set, that holds the labels.
        columns: The source's column names, to which a CSV of numbers is matched.
        skip_unreadable: Whether to leave out unreadable images with a warning, not an error.

    Raises:
        UserError: If the domain cannot be read, with the file, the line and the fix.
    """
    if spec.startswith("demo:"):
        from fisher_da_tf.data.readers import demo  # Only it needs scikit-learn this early.

        if spec in demo.DEMO_DOMAINS:
            return demo.read_demo(spec)
    path = Path(os.path.expanduser(spec))  # noqa: PTH111 (Path.expanduser raises on ~nobody.)
    try:
        if spec.startswith("tfds:") or _is_prepared_tfds(path):
            from fisher_da_tf.data.readers.tfds import read_tfds

            return read_tfds(spec, label_column, columns, skip_unreadable)
        if not spec or not path.exists():
            raise UserError(f"{spec or 'An empty path'} does not exist. Give {_ACCEPTED}.")
        if path.is_dir():
            return read_folder(spec, path, skip_unreadable)
        if path.suffix.lower() == ".npz":
            return read_npz(spec, path, columns)
        if is_image(path):
            entries = keep_readable(spec, [ImageEntry(path, "", spec)], skip_unreadable)
            return image_domain(spec, entries), None
        if fix := _OTHER_FORMATS.get(path.suffix.lower()):
            raise UserError(f"{spec} is not {_ACCEPTED}. {fix}")
        text = TextFile.read(spec, path)
        if is_list(text, path.parent):
            return read_list(text, path.parent, label_column, skip_unreadable)
        return read_vectors(text, label_column, columns)
    except OSError as error:
        raise UserError(f"{error.filename or spec} cannot be read: {error.strerror}.") from error


def _is_prepared_tfds(path: Path) -> bool:
    return all((path / name).is_file() for name in ("dataset_info.json", "features.json"))
