"""A folder of arrays, one per example, named after the example's content."""

import dataclasses
import hashlib
import math
import zlib
from pathlib import Path

import numpy as np

from fisher_da_tf import files
from fisher_da_tf.data.domain import Domain, SyntheticSource

_CHECKSUM_BYTES = 4


def content_keys(domain: Domain) -> np.ndarray:
    """Returns a hash [N] of each example's bytes. Equal examples have equal keys.

    Stored runs hold hashes of these keys, so their values must never change.
    """
    if isinstance(domain, SyntheticSource):
        return np.array([content_key(name.encode()) for name in domain.ids], "S32")
    if domain.paths is not None:
        return np.array([content_key(path.read_bytes()) for path in domain.paths], "S32")
    assert domain.array is not None
    shape = repr(domain.array.shape[1:]).encode()
    return np.array([content_key(shape + row.tobytes()) for row in domain.array], "S32")


def content_key(content: bytes) -> bytes:
    """Returns a hash of `content`, as 32 hexadecimal digits."""
    return hashlib.sha256(content).hexdigest()[:32].encode()


def digest_of(keys: np.ndarray) -> str:
    """Returns one hash of a sequence of examples, given their `content_keys`."""
    return content_key(keys.tobytes()).decode()


@dataclasses.dataclass(frozen=True)
class ArrayCache:
    """Holds the outputs of one function, such as a backbone, by the key of their input.

    Entries are written atomically and carry a checksum, so any number of runs can share a cache,
    and a damaged entry counts as missing.

    Attributes:
        folder: Where the entries are. Each function needs a folder of its own.
        shape: The shape of one entry.
        dtype: The type that entries are stored in.
    """

    folder: Path
    shape: tuple[int, ...]
    dtype: str

    def __contains__(self, key: bytes) -> bool:
        """Whether there is an entry, even a damaged one."""
        return self._path(key).exists()

    def get(self, key: bytes) -> np.ndarray | None:
        """Returns the entry, or `None` if it is missing or damaged."""
        try:
            stored = self._path(key).read_bytes()
        except FileNotFoundError:
            return None
        checksum = stored[:_CHECKSUM_BYTES]
        content = stored[_CHECKSUM_BYTES:]
        size = math.prod(self.shape) * np.dtype(self.dtype).itemsize
        if len(content) != size or checksum != _checksum(key, content):
            return None
        return np.frombuffer(content, self.dtype).reshape(self.shape)

    def put(self, key: bytes, array: np.ndarray) -> None:
        """Stores an entry."""
        content = array.astype(self.dtype).tobytes()
        with files.atomic_path(self._path(key), durable=False) as partial:
            partial.write_bytes(_checksum(key, content) + content)

    def _path(self, key: bytes) -> Path:
        return self.folder / key[:2].decode() / key[2:].decode()


def _checksum(key: bytes, content: bytes) -> bytes:
    return zlib.crc32(content, zlib.crc32(key)).to_bytes(_CHECKSUM_BYTES)
