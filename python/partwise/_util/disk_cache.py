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
        self.file = tempfile.TemporaryFile()  # noqa: SIM115
        self._lock = threading.Lock()
        weakref.finalize(self, self.file.close)

    def put(self, array: Array) -> CachedArray:
        content = array.tobytes()
        with self._lock:
            start = self.file.tell()
            self.file.write(content)
            self.file.flush()
        return CachedArray(self, start, len(content), array.shape, array.dtype)


@dataclass(frozen=True)
class CachedArray:
    """Calling it gives the array. It pickles as its content."""

    cache: DiskCache
    start: int
    length: int
    shape: tuple[int, ...]
    dtype: np.dtype[Any]

    def __call__(self) -> Array:
        content = os.pread(self.cache.file.fileno(), self.length, self.start)
        return np.frombuffer(content, self.dtype).reshape(self.shape)

    def __reduce__(self) -> tuple[Any, ...]:
        return partial, (np.asarray, self())
