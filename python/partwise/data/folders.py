"""Listing the files of a folder."""

import os
import re
from pathlib import Path

from partwise._util.files import PARTIAL
from partwise.errors import PartwiseError, counted, warn

MAX_NESTING = 100
"""Of folders, and of the elements of a file."""
IMAGE_SUFFIXES = frozenset(
    {".avif", ".bmp", ".gif", ".heic", ".heif", ".jfif", ".jpeg", ".jpg"}
    | {".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp"}
)
VIDEO_SUFFIXES = frozenset(
    {".avi", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".mts", ".ogv", ".webm", ".wmv"}
)
_ANNOTATION_SUFFIXES = frozenset(
    {".csv", ".data", ".geojson", ".gpkg", ".json", ".shp", ".tsv", ".txt", ".xml", ".yaml", ".yml"}
)
IMAGE_FOLDERS = re.compile(r"(?i)(?:.*[_ -])?(?:(?:jpeg|png)?images?|imgs?|raw)")
"""The names that data sets give to the folder of their images."""


def visible_files(folder: Path) -> list[Path]:
    """Every file below `folder`, in order, without those of file managers and stopped runs."""
    found, seen = [], set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        real, here = os.path.realpath(parent), Path(parent)
        if real in seen:
            folders.clear()
            continue
        if len(here.parts) - len(folder.parts) > MAX_NESTING:
            raise PartwiseError(f"{folder}: nests folders over {MAX_NESTING} deep; flatten it")
        seen.add(real)
        folders[:] = sorted(filter(is_visible, folders))
        found += [here / name for name in sorted(filter(is_visible, names))]
    return found


def is_visible(name: str) -> bool:
    return name[0] != "." and name != "__MACOSX" and not name.endswith(PARTIAL)


def is_image(path: Path) -> bool:
    return path.suffix.lower() in IMAGE_SUFFIXES


def is_video(path: Path) -> bool:
    return path.suffix.lower() in VIDEO_SUFFIXES


def is_annotation_file(path: Path) -> bool:
    """By its suffix. A file with an unknown one may yet be an image."""
    return path.suffix.lower() in _ANNOTATION_SUFFIXES and path.is_file()


def image_files(folder: Path) -> list[Path]:
    return list(filter(is_image, visible_files(folder)))


def expand_inputs(inputs: list[Path]) -> dict[Path, Path]:
    """Each image or video, with its name below the folder that it was found in."""
    files = {}
    for path in inputs:
        if not path.exists():
            raise PartwiseError(f"{path}: no such file or folder; check the path")
        if not path.is_dir():
            files[path] = Path(path.name)
            continue
        found = visible_files(path)
        images, videos = list(filter(is_image, found)), list(filter(is_video, found))
        if not images and not videos:
            raise PartwiseError(f"{path}: holds no images ({', '.join(sorted(IMAGE_SUFFIXES))})")
        if images and videos:
            warn(
                f"passed over {counted(len(videos), 'video')} in {path}; name a video to search it"
            )
        files |= {file: file.relative_to(path) for file in images or videos}
    return files
