"""Arrays that are costly to make again and too many to hold, kept in a temporary file."""

import os
import tempfile
import threading
import weakref
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from partwise._util.arrays import Array


class DiskCache:
    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._lock = threading.Lock()
        weakref.finalize(self, self._file.close)

    def put(self, array: Array) -> CachedArray:
        content = array.tobytes()
        with self._lock:
            start = self._file.seek(0, os.SEEK_END)
            self._file.write(content)
            self._file.flush()
        return CachedArray(self, start, len(content), array.shape, array.dtype)

    def read(self, start: int, length: int) -> bytes:
        with self._lock:
            self._file.seek(start)
            return self._file.read(length)


@dataclass(frozen=True)
class CachedArray:
    """Calling it gives the array. It pickles as its content."""

    cache: DiskCache
    start: int
    length: int
    shape: tuple[int, ...]
    dtype: np.dtype[Any]

    def __call__(self) -> Array:
        content = self.cache.read(self.start, self.length)
        return np.frombuffer(content, self.dtype).reshape(self.shape)

    def __reduce__(self) -> tuple[Any, ...]:
        return partial, (np.asarray, self())
