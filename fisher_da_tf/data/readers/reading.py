"""Reading a domain from whatever the user names."""

import dataclasses
import itertools
import os
import re
from pathlib import Path
from typing import Any

from fisher_da_tf.data.domain import Domain, Labels
from fisher_da_tf.data.images.image_files import ImageEntry, image_domain, is_image, keep_readable
from fisher_da_tf.data.readers.arrays import read_npz
from fisher_da_tf.data.readers.folders import read_folder
from fisher_da_tf.data.readers.lists import read_list
from fisher_da_tf.data.readers.options import Reading
from fisher_da_tf.data.readers.text_files import OPENERS, SAMPLE_SIZE, TextFile
from fisher_da_tf.errors import UserError

IN_MEMORY = "memory:"  # How the name of a source starts that a program gave as an object.

_ACCEPTED = (
    "a folder of images, a list, a CSV, Excel or Parquet table, an .npz file, or tfds:NAME[:SPLIT]"
)
_PARQUET_SUFFIXES = (".parquet", ".parq", ".pq", ".parquet.gzip", ".parquet.gz", ".parquet.snappy")
_WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_OTHER_FORMATS = {
    "Unpack it first.": ".tar .tgz .7z .rar .zst",
    "Save it as CSV or Parquet.": ".json .jsonl .ndjson .feather .arrow .arff .libsvm .svm "
    ".svmlight .sav .dta .sas7bdat .rds .rdata .db .sqlite .xml .numbers .avro .orc",
    "Save it as .npz, with x and y.": ".npy .mat .pkl .pickle .pt .h5 .hdf5",
    "Develop it to JPEG or TIFF.": ".dng .nef .cr2 .cr3 .arw .raf",
    "Convert it to PNG or TIFF.": ".dcm .dicom .nii",
}
# Text formats that go by any name, and how their first line looks.
_OTHER_TEXTS = {
    "ARFF": re.compile(r"@relation\s.*", re.IGNORECASE),
    "JSON": re.compile(r'\[?\{\s*"[^"]*"\s*:.*'),
    "libsvm": re.compile(r"[-+.\d]+( +\d+:[-+.\de]+){2,}"),
}


def read_domain(
    spec: str, reading: Reading | None = None, **changes: Any
) -> tuple[Domain, Labels | None]:
    """Reads a domain, and splits off its labels if it has any.

    Args:
        spec: Class folders, a flat folder, one image, a list or CSV of images, a table, an .npz
            file with `x` and optional `y`, `tfds:NAME[:SPLIT]`, a demo's, or a key of
            `Reading.in_memory`.
        reading: The options.
        **changes: Any of its fields.

    Raises:
        UserError: If the domain cannot be read, with the file, the line and the fix.
    """
    reading = dataclasses.replace(reading or Reading(), **changes)
    domain, labels = _read(spec, reading)
    return dataclasses.replace(domain, window=reading.window), labels


def _read(spec: str, reading: Reading) -> tuple[Domain, Labels | None]:
    # What is imported late here is slow to import, and few runs need it.
    if spec in reading.in_memory:
        from fisher_da_tf.data.readers.memory import read_in_memory

        return read_in_memory(spec, reading.in_memory[spec], reading)
    if spec.startswith(IN_MEMORY):
        raise UserError(
            f"{spec} was given to `fda.train` in memory, and its run keeps no copy. Call "
            "`fda.train` with it again, or give the run's folder as --source."
        )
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
    is_parquet = path.name.lower().endswith(_PARQUET_SUFFIXES)
    if is_parquet or (path.is_dir() and _holds_only_parquet(path)):
        from fisher_da_tf.data.tables.parquet import read_parquet

        return read_parquet(spec, path, reading)
    if path.is_dir():
        return read_folder(spec, path, reading)
    if suffix == ".npz":
        if reading.ignore_columns and not reading.columns:
            raise UserError(f"{spec} has no names for --ignore_columns. Save it without them.")
        return read_npz(spec, path, reading.columns)
    _refuse_other_format(spec, path)
    if is_image(path):
        entries = keep_readable(spec, [ImageEntry(path, "", spec)], reading.skip_unreadable)
        return image_domain(spec, entries), None

    if suffix in _WORKBOOK_SUFFIXES:
        from fisher_da_tf.data.tables.excel import sheet_as_text

        text = sheet_as_text(spec, path, reading)
    else:
        text = TextFile.read(spec, path)
        _refuse_other_text(text)
    images = read_list(text, path.parent, reading)
    if images:
        return images
    from fisher_da_tf.data.tables.csv_files import csv_table
    from fisher_da_tf.data.tables.reading import read_table

    return read_table(csv_table(text, reading), reading)


def _refuse_other_format(spec: str, path: Path) -> None:
    name = path.name.lower()
    unpacked = name.removesuffix(path.suffix.lower()) if path.suffix.lower() in OPENERS else name
    for fix, suffixes in _OTHER_FORMATS.items():
        if unpacked.endswith(tuple(suffixes.split())):
            raise UserError(f"{spec} is not {_ACCEPTED}. {fix}")


def _refuse_other_text(text: TextFile) -> None:
    top = [line for _, line in itertools.islice(text.filled_lines(), SAMPLE_SIZE)]
    first = next((line for line in top if not line.startswith(("%", "#"))), "")
    for name, pattern in _OTHER_TEXTS.items():
        if pattern.fullmatch(first):
            raise UserError(f"{text.name} is in the {name} format. Give {_ACCEPTED}.")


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
