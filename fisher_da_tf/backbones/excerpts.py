"""Downloads some tensors of a safetensors file, and caches them as a safetensors file of their own.

Such a file is the length of its header in 8 bytes, the header, and the tensors' bytes. The header
is JSON, and gives each tensor's `dtype`, `shape` and `data_offsets`.
"""

import hashlib
import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from fisher_da_tf import files
from fisher_da_tf.backbones import ranges
from fisher_da_tf.progress import progress_bar, say

_LENGTH_BYTES = 8
_LONGEST_HEADER = 100_000_000  # The format's own limit.


class RemoteFile:
    """A safetensors file on the Hub. Only its header is fetched at first.

    Args:
        url: Its address at one commit.
        cache: The folder for its header and its excerpts.
        title: What the log calls it.

    Attributes:
        entries: The header's entry for each tensor.

    Raises:
        ranges.NoRangesError: Here and in each method, if the file can only be fetched whole.
    """

    def __init__(self, url: str, cache: Path, title: str) -> None:
        self._url = url
        self._cache = cache
        self._title = title
        header = self._header()
        self._data_start = _LENGTH_BYTES + len(header)
        self.entries: dict[str, Any] = json.loads(header)
        self.entries.pop("__metadata__", None)

    def _header(self) -> bytes:
        path = self._cache / "header.json"
        if path.is_file():
            return path.read_bytes()
        length = int.from_bytes(self._read(0, _LENGTH_BYTES), "little")
        if length > _LONGEST_HEADER:
            raise ValueError("Its weights are not in the safetensors format.")
        header = self._read(_LENGTH_BYTES, length)
        json.loads(header)  # A damaged header must not be cached.
        with files.atomic_path(path) as partial:
            partial.write_bytes(header)
        return header

    def _read(self, start: int, count: int) -> bytes:
        return b"".join(ranges.read(self._url, range(start, start + count)))

    def tensors(self, names: Sequence[str]) -> Path:
        """Returns a file with these tensors."""
        entries = self.entries
        packed = {}
        spans: list[range] = []
        size = 0
        for name in sorted(names, key=lambda name: entries[name]["data_offsets"]):
            start, stop = (self._data_start + offset for offset in entries[name]["data_offsets"])
            packed[name] = entries[name] | {"data_offsets": [size, size + stop - start]}
            size += stop - start
            if spans and spans[-1].stop == start:  # Neighbours come in one request.
                start = spans.pop().start
            spans.append(range(start, stop))

        header = json.dumps(packed).encode()
        header += b" " * (-len(header) % 8)  # It aligns the tensors.
        head = len(header).to_bytes(_LENGTH_BYTES, "little") + header
        key = hashlib.sha256(head + repr(spans).encode()).hexdigest()
        path = self._cache / f"{key[:32]}.safetensors"
        ranges.save(self._url, spans, path, head, self._announce)
        return path

    def _announce(self, chunks: Iterator[bytes], size: int) -> Iterator[bytes]:
        megabytes = round(size / 1e6)
        title = None
        if megabytes:
            say(f"Downloading {megabytes} MB of {self._title}, once, into {self._cache}.")
            title = "Downloading"
        with progress_bar(title, "B", total=size, unit_scale=True) as bar:
            for chunk in chunks:
                bar.update(len(chunk))
                yield chunk
