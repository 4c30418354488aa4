"""A file of records that outlive a kill, a power cut and a full disk."""

import json
import os
from pathlib import Path
from typing import Any

from partwise._util.files import explaining_errors
from partwise.data.formats.entry import reading


class Journal:
    def __init__(self, path: Path) -> None:
        self.path = path
        with explaining_errors(path):
            self._file = path.open("a+b", buffering=0)
        self._file.seek(0)
        content = self._file.read()
        self._length = content.rfind(b"\n") + 1  # A record without its end was never confirmed.
        with reading(path):
            self.earlier: list[Any] = list(map(json.loads, content[: self._length].splitlines()))

    @property
    def is_empty(self) -> bool:
        return not self._length

    def add(self, record: object) -> None:
        """It is on the disk when this returns."""
        line = json.dumps(record).encode() + b"\n"
        with explaining_errors(self.path):
            self._file.truncate(self._length)
            rest = memoryview(line)
            while rest:
                rest = rest[self._file.write(rest) :]
            os.fsync(self._file.fileno())
        self._length += len(line)

    def clear(self) -> None:
        with explaining_errors(self.path):
            self._file.truncate(0)
        self._length = 0

    def close(self) -> None:
        self._file.close()
        if self.is_empty:
            self.path.unlink(missing_ok=True)
