"""Arrays that are costly to make again and too many to hold, kept in a temporary file."""

import os
import tempfile
import threading
import weakref
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from partwise.arrays import Array


class Shelf:
    def __init__(self) -> None:
        self.file = tempfile.TemporaryFile()  # noqa: SIM115
        self._lock = threading.Lock()
        weakref.finalize(self, self.file.close)

    def put(self, array: Array) -> "Shelved":
        content = array.tobytes()
        with self._lock:
            start = self.file.tell()
            self.file.write(content)
            self.file.flush()
        return Shelved(self, start, len(content), array.shape, array.dtype)


@dataclass(frozen=True)
class Shelved:
    """Calling it gives the array. It pickles as its content."""

    shelf: Shelf
    start: int
    length: int
    shape: tuple[int, ...]
    dtype: np.dtype[Any]

    def __call__(self) -> Array:
        content = os.pread(self.shelf.file.fileno(), self.length, self.start)
        return np.frombuffer(content, self.dtype).reshape(self.shape)

    def __reduce__(self) -> tuple[Any, ...]:
        return partial, (np.asarray, self())
