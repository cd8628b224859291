"""Reading a split of a TensorFlow Datasets set. Importing this module imports TensorFlow."""

import atexit
import dataclasses
import hashlib
import itertools
import math
import os
import re
import shutil
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow_datasets as tfds

from fisher_da_tf.data.domain import Domain, Labels
from fisher_da_tf.data.images.decoding import decode_image
from fisher_da_tf.data.images.image_files import ImageEntry, image_domain, keep_readable
from fisher_da_tf.data.readers.arrays import array_domain
from fisher_da_tf.data.readers.options import Reading
from fisher_da_tf.errors import UserError
from fisher_da_tf.files import atomic_path

# Images of one size are held in memory up to this many bytes. Others become files.
_MAX_BYTES_IN_MEMORY = 2**31
# A colon also comes before a version, as in mnist:3.0.1:test, and inside a slice of a split.
_NAME_AND_SPLIT = re.compile(r"(.*?)(?::([A-Za-z_][^/\\]*))?", re.DOTALL)


def read_tfds(spec: str, reading: Reading) -> tuple[Domain, Labels | None]:
    """Reads `tfds:NAME[:SPLIT]`, where NAME may be the folder of a prepared set."""
    try:
        builder, split = _open(spec)
        features = builder.info.features
        input_key, label_key = _choose_features(spec, builder.info, reading.label_column)
        is_image = isinstance(features[input_key], tfds.features.Image)
        dataset = builder.as_dataset(
            split=split,
            decoders={input_key: tfds.decode.SkipDecoding()} if is_image else None,
            read_config=tfds.ReadConfig(try_autocache=False),
        )
        shape = features[input_key].shape
        count = builder.info.splits[split].num_examples
        is_deep = is_image and features[input_key].np_dtype == np.uint16  # Files get a window.
        as_files = is_image and (
            is_deep or None in shape or 3 * count * math.prod(shape[:2]) > _MAX_BYTES_IN_MEMORY
        )
        decode = decode_image if is_image and not as_files else lambda x: x
        pairs = dataset.map(lambda row: (decode(row[input_key]), row.get(label_key, "")))
        folder = _scratch_folder() / builder.info.name if as_files else None
        inputs = []
        cells = []
        for inputs_batch, labels_batch in pairs.batch(64).as_numpy_iterator():
            inputs += [_store(x, folder) if folder else x for x in inputs_batch]
            cells += _label_cells(labels_batch, features[label_key] if label_key else None)
    except UserError:
        raise
    except Exception as error:  # Each set's own code runs here, and may raise anything.
        reason = str(error).strip().partition("\n")[0] or type(error).__name__
        raise UserError(
            f"{spec} cannot be read: {reason}\nGive tfds:NAME[:SPLIT], where NAME is in the TFDS "
            "catalog or is the folder of a prepared set."
        ) from error

    places = (f"{spec}, example {row}" for row in itertools.count())
    named = hasattr(features[label_key], "names") if label_key else False
    if not as_files:
        domain = array_domain(spec, np.array(inputs), reading.columns)
        return domain, Labels.parse(spec, cells, places, named=named)
    entries = list(map(ImageEntry, inputs, cells, places))
    entries = keep_readable(spec, entries, reading.skip_unreadable)
    _, kept_cells, kept_places = zip(*entries, strict=True)
    # The files last no longer than the process, so an example is known by its number.
    ids = tuple(place.rpartition(" ")[2] for place in kept_places)
    domain = dataclasses.replace(image_domain(spec, entries), ids=ids)
    return domain, Labels.parse(spec, kept_cells, kept_places, named=named)


def _open(spec: str) -> tuple[Any, str]:
    # Otherwise TensorFlow waits for a cloud machine's credentials before it reads a public set.
    os.environ.setdefault("NO_GCE_CHECK", "true")
    match = _NAME_AND_SPLIT.fullmatch(spec.removeprefix("tfds:"))
    assert match is not None
    folder = Path(match[1]).expanduser()
    if (folder / "dataset_info.json").is_file():
        builder = tfds.builder_from_directory(folder)
    elif match[1].startswith((".", "/", "~")):
        raise UserError(
            f"{folder} has no dataset_info.json. Give the folder of one version of a prepared "
            "set, such as tensorflow_datasets/mnist/3.0.1."
        )
    else:
        builder = tfds.builder(match[1])
        if not builder.is_prepared():
            builder.download_and_prepare()
    splits = list(builder.info.splits)
    split = match[2] or (splits[0] if len(splits) == 1 else "train")
    if not {part.partition("[")[0].strip() for part in split.split("+")} <= {*splits, "all"}:
        raise UserError(f"{spec} has no split {split!r}. End it with :{' or :'.join(splits)}.")
    return builder, split


def _choose_features(spec: str, info: Any, label_column: str) -> tuple[str, str | None]:
    """Returns the keys of the examples and of their labels."""
    keys = list(info.features.keys())
    supervised = [key if key in keys else None for key in info.supervised_keys or (None, None)]
    images = [key for key in keys if isinstance(info.features[key], tfds.features.Image)]
    input_key = supervised[0] or ("image" if "image" in keys else next(iter(images), None))
    if input_key is None:
        raise UserError(f"{spec} has no images, only {', '.join(keys)}. Choose another set.")
    label_key = label_column if label_column in keys else supervised[1]
    if label_key and info.features[label_key].shape != ():
        label_key = None
    return input_key, label_key


def _label_cells(batch: np.ndarray, feature: Any) -> list[str]:
    if isinstance(feature, tfds.features.ClassLabel):
        # A split whose labels are withheld has -1 for each.
        return [feature.int2str(int(number)) if number >= 0 else "" for number in batch]
    return [cell.decode() if isinstance(cell, bytes) else str(cell) for cell in batch.tolist()]


def _scratch_folder() -> Path:
    """Returns a folder that lasts as long as the process."""
    folder = Path(tempfile.mkdtemp(prefix="fisher-da-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder


def _store(encoded: bytes, folder: Path) -> Path:
    """Names a file after its content, so that its name is the same in every run."""
    suffix = ".jpg" if encoded.startswith(b"\xff\xd8") else ".png"
    path = folder / f"{hashlib.sha256(encoded).hexdigest()[:32]}{suffix}"
    if not path.is_file():
        with atomic_path(path) as partial:
            partial.write_bytes(encoded)
    return path
