"""Noticing annotations that no reader takes, so that they are never passed over in silence."""

import re
from collections.abc import Collection
from pathlib import Path

from partwise.data.folders import is_image
from partwise.data.formats.entry import Folder
from partwise.data.formats.parsing import start_of
from partwise.data.locate import stem_of

_ALWAYS = {
    ".tfrecord",
    ".tfrecords",
    ".record",
    ".roi",
    ".kml",
    ".qpdata",
    ".odgt",
}
_OPAQUE = {".mat", ".npy", ".npz", ".h5", ".hdf5", ".pkl", ".parquet", ".xls", ".xlsx", ".zip"}
_STRUCTURED = {".json", ".jsonl", ".ndjson", ".manifest", ".xml", ".csv", ".tsv", ".yaml", ".yml"}
_PLAIN = {".txt", ".idl", ".pts", ".dat", ".ann", ".lst", ".gt"}
_TELLING_PATH = re.compile(
    r"(?<![a-z])(?:ann(?:o|os|s|ot\w*)?|gt|b?box(?:es)?|ground.?truth|roi(?:s|set)?)(?![a-z])"
)
_TELLING_KEY = re.compile(
    rb"(?i)(?<![a-z])(?:b?box(?:es|2d)?|bndbox|bounding.?(?:box|poly)\w*|[xy]_?(?:min|max|1)|[xy]tl|rect|"
    rb"rectangle\w*|polygons?|points|vertices|vertex|segmentation|exterior|geometry|regions?|x)[\"'>\s]*[:>=,;<]"
)
_NUMBER, _GAP = rb"-?\d+(?:\.\d+)?", rb"[ \t,;]{1,4}"
_FOUR_NUMBERS = re.compile(rb"(?<![\w.:/-])" + (_NUMBER + _GAP) * 3 + _NUMBER)
_TWO_NUMBERS = re.compile(rb"(?m)^\W*" + _NUMBER + _GAP + _NUMBER)
_PROSE = re.compile(r"readme|licen[cs]e|copying|credits|citation|notice|changelog|requirements")
_START = 1 << 14


def unread_annotations(folder: Folder, read: Collection[Path]) -> list[Path]:
    """The other files that seem to say where things are in the images."""
    stems = {stem_of(file.name) for file in folder.files if is_image(file)}

    def holds_places(file: Path) -> bool:
        suffix, stem = file.suffix.lower(), stem_of(file.stem)
        known = suffix in _ALWAYS | _OPAQUE | _STRUCTURED | _PLAIN
        if not known or _PROSE.match(stem) or file.name.lower().endswith(".aux.xml"):
            return False
        of_an_image = stem in stems or stem.rpartition("_")[0] in stems
        telling = _TELLING_PATH.search(str(file.relative_to(folder.root)).lower())
        if suffix in _ALWAYS | _OPAQUE:
            return suffix in _ALWAYS or of_an_image or bool(telling)
        start = start_of(file, _START)
        numbers = _TWO_NUMBERS if of_an_image or telling else _FOUR_NUMBERS
        keyed = suffix in _STRUCTURED and _TELLING_KEY.search(start)
        return bool(keyed or numbers.search(start) or _FOUR_NUMBERS.search(start))

    return [file for file in folder.files if file not in read and holds_places(file)]
