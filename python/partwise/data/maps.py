"""Putting labels in a map's coordinates on the georeferenced images that they fall on."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path

import numpy as np

from partwise.data.boxes import centred_in
from partwise.data.formats.entry import Entry, Folder
from partwise.data.formats.shapes import Corners
from partwise.data.locate import ImageFinder
from partwise.errors import PartwiseError
from partwise.images.georeference import Georeference, georeference_of
from partwise.images.pixels import image_size


def placed_on_images(entries: list[Entry], finder: ImageFinder, folder: Folder) -> list[Entry]:
    """Entries in pixels stay as they are. Those of one file on one image become one."""
    place_of, placed = cache(georeference_of), dict[tuple[Path, Path], Entry]()
    for entry in (entry for entry in entries if entry.outlines is not None):
        named = place_of(finder.find(entry.names, entry.file))
        places = [named] if named else list(filter(None, map(place_of, finder.images)))
        if not places:
            raise PartwiseError(
                f"{entry.file}: its coordinates are those of a map, but no image here is "
                "georeferenced; name the GeoTIFFs' folder with --images, or export the labels in "
                "pixels, from the image's top-left corner"
            )
        used = set()
        for place in places:
            for index, corners in _on_image(entry, place):
                new = Entry(entry.file, [str(place.path.absolute())])
                own = placed.setdefault((entry.file, place.path), new)
                own.objects.append(entry.objects[index]._replace(corners=corners))
                used.add(index)
        if not used:
            raise PartwiseError(
                f"{entry.file}: none of its shapes lies on {places[0].path.name}"
                f"{' or another image' * (len(places) > 1)}; check its coordinate system"
            )
        if len(used) < len(entry.objects):
            folder.doubt(entry.file, "some of its shapes lie on no image, and are left out")
    return [entry for entry in entries if entry.outlines is None] + list(placed.values())


def _on_image(entry: Entry, place: Georeference) -> Iterator[tuple[int, Corners]]:
    """The objects that are centred on it. A shape's box is that of its points in pixels."""
    outlines = entry.outlines or []
    points = place.to_pixels(np.vstack(outlines), entry.crs)
    firsts = np.cumsum([0, *map(len, outlines[:-1])])
    boxes = np.hstack([np.minimum.reduceat(points, firsts), np.maximum.reduceat(points, firsts)])
    for index in np.flatnonzero(centred_in(boxes, np.r_[0, 0, image_size(place.path)])).tolist():
        yield index, tuple(boxes[index].round(2).tolist())
