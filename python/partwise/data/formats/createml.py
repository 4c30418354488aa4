"""The JSON of Apple's Create ML, as Roboflow, labelImg and RectLabel write it too."""

from collections.abc import Iterator
from pathlib import Path

from partwise.data.formats.entry import Entry, Folder, Format, each_file, number, reading
from partwise.data.formats.parsing import read_json
from partwise.data.formats.shapes import around


def _find(folder: Folder) -> list[Path]:
    boxes = rb'"coordinates"\s*:\s*\{\s*"(?:x|y|width|height)"'
    nothing = rb'^\W*\[\s*\{\s*"image\w*"\s*:\s*"[^"]*"\s*,[^{\[]*"annotations?"\s*:\s*\[\s*\]'
    return folder.matching(boxes + b"|" + nothing, ".json")


def _read(path: Path, _: Folder) -> Iterator[Entry]:
    document = read_json(path)
    for index, given in enumerate(document if isinstance(document, list) else [document], 1):
        with reading(path, f"image {index}"):
            image = {key.lower(): value for key, value in given.items()}
            entry = Entry(path, [str(image.get("imagefilename") or image["image"])])
            for one in image["annotation" if "annotation" in image else "annotations"] or []:
                x, y, width, height = (
                    number(one["coordinates"][name], name) for name in ("x", "y", "width", "height")
                )
                entry.add(around(x, y, width / 2, height / 2), one.get("label"))
        yield entry


FORMAT = Format("createml", _find, each_file(_read), file_for_each_image=False)
