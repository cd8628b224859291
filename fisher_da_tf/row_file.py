"""A matrix that is too large to keep in memory."""

import tempfile
import threading
import weakref

import numpy as np


class RowFile:
    """Float32 rows in a temporary file. A memory map would come to hold every page that it read."""

    def __init__(self, width: int) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115 (It is closed with its owner.)
        weakref.finalize(self, self._file.close)
        self._lock = threading.Lock()
        self._sum = np.zeros(width, "float32")
        self._count = 0

    def extend(self, rows: np.ndarray) -> None:
        """Adds rows [M, width] at the end."""
        self._file.seek(self._count * self._sum.nbytes)
        for row in rows.astype("float32", copy=False):
            self._file.write(row.tobytes())
            self._sum += row  # In NumPy's own order, so that the mean is an array's to the bit.
        self._count += len(rows)

    def mean(self) -> np.ndarray:
        """Returns the mean row."""
        return self._sum / np.float32(self._count)

    def __getitem__(self, rows: np.ndarray) -> np.ndarray:
        found = np.empty((rows.size, len(self._sum)), "float32")
        with self._lock:
            for row, place in zip(rows.flat, found, strict=True):
                self._file.seek(int(row) * place.nbytes)
                self._file.readinto(place.data)
        return found.reshape(*rows.shape, -1)
