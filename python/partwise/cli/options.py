"""The options that several commands share."""

import inspect
import re
from collections.abc import Callable
from dataclasses import dataclass, is_dataclass
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from partwise.errors import PartwiseError

Data = Annotated[Path, Argument(metavar="DATA", help="A folder, or an annotation file.")]
Model = Annotated[
    str,
    Argument(
        metavar="MODEL",
        help="A .partwise file, 'person', a voc-release5 .mat or an OpenCV .xml; or several, "
        "with commas.",
    ),
]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
Export = Annotated[
    str | None, Option(metavar="FORMAT", help="Write coco, voc, yolo, csv or geojson to OUT.")
]
Out = Annotated[Path | None, Option("--output", "-o", metavar="OUT", help="For --export.")]
Threads = Annotated[int | None, Option(metavar="N", help="Threads to use.  [default: all]")]
Scheduler = Annotated[
    str | None, Option(metavar="ADDRESS", help="Spread the work over a Dask cluster.")
]
BackboneCopy = Annotated[
    str | None,
    Option(metavar="PATH", help="A copy of the backbone that the model was trained with."),
]


@dataclass(frozen=True)
class PlaneOptions:
    channel: Annotated[
        int | None, Option(metavar="N", help="Take this channel of each image, counted from 0.")
    ] = None
    page: Annotated[
        int | None, Option(metavar="N", help="Take this page of each stack, counted from 0.")
    ] = None


@dataclass(frozen=True)
class DataOptions(PlaneOptions):
    images: Annotated[Path | None, Option(metavar="DIR", help="Where the images are.")] = None
    split: Annotated[str | None, Option(metavar="NAME", help="The part of DATA to use.")] = None
    format: Annotated[
        str | None, Option(metavar="NAME", help="Which to read, where DATA holds several.")
    ] = None
    rename: Annotated[
        list[str] | None,
        Option(metavar="OLD=NEW,...", help="Rename classes. Those that get one name are merged."),
    ] = None
    group: Annotated[
        str | None,
        Option(
            metavar="PATTERN",
            help="A regular expression on the images' paths. Those with the same match, such as "
            "one slide or flight, are validated together.",
        ),
    ] = None
    boxes_on: Annotated[
        str | None,
        Option(
            metavar="FORM",
            help="What the boxes were drawn on: the image upright, as stored before its EXIF "
            "rotation, or at the recorded size.",
        ),
    ] = None
    point_size: Annotated[
        float | None,
        Option(metavar="PX", help="A dot's box.  [default: by validation]"),
    ] = None
    skip_missing: Annotated[
        bool, Option("--skip-missing", help="Leave out images that cannot be found or opened.")
    ] = False

    @property
    def arguments(self) -> dict[str, Any]:
        """For `load_dataset`."""
        renames: dict[str, str] = {}
        for pair in filter(str.strip, ",".join(self.rename or []).split(",")):
            old, equals, new = map(str.strip, pair.rpartition("="))
            if not (old and equals) or renames.setdefault(old, new) != new:
                raise PartwiseError(f"--rename has {pair!r}, but takes one OLD=NEW for a class")
        return vars(self) | {"rename": renames}


@dataclass(frozen=True)
class DetectOptions:
    threshold: Annotated[
        str | None,
        Option(
            metavar="P", help="The least score, in 0..1, or cat=P,dog=P.  [default: the model's]"
        ),
    ] = None
    recall: Annotated[
        float | None,
        Option(metavar="R", help="Take the thresholds that found this fraction of each class."),
    ] = None
    min_size: Annotated[
        float | None, Option(metavar="PX", help="The smallest object, as sqrt(width * height).")
    ] = None
    max_size: Annotated[float | None, Option(metavar="PX", help="The largest object.")] = None
    overlap: Annotated[
        float | None, Option(metavar="IOU", help="Keep only the better of boxes that overlap more.")
    ] = None
    exhaustive: Annotated[
        bool | None,
        Option("--exhaustive", help="Score every window with every part, in floating point."),
    ] = None

    @property
    def arguments(self) -> dict[str, Any]:
        """Those that were given, for `detect`."""
        given = {name: value for name, value in vars(self).items() if value is not None}
        return given | (
            {} if self.threshold is None else {"threshold": _thresholds(self.threshold)}
        )


def _thresholds(text: str) -> float | dict[str, float]:
    """A class's name may hold a comma or an equals sign."""
    pairs = re.findall(r"\s*(.+?)\s*=\s*([^,;=]*?)\s*(?:[,;]|$)", text)
    try:
        if not re.fullmatch(r".*=[^,;=]*[,;\s]*", text) or len(dict(pairs)) < len(pairs):
            return float(text)
        return {name: float(value) for name, value in pairs}
    except ValueError:
        raise PartwiseError(
            f"--threshold is {text!r}, but must be a number such as 0.5, or one for each class "
            "that is named, such as cat=0.5,dog=0.3"
        ) from None


def with_option_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Shows Typer each field of a parameter that is a dataclass, as an option of its own."""
    parameters = inspect.signature(command).parameters
    groups: dict[str, Any] = {
        name: p.annotation for name, p in parameters.items() if is_dataclass(p.annotation)
    }
    fields = {name: inspect.signature(group).parameters for name, group in groups.items()}

    @wraps(command)
    def run(**given: Any) -> None:
        for name, group in groups.items():
            given[name] = group(**{field: given.pop(field) for field in fields[name]})
        command(**given)

    flat = [
        one.replace(kind=one.KEYWORD_ONLY)
        for name, parameter in parameters.items()
        for one in fields.get(name, {name: parameter}).values()
    ]
    vars(run)["__signature__"] = inspect.Signature(flat)
    run.__annotations__ = {one.name: one.annotation for one in flat}
    return run
