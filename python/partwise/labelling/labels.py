"""All labels at one moment, and their COCO file."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from partwise._util.files import replacing
from partwise.data.formats import coco
from partwise.data.formats.entry import Entry, Folder, reading
from partwise.data.formats.parsing import read_json
from partwise.data.sample import DEFAULT_LABEL, Sample
from partwise.errors import PartwiseError, require_number, require_whole
from partwise.labelling.marks import OBJECTS, ImageLabels, Mark, numbered

MOST_CLASSES, LONGEST_NAME = 1000, 200


@dataclass(frozen=True)
class Labels:
    """It is never changed, so other threads may take their time over it."""

    images: Mapping[str, ImageLabels] = field(default_factory=dict)
    """By their paths from the COCO file."""
    classes: list[str] = field(default_factory=lambda: [DEFAULT_LABEL])
    dot_size: float = 24.0
    """The side of the box that a dot stands for."""
    curve: list[list[float]] = field(default_factory=list)
    """The objects, AP50 and AP50:95 of earlier models."""

    def changed(self, record: Mapping[str, Any]) -> Self:
        """By a record of the journal, which holds an image's whole state, or settings."""
        if "image" not in record:
            return replace(self, **record)
        marks = numbered(Mark(kind, tuple(box), *rest) for kind, box, *rest in record["marks"])
        own = ImageLabels(tuple(record["size"]), marks, record["finished"], record["split"])
        return self.with_image(record["image"], own)

    def with_image(self, name: str, own: ImageLabels) -> Self:
        return replace(self, images={**self.images, name: own})

    def settings_after(self, edit: Mapping[str, Any]) -> dict[str, Any]:
        """An edit may have "dot_size", and a class's "name", which is new unless it has "label"."""
        classes, dot_size = list(self.classes), edit.get("dot_size", self.dot_size)
        require_number("the size of a dot", dot_size, 4, 10_000)
        if "name" in edit:
            name, label = edit["name"].strip(), edit.get("label", len(classes))
            require_whole("the class", label, 0, min(len(classes), MOST_CLASSES - 1))
            if not 0 < len(name) <= LONGEST_NAME or not name.isprintable():
                raise PartwiseError(f"a class's name has 1 to {LONGEST_NAME} printable characters")
            classes[label : label + 1] = [name]
            if classes.count(name) > 1:
                raise PartwiseError(f"there is a class {name} already; give another name")
        return {"classes": classes, "dot_size": round(float(dot_size), 1)}

    def sample(self, name: str, image: Path) -> Sample:
        return self.images[name].sample(image, self.classes, self.dot_size)

    def counts(self) -> list[int]:
        """Of each class's objects."""
        labels = [mark.label for own in self.images.values() for mark in own.of_kind(*OBJECTS)]
        return np.bincount(np.array(labels, int), minlength=len(self.classes)).tolist()

    def write(self, path: Path) -> None:
        document = coco.Document(self.classes)
        for name, own in self.images.items():
            if own.marks or own.finished:
                split = {"split": own.split} if own.split else {}
                document.add(self.sample(name, Path(name)), name, own.size, None, **split)
        dots = any(own.of_kind("dot") for own in self.images.values())
        settings = {"dot_size": self.dot_size if dots else None, "curve": self.curve}
        with replacing(path) as scratch:
            scratch.write_text(json.dumps(document.content | {"info": {"partwise": settings}}))

    @classmethod
    def read(cls, path: Path) -> Self:
        document: Any = read_json(path)
        try:
            settings = document["info"]["partwise"]
        except LookupError, TypeError:
            raise PartwiseError(
                f"{path}: was not written by partwise label, so it is kept; give another name "
                "with --labels, and name this file as an input to start from it"
            ) from None
        entries = list(coco.FORMAT.read([path], Folder(path.parent, [path])))
        with reading(path):
            named = [str(one["name"]) for one in document["categories"]]
            used = [one.label for entry in entries for one in entry.objects]
            classes, dot_size = list(dict.fromkeys(named + used)), settings["dot_size"]
            images = {
                entry.names[0]: ImageLabels.of(
                    _sample(entry), (int(entry.size[0]), int(entry.size[1])), classes, dot_size
                )
                for entry in entries
            }
            curve = np.array(settings["curve"], float).reshape(-1, 3).tolist()
        return cls(images, classes or [DEFAULT_LABEL], dot_size or cls.dot_size, curve)


def _sample(entry: Entry) -> Sample:
    columns: Any = zip(*entry.objects, strict=True) if entry.objects else [[]]
    finished = None if entry.finished is None else np.reshape(entry.finished, (-1, 4))
    return replace(
        Sample.of("", *columns),
        split=next(iter(entry.splits), None),
        finished=finished,
        rejected=np.reshape(entry.rejected, (-1, 4)),
    )
