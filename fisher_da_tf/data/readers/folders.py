"""Reading a folder of images, with or without a folder per class."""

import collections
import itertools
import logging
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from fisher_da_tf.data.domain import Domain, Labels, listed
from fisher_da_tf.data.images.image_files import ImageEntry, image_domain, is_image, keep_readable
from fisher_da_tf.data.readers.lists import folder_names
from fisher_da_tf.data.readers.metadata import METADATA_FILES, listed_labels
from fisher_da_tf.data.readers.options import Reading
from fisher_da_tf.errors import UserError

_CLUTTER = {
    *("__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information", "lost+found"),
    *("Thumbs.db", "desktop.ini"),
}
_NOT_CLASSES = {"images", "image", "imgs", "img", "jpegimages", "photos", "data", "train", "test"}
_SPLIT_WORD = re.compile(r"(?<![a-z])(train|test|val|valid)(ing|ation)?(set)?(?![a-z])")
_LIST_SUFFIXES = {".csv", ".tsv", ".jsonl", ".parquet"}
_TEXT_SUFFIXES = {"", ".txt", ".md", ".json", ".xml", ".xmp", ".yaml", ".yml", ".html", ".py"}

logger = logging.getLogger(__name__)


def read_folder(name: str, root: Path, reading: Reading) -> tuple[Domain, Labels | None]:
    """Reads every image under `root`, in the order of their paths."""
    paths: list[Path] = []
    others: list[Path] = []
    for path in _walk(root, frozenset()):
        (paths if is_image(path) or not path.exists() else others).append(path)
    _warn_of_others(name, root, others)
    if not paths:
        raise UserError(
            f"{name} holds no images. Give a folder of JPEG, PNG, TIFF, HEIC or other common "
            "files, or the list, table or .npz file itself."
        )
    folders = [path.parts[len(root.parts) : -1] for path in paths]
    classes, level = _class_folders(folders)
    lists = [path for path in others if path.name.casefold() in METADATA_FILES]
    if found := listed_labels(lists, paths, classes, reading):
        entries = [
            found.get(path) or ImageEntry(path, "", f"{path}, which no list names,")
            for path in paths
        ]
    else:
        _warn_of_groups(name, folders, classes, level)
        entries = [*map(ImageEntry, paths, classes, map(str, paths))]
    entries = keep_readable(name, entries, reading.skip_unreadable)
    kept, cells, places = zip(*entries, strict=True)
    labels = Labels.parse(name, cells, places, named=not found)
    return image_domain(name, entries), labels and folder_names(labels, kept)


def _walk(folder: Path, ancestors: frozenset[Path]) -> Iterator[Path]:
    """Yields files and broken links, and follows any link that does not lead back up."""
    real = folder.resolve()
    if any(ancestor.is_relative_to(real) for ancestor in ancestors):
        return
    for path in sorted(folder.iterdir(), key=lambda path: path.name):
        if path.name.startswith(".") or path.name in _CLUTTER:
            continue
        if path.is_dir():
            yield from _walk(path, ancestors | {real})
        else:
            yield path


def _warn_of_others(name: str, root: Path, others: Sequence[Path]) -> None:
    """Counts every file that is left out, unless it is plainly text."""
    unread = [path for path in others if path.name.casefold() not in METADATA_FILES]
    lists = [x for x in unread if x.suffix.lower() in _LIST_SUFFIXES and x.parent == root]
    if lists:
        logger.warning(
            f"{lists[0]} is not read. If it holds the examples or their labels, give it in place "
            "of the folder."
        )
    if rest := [x for x in unread if x.suffix.lower() not in _TEXT_SUFFIXES | _LIST_SUFFIXES]:
        counts = collections.Counter(path.suffix.upper() for path in rest).most_common(10)
        logger.warning(
            f"{name}: {len(rest):,} files are left out, as their formats are not read: "
            f"{', '.join(f'{count:,} {suffix}' for suffix, count in counts)}, such as {rest[0]}. "
            "Convert any pictures among them to JPEG, PNG or TIFF."
        )


def _warn_of_groups(
    name: str, folders: Sequence[tuple[str, ...]], classes: Sequence[str], level: int
) -> None:
    """Splits and domains repeat their subfolders. So may classes, as in `cat/day`."""
    below = collections.defaultdict(set)
    for parts, label in set(zip(folders, classes, strict=True)):
        below[label].add(parts[level + 1 :])
    below.pop("", None)
    inner = {x: set(_class_folders([*parts])[0]) - {""} for x, parts in sorted(below.items())}
    counts = collections.Counter(itertools.chain(*inner.values()))
    shared = sorted(folder for folder, count in counts.items() if count > 1)
    if len(shared) < 2 or 2 * len(shared) < min(len(x) for x in inner.values() if x):
        # A test set often has no class folders, and then only its name gives it away.
        splits = [label for label in inner if _SPLIT_WORD.search(label.casefold())]
        shared = sorted(counts) if len(splits) == len(inner) > 1 else []
    if len(shared) > 1:
        fullest = max(inner, key=lambda label: len(inner[label]))
        example = Path(name, *folders[classes.index(fullest)][: level + 1])
        logger.warning(
            f"The classes of {name} are {listed([*inner], 6)}, which hold folders such as "
            f"{listed(shared, 3)}. If the first are splits or domains, and those are the classes, "
            f"give one of them in its place, such as {example}."
        )


def _class_folders(folders: Sequence[tuple[str, ...]]) -> tuple[list[str], int]:
    """Returns each image's class, its folder at the first level where they differ, and which."""
    distinct = set(folders) - {()}
    level = 0
    while len({parts[: level + 1] for parts in distinct}) == 1:
        if not (deeper := {parts for parts in distinct if len(parts) > level + 1}):
            break
        if deeper != distinct and next(iter(deeper))[level].casefold() not in _NOT_CLASSES:
            break
        distinct, level = deeper, level + 1
    classes = [parts[level] if len(parts) > level else "" for parts in folders]
    names = {name.casefold() for name in classes} - {""}
    return [""] * len(classes) if len(names) == 1 and names <= _NOT_CLASSES else classes, level
