"""Finding an example by the path or row number that a file gives for it."""

import collections
import difflib
import functools
import heapq
import os
import posixpath
import re
from collections.abc import Iterable
from pathlib import Path

from fisher_da_tf.data.domain import Domain, class_number, tidy_name
from fisher_da_tf.errors import UserError

_SHORTLIST = 100
_THOUSANDS = re.compile(r"[1-9][0-9]{0,2}([,.'\s][0-9]{3})+")


class Finder:
    """Looks up a domain's examples, in paths that may have been written in another folder.

    Args:
        domain: The examples. One that is listed twice is found at its first row.
        folder: Where a relative path may start, besides the working folder.
    """

    def __init__(self, domain: Domain, folder: Path) -> None:
        self._domain = domain
        self._starts = Path.cwd(), folder.absolute()
        self._exact = {name: row for row, name in reversed(list(enumerate(domain.ids)))}
        self._by_ending: dict[int, dict[str, list[int]]] = {}

    def rows(self, name: str) -> list[int]:
        """Returns the rows that fit `name` exactly, or as a whole path, or as a path's ending."""
        if name in self._exact:
            return [self._exact[name]]
        if self._domain.paths is None:
            numbers = {class_number(name)}
            if _THOUSANDS.fullmatch(name):  # 1,000 is one or a thousand, depending on the country.
                numbers = {class_number(name.replace(",", ".")), re.sub("[^0-9]", "", name)}
            return sorted(self._exact[number] for number in numbers if number in self._exact)
        whole = [start / name.replace("\\", "/") for start in self._starts]
        return (
            _look_up(self._by_path, map(_key, whole))
            or self._through_links(whole)
            or self._ending_in(name)
        )

    def mistake(self, place: str, name: str) -> UserError:
        """Explains why `name`, which is written at `place`, is not exactly one example."""
        domain = self._domain
        rows = self.rows(name)
        if rows:
            first, second = (domain.ids[row] for row in rows[:2])
            return UserError(
                f"{place}: {name!r} could be {first!r} or {second!r}. Write it as predictions.csv "
                "does."
            )
        if domain.paths is None:
            return UserError(
                f"{place}: {name!r} is not a row of the target, {domain.name}. Its rows are "
                f"numbered from 0 to {domain.ids[-1]}, as in predictions.csv."
            )
        return UserError(
            f"{place}: {name!r} is not in the target, {domain.name}. The nearest match is "
            f"{self._nearest(name)!r}. Correct the path, or remove the line."
        )

    @functools.cached_property
    def _files(self) -> dict[int, str]:
        paths = self._domain.paths or ()
        start = str(self._starts[0])
        # Strings are several times as fast as `Path` here.
        return {row: os.path.join(start, paths[row]) for row in sorted(self._exact.values())}  # noqa: PTH118

    @functools.cached_property
    def _by_path(self) -> dict[str, list[int]]:
        return _index((_key(file), row) for row, file in self._files.items())

    @functools.cached_property
    def _by_real_path(self) -> dict[str, list[int]]:
        real = functools.cache(os.path.realpath)
        parts = ((*os.path.split(file), row) for row, file in self._files.items())
        return _index((_key(f"{real(folder)}/{name}"), row) for folder, name, row in parts)

    def _through_links(self, whole: Iterable[Path]) -> list[int]:
        """Follows links to folders. A link to a file is an example apart from that file."""
        found = filter(os.path.isfile, whole)
        keys = [_key(path.parent.resolve() / path.name) for path in found]
        return _look_up(self._by_real_path, keys) if keys else []

    def _ending_in(self, name: str) -> list[int]:
        parts = [part for part in _key(name).split("/") if part not in ("", ".", "..")]
        depth = len(parts)
        if depth not in self._by_ending:
            self._by_ending[depth] = _index(
                ("/".join(key.split("/")[-depth:]), row)
                for key, rows in self._by_path.items()
                for row in rows
            )
        return _look_up(self._by_ending[depth], ["/".join(parts)])

    def _nearest(self, name: str) -> str:
        """Ranks by shared runs of letters first, as difflib is too slow for a large domain."""
        wanted = _key(name).casefold()[-200:]
        runs = {wanted[at : at + 4] for at in range(len(wanted) - 3)}
        ids = {key.casefold(): self._domain.ids[rows[0]] for key, rows in self._by_path.items()}
        likely = heapq.nlargest(_SHORTLIST, ids, lambda key: sum(map(key.__contains__, runs)))

        def likeness(key: str) -> float:
            ending = "/".join(key.split("/")[-wanted.count("/") - 1 :])
            return difflib.SequenceMatcher(None, wanted, ending).ratio()

        return ids[max(likely, key=likeness)]


def as_written(name: str) -> str:
    """Returns a name as our files hold it, with escapes for any bytes that are not UTF-8."""
    return name.encode(errors="backslashreplace").decode()


def _key(path: str | Path) -> str:
    text = tidy_name(as_written(str(path))).replace("\\", "/")
    return posixpath.normpath(text.replace("/ ", "/"))  # Cells lose their leading spaces.


def _index(pairs: Iterable[tuple[str, int]]) -> dict[str, list[int]]:
    index = collections.defaultdict(list)
    for key, row in pairs:
        index[key].append(row)
    return index


def _look_up(index: dict[str, list[int]], keys: Iterable[str]) -> list[int]:
    return sorted({row for key in keys for row in index.get(key, ())})
