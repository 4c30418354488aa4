"""The 177 objects of Object Bank (Li, Su, Xing and Fei-Fei), from a user's own copy."""

import re
import zipfile
import zlib
from pathlib import Path

import numpy as np

from partwise._util.arrays import Floats
from partwise.errors import PartwiseError

_FILTER = re.compile(r"\bw\[(\d+), *(\d+), *31\] *= *\[([^\]]*)\]")
_LARGEST_FILE = 1 << 24


def is_object_bank(path: Path) -> bool:
    return path.is_dir() or zipfile.is_zipfile(path)


def read_object_bank(path: Path) -> dict[str, list[Floats]]:
    """Each object's two filters, by name. `path` is a folder or a zip file."""
    try:
        texts = _read_texts(path)
        if "objectlist.txt" not in texts:
            raise ValueError("objectlist.txt is missing")
        objects: dict[str, list[Floats]] = {}
        for number, name in re.findall(
            r"^\s*(\d+)-(.*?)\s*$", texts["objectlist.txt"], re.MULTILINE
        ):
            filters = [
                np.array(values.split(","), np.float32).reshape(
                    int(rows), int(columns), 31, order="F"
                )
                for rows, columns, values in _FILTER.findall(texts.get(f"{number}_hard.text", ""))
            ]
            if len(filters) != 2:
                raise ValueError(f"{number}_hard.text is missing, or does not hold two filters")
            objects[f"{name} {number}" if name in objects else name] = filters
        if not objects:
            raise ValueError("objectlist.txt names no object")
        return objects
    except (ValueError, OSError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
        raise PartwiseError(f"{path}: is no copy of Object Bank ({error})") from None


def _read_texts(path: Path) -> dict[str, str]:
    def wanted(name: str, size: int) -> bool:
        return name.lower().endswith(("objectlist.txt", "_hard.text")) and size < _LARGEST_FILE

    if path.is_dir():
        files = {
            f.name: f.read_bytes() for f in path.rglob("*") if wanted(f.name, f.lstat().st_size)
        }
    else:
        with zipfile.ZipFile(path) as archive:
            entries = [e for e in archive.infolist() if wanted(e.filename, e.file_size)]
            files = {Path(entry.filename).name: archive.read(entry) for entry in entries}
    return {name.lower(): content.decode("utf-8-sig", "replace") for name, content in files.items()}
