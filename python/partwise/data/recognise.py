"""Telling which format a file or a folder holds."""

from pathlib import Path
from typing import NamedTuple

from partwise.data.folders import visible_files
from partwise.data.formats import FORMATS
from partwise.data.formats.coco import OWN_LABELS
from partwise.data.formats.entry import Folder, Format
from partwise.data.formats.parsing import start_of
from partwise.data.formats.ultralytics import read_settings
from partwise.data.formats.yolo import YAML_SUFFIXES
from partwise.data.unread import unread_annotations
from partwise.errors import PartwiseError, listing, require_choice

CLASS_FOLDERS = "class-folders"
_BY_SUFFIX = {".json": "coco", ".csv": "csv", ".tsv": "csv"}
_WAY_OUT = f"export them as one of {listing(FORMATS, len(FORMATS))}"


class Recognised(NamedTuple):
    folder: Folder
    format: Format | None
    """None for class folders."""
    files: list[Path]


def recognise(source: Path, name: str | None) -> Recognised:
    if name is not None:
        name = name.lower().replace(" ", "-") if isinstance(name, str) else name
        require_choice("format", name, [*FORMATS, CLASS_FOLDERS])
    folder = _folder_of(source)
    name = "yolo" if folder.settings else name
    if name == CLASS_FOLDERS and source.is_dir():
        return Recognised(folder, None, [])
    found = _found_in(folder, name)
    if (own := source / OWN_LABELS) in found.get("coco", ()):
        if len(found) > 1 or len(found["coco"]) > 1:
            folder.doubt(own, "is read in place of the other labels, which it began with")
        return Recognised(folder, FORMATS["coco"], [own])
    if not found and not source.is_dir() and not folder.settings:
        # Its reader can say what is wrong with it.
        if reader := FORMATS.get(name or _BY_SUFFIX.get(source.suffix.lower(), "")):
            return Recognised(folder, reader, [source])
        raise PartwiseError(f"{source}: holds no annotations in a format that is read; {_WAY_OUT}")
    if not found and name:
        raise PartwiseError(f"{source}: holds no annotations in {name}")
    taken = {file for files in found.values() for file in files}
    unread = [] if name or not source.is_dir() else unread_annotations(folder, taken)
    if not found and unread:
        raise PartwiseError(
            f"{source}: the annotations in {listing((f.relative_to(source) for f in unread), 3)} "
            f"are in a format that is not read; {_WAY_OUT}, or give --format {CLASS_FOLDERS} to "
            "take each folder for a class"
        )
    if not found:
        return Recognised(folder, None, [])
    for file in unread:
        folder.doubt(file, "seems to hold annotations in a format that is not read")
    best = max(found, key=lambda one: (one in ("coco", "voc"), len(found[one])))
    if len(found) > 1:
        what = f"holds {listing(found)}, of which {best} is read; --format chooses another"
        folder.doubt(source, what)
    return Recognised(folder, FORMATS[best], found[best])


def _folder_of(source: Path) -> Folder:
    if source.is_dir():
        return Folder(source, visible_files(source))
    if source.suffix.lower() not in (*YAML_SUFFIXES, ".data", ".names"):
        return Folder(source.parent, [source])
    described = read_settings(source) if source.suffix.lower() in YAML_SUFFIXES else None
    root = described.root if described and described.file else source.parent
    return Folder(root, visible_files(root), settings=source)


def _found_in(folder: Folder, name: str | None) -> dict[str, list[Path]]:
    """The files of each format."""
    if name is not None:
        return {name: files} if name in FORMATS and (files := FORMATS[name].find(folder)) else {}
    found, taken = dict[str, list[Path]](), set[Path]()
    for one in FORMATS.values():
        if one.name == "masks" and found:  # Many data sets have masks beside their boxes.
            break
        files = [file for file in one.find(folder) if file not in taken]
        # Empty files are no sign of a second format.
        if files and (not found or any(start_of(file).strip() for file in files)):
            found[one.name] = files
            taken.update(files)
    return found
