"""Reading a folder of images, with or without a folder per class."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from fisher_da_tf.data.domain import Domain, Labels
from fisher_da_tf.data.images.image_files import ImageEntry, image_domain, is_image, keep_readable
from fisher_da_tf.errors import UserError

_CLUTTER = {"__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information", "lost+found"}
_NOT_CLASSES = {"images", "image", "imgs", "img", "jpegimages", "photos", "data", "train", "test"}


def read_folder(name: str, root: Path, skip_unreadable: bool) -> tuple[Domain, Labels | None]:
    """Reads every image under `root`, in the order of their paths."""
    paths = list(_walk(root, frozenset()))
    if not paths:
        raise UserError(
            f"{name} holds no images. Give a folder of JPEG, PNG, BMP, GIF or WebP files, "
            "or the list, CSV or .npz file itself."
        )
    classes = _class_folders([path.parts[len(root.parts) : -1] for path in paths])
    entries = [
        ImageEntry(path, label, str(path)) for path, label in zip(paths, classes, strict=True)
    ]
    entries = keep_readable(name, entries, skip_unreadable)
    _, cells, places = zip(*entries, strict=True)
    return image_domain(name, entries), Labels.parse(name, cells, places, named=True)


def _walk(folder: Path, ancestors: frozenset[Path]) -> Iterator[Path]:
    """Yields images and broken links, and follows any link that does not lead back up."""
    real = folder.resolve()
    if any(ancestor.is_relative_to(real) for ancestor in ancestors):
        return
    for path in sorted(folder.iterdir(), key=lambda path: path.name):
        if path.name.startswith(".") or path.name in _CLUTTER:
            continue
        if path.is_dir():
            yield from _walk(path, ancestors | {real})
        elif is_image(path) or not path.exists():
            yield path


def _class_folders(folders: Sequence[tuple[str, ...]]) -> list[str]:
    """Returns each image's class: its folder at the first level where the folders differ."""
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
    return [""] * len(classes) if len(names) == 1 and names <= _NOT_CLASSES else classes
