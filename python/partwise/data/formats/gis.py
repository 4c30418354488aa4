"""GeoPackages and shapefiles. GDAL turns each layer into GeoJSON, in its own coordinates."""

import io
import json
import re
from collections.abc import Iterator
from pathlib import Path

from partwise.data.formats.entry import Entry, Folder, Format, each_file
from partwise.data.formats.geojson import entries_of
from partwise.errors import PartwiseError, first_line, needing_extra
from partwise.images.georeference import LONGITUDE_LATITUDE

_STARTS = {".gpkg": b"SQLite format 3\0", ".shp": b"\0\0\x27\x0a"}


def _read(path: Path, _: Folder) -> Iterator[Entry]:
    # GDAL goes by a file's content, and some kinds of file make it fetch others.
    with path.open("rb") as file:
        if not file.read(16).startswith(_STARTS.get(path.suffix.lower(), b"\xff")):
            raise ValueError("it is no GeoPackage or shapefile")
    with needing_extra("geo", f"{path}: reading it"):
        from pyogrio import list_layers, raw
    try:
        layers = [name for name, kind in list_layers(path.absolute()) if kind]
        for layer in layers:
            about, _ids, shapes, columns = raw.read(
                path.absolute(), layer, force_2d=True, datetime_as_string=True
            )
            content = io.BytesIO()
            kind = {"geometry_type": "Unknown", "crs": about["crs"] or LONGITUDE_LATITUDE}
            raw.write(content, shapes, columns, about["fields"], driver="GeoJSON", **kind)
            features = json.loads(content.getvalue())["features"]
            label = re.sub(r"^labels?[_ -]", "", layer) if len(layers) > 1 else None
            yield from entries_of(path, features, about["crs"], label)
    except RuntimeError as error:
        raise PartwiseError(
            f"{path}: cannot be read ({first_line(error)}); save it again"
        ) from None


FORMAT = Format("gis", lambda folder: folder.ending_in(*_STARTS), each_file(_read), True)
