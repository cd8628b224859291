"""Finding the file that a list's cell stands for."""

import collections
import contextlib
import functools
import json
import os
import re
import unicodedata
from collections.abc import Iterable
from pathlib import Path

from fisher_da_tf.data.domain import class_number, tidy_name
from fisher_da_tf.data.images.image_files import has_image_suffix
from fisher_da_tf.errors import UserError
from fisher_da_tf.files import from_inert

_DEPTH = 3  # Of the folders below a list in which its ids are looked for.
_SPLIT_ENDING = re.compile(r"(?<=val)id(ation)?$|(ing|set)$")
_ESCAPED_BYTE = re.compile(r"\\u(dc[89a-f][0-9a-f])")


class Paths:
    """Takes a cell for a path that starts at `folder`."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def resolve(self, cell: str) -> Path:
        """Returns the file, or where it should have been."""
        name = cell.replace("\\", "/")
        if name.isascii() and "'" not in name and "/udc" not in name:
            return self.folder / name
        # Our own tables escape formulas and stray bytes, and macOS stores accents differently.
        ours = _ESCAPED_BYTE.sub(lambda match: chr(int(match[1], 16)), from_inert(cell))
        forms = name, *(unicodedata.normalize(form, name) for form in ("NFC", "NFD")), ours
        return next(filter(is_file, (self.folder / form for form in forms)), self.folder / name)

    def likeness(self, cell: str) -> int:
        """From 0 to 3: how much a cell looks like an image. From 2 on, it is found."""
        # Without a suffix, only a path through a folder counts: a label may be some file's name.
        if not has_image_suffix(cell) and "/" not in cell and "\\" not in cell:
            return 0
        return has_image_suffix(cell) + 2 * is_file(self.resolve(cell))


class Ids(Paths):
    """Takes a cell for the end of a path below `folder`, with or without the file's suffix.

    Args:
        folder: The list's.
        list_name: Picks `train/1.jpg` over `test/1.jpg` for `trainLabels.csv`.
    """

    def __init__(self, folder: Path, list_name: str) -> None:
        super().__init__(folder)
        self._list_name = list_name
        self._by_ending: dict[tuple[str, int], dict[str, list[str]]] = {}

    def resolve(self, cell: str) -> Path:
        found = self._candidates(cell)
        if "/" not in cell and "\\" not in cell:
            found = [path for path in found if _folder_of(path) not in self._other_splits]
        if len(found) > 1:
            fit = {path: self._fit(_folder_of(path)) for path in found}
            best = max(fit.values())
            found = [path for path in found if fit[path] == best]
        if len(found) > 1:
            raise UserError(
                f"{self._list_name}: {cell!r} could be {found[0]} or {found[1]}. Write its whole "
                "path, or move the list into the folder of its images."
            )
        return Path(found[0]) if found else super().resolve(cell)

    def likeness(self, cell: str) -> int:
        return has_image_suffix(cell) + 2 * bool(self._candidates(cell))

    def _candidates(self, cell: str) -> list[str]:
        *folders, name = tidy_name(cell).replace("\\", "/").split("/")
        # A spreadsheet drops the zeros of 007.
        key = name if name in self._index else f"/{class_number(name)}"
        found = self._index.get(key, [])
        ending = [x for x in folders if x != "."]
        if not (found and ending):
            return found
        # Every class folder may have its own 1.jpg.
        if (key, len(ending)) not in self._by_ending:
            groups = self._by_ending[key, len(ending)] = {}
            for path in found:
                groups.setdefault("/".join(path.split("/")[-len(ending) - 1 : -1]), []).append(path)
        return self._by_ending[key, len(ending)].get("/".join(ending), [])

    def _fit(self, folder: str) -> int:
        return len(
            _words(Path(self._list_name).stem) & _words(Path(folder).relative_to(self.folder))
        )

    @functools.cached_property
    def _other_splits(self) -> set[str]:
        """Folders that reuse the names in the list's own, and so never fill its gaps."""
        clashes = {frozenset(map(_folder_of, x)) for x in self._index.values() if len(x) > 1}
        fit = {folder: self._fit(folder) for folder in set().union(*clashes)}
        return {x for clash in clashes if any(map(fit.get, clash)) for x in clash if not fit[x]}

    @functools.cached_property
    def _index(self) -> dict[str, list[str]]:
        index = collections.defaultdict(list)
        for place, folders, names in os.walk(self.folder, followlinks=True):
            folder = Path(place).as_posix()
            is_deepest = len(Path(folder).relative_to(self.folder).parts) >= _DEPTH
            folders[:] = (
                [] if is_deepest else sorted(x for x in folders if x[0] != "." and x != "__MACOSX")
            )
            for name in sorted(filter(has_image_suffix, names)):
                tidy = tidy_name(name)
                stem = tidy.rpartition(".")[0]
                number = [f"/{class_number(stem)}"] if stem.isdecimal() else []
                for key in (tidy, stem, *number) if stem else ():
                    index[key].append(f"{folder}/{name}")
        return index


def other_starts(folder: Path) -> Iterable[Path]:
    """Yields where else a list's paths may start, as those of a run's predictions do."""
    with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
        yield Path(json.loads((folder / "run.json").read_bytes())["working_folder"])
    yield from (Path(), *folder.absolute().parents)


def is_file(path: Path) -> bool:
    """Does what `Path.is_file` does, which raises on a name that is too long."""
    return os.path.isfile(path)  # noqa: PTH113


def _folder_of(path: str) -> str:
    return path.rpartition("/")[0]


def _words(name: str | Path) -> set[str]:
    words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+|\d+", str(name))
    return {_SPLIT_ENDING.sub("", word.casefold()) for word in words}
