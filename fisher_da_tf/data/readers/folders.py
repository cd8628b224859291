"""Reading a folder of images, with or without a folder per class."""

import collections
import logging
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from fisher_da_tf.data.domain import Domain, Labels, listed
from fisher_da_tf.data.images.image_files import ImageEntry, image_domain, is_image, keep_readable
from fisher_da_tf.data.readers.lists import folder_names
from fisher_da_tf.data.readers.metadata import METADATA_FILES, listed_labels
from fisher_da_tf.data.readers.options import Reading
from fisher_da_tf.data.readers.text_files import column_key
from fisher_da_tf.errors import UserError

_CLUTTER = {
    "__MACOSX",
    "@eaDir",
    "$RECYCLE.BIN",
    "System Volume Information",
    "lost+found",
    "Thumbs.db",
    "desktop.ini",
}
_NOT_CLASSES = {"images", "image", "imgs", "img", "jpegimages", "photos", "data", "train", "test"}
_MASKS = re.compile(r"(masks?|labels?|annotations?|segmentations?|gt)", re.IGNORECASE)
_SPLIT_WORD = re.compile(r"(?<![a-z])(train|test|val|valid)(ing|ation)?(set)?(?![a-z])")
_NAMES_LABELS = re.compile(r".*(label|metadata).*\.(txt|json)", re.IGNORECASE)
_LIST_SUFFIXES = {".csv", ".tsv", ".jsonl", ".parquet"}
_TEXT_SUFFIXES = {".txt", ".md", ".json", ".xml", ".xmp", ".yaml", ".yml", ".html", ".py"}

logger = logging.getLogger(__name__)


def read_folder(name: str, root: Path, reading: Reading) -> tuple[Domain, Labels | None]:
    """Reads every image under `root`, in the order of their paths."""
    paths: list[Path] = []
    others: list[Path] = []
    for path in _walk(root, frozenset()):
        (paths if is_image(path) or not path.exists() else others).append(path)
    folders = [path.parts[len(root.parts) : -1] for path in paths]
    classes, level = _class_folders(folders)
    _warn_of_others(name, others, len(root.parts) + level)
    if not paths:
        raise UserError(
            f"{name} holds no images. Give a folder of JPEG, PNG, TIFF, HEIC or other common "
            "files, or the list, table or .npz file itself."
        )
    lists = [path for path in others if path.name.casefold() in METADATA_FILES]
    found = listed_labels(lists, paths, classes, reading)
    if found:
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


def _warn_of_others(name: str, others: Sequence[Path], depth: int) -> None:
    """Counts every file that is left out, unless it is plainly text. Classes lie at `depth`."""
    unread = [path for path in others if path.name.casefold() not in METADATA_FILES]
    lists = [x for x in unread if _may_hold_labels(x) and len(x.parent.parts) <= depth]
    if lists:
        logger.warning(
            f"{lists[0]} is not read. If it holds the examples or their labels, give it in place "
            "of the folder, as a list or table."
        )
    rest = [x for x in unread if not _is_text(x)]
    if rest:
        counts = collections.Counter(
            path.suffix.upper() or "without a suffix" for path in rest
        ).most_common(10)
        logger.warning(
            f"{name}: {len(rest):,} files are left out, as their formats are not read: "
            f"{', '.join(f'{count:,} {suffix}' for suffix, count in counts)}, such as {rest[0]}. "
            "Convert any pictures among them to JPEG, PNG or TIFF."
        )


def _may_hold_labels(path: Path) -> bool:
    return path.suffix.lower() in _LIST_SUFFIXES or bool(_NAMES_LABELS.fullmatch(path.name))


def _is_text(path: Path) -> bool:
    if path.suffix:
        return path.suffix.lower() in _TEXT_SUFFIXES | _LIST_SUFFIXES
    try:
        if path.is_file():  # Opening a named pipe would wait for ever.
            with path.open("rb") as file:
                return b"\0" not in file.read(512)  # DICOM files often have no suffix.
    except OSError:
        return False
    return True


def _warn_of_groups(
    name: str, folders: Sequence[tuple[str, ...]], classes: Sequence[str], level: int
) -> None:
    """Splits and domains repeat their subfolders. So may classes, as in `cat/day`."""
    below = collections.defaultdict(set)
    for parts, label in set(zip(folders, classes, strict=True)):
        below[label].add(parts[level + 1 :])
    below.pop("", None)
    masks = [label for label in below if _MASKS.fullmatch(label)]
    if masks and {label.casefold() for label in below} & _NOT_CLASSES:
        logger.warning(
            f"{name} has {masks[0]!r} as a class, beside its images. If those are annotations, "
            "give the images' own folder, or a list of their labels."
        )
    inner = {x: set(_class_folders([*parts])[0]) - {""} for x, parts in sorted(below.items())}
    # The classes count too, as an archive may hold a second copy of itself.
    counts = collections.Counter(
        key for group in (inner, *inner.values()) for key in set(map(column_key, group))
    )
    nested = {x: group for x, group in inner.items() if len(group) > 1}
    shared = {x for group in nested.values() for x in group if counts[column_key(x)] > 1}
    repeats = len(shared) > 1 and 2 * len(shared) >= min(map(len, nested.values()))
    # A test set often has no class folders.
    is_lopsided = len(nested) == 1 < len(inner) <= 3 and all(() not in below[x] for x in nested)
    splits = [_SPLIT_WORD.search(label.casefold()) for label in inner]
    are_splits = all(splits) and len({match[1] for match in splits if match}) > 1
    if nested and (repeats or is_lopsided or are_splits):
        fullest = max(nested, key=lambda label: len(nested[label]))
        example = Path(name, *folders[classes.index(fullest)][: level + 1])
        logger.warning(
            f"The classes of {name} are {listed([*inner], 6)}, which hold folders such as "
            f"{listed(sorted(nested[fullest]), 3)}. If the first are splits or domains, and those "
            f"are the classes, give one of them in its place, such as {example}."
        )
    elif are_splits:
        logger.warning(
            f"The classes of {name} are {listed([*inner], 6)}. If those are splits, give one of "
            "them in its place, or the list that holds its labels."
        )


def _class_folders(folders: Sequence[tuple[str, ...]]) -> tuple[list[str], int]:
    """Returns each image's class, its folder at the first level where they differ, and which."""
    distinct = set(folders) - {()}
    level = 0
    while len({parts[: level + 1] for parts in distinct}) == 1:
        deeper = {parts for parts in distinct if len(parts) > level + 1}
        if not deeper:
            break
        if deeper != distinct and next(iter(deeper))[level].casefold() not in _NOT_CLASSES:
            break
        distinct = deeper
        level = level + 1
    classes = [parts[level] if len(parts) > level else "" for parts in folders]
    names = {name.casefold() for name in classes} - {""}
    return [""] * len(classes) if len(names) == 1 and names <= _NOT_CLASSES else classes, level
