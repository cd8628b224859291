"""A matrix that is too large to keep in memory."""

import os
import tempfile
import threading
import weakref

import numpy as np

from fisher_da_tf import files


class RowFile:
    """Float32 rows in a temporary file. A memory map would come to hold every page that it read."""

    def __init__(self, width: int) -> None:
        self._width = width
        self._file = tempfile.TemporaryFile()  # noqa: SIM115 (It is closed with its owner.)
        weakref.finalize(self, self._file.close)
        self._lock = threading.Lock()

    def append(self, rows: np.ndarray) -> None:
        """Adds rows [M, width] at the end."""
        with self._lock, files.naming_errors(tempfile.gettempdir()):
            self._file.seek(0, os.SEEK_END)
            self._file.write(np.ascontiguousarray(rows, "float32").data)
            self._file.flush()

    def __getitem__(self, rows: np.ndarray) -> np.ndarray:
        found = np.empty((rows.size, self._width), "float32")
        with self._lock:
            for row, place in zip(rows.flat, found, strict=True):
                self._file.seek(int(row) * place.nbytes)
                self._file.readinto(place.data)
        return found.reshape(*rows.shape, -1)
