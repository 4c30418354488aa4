"""Where on the earth an image's pixels lie. GDAL and PROJ do all the arithmetic."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from partwise._util.arrays import Array
from partwise.errors import PartwiseError, first_line, needing_extra
from partwise.images.pixels import path_of
from partwise.images.windows import open_raster

LONGITUDE_LATITUDE = "OGC:CRS84"
_DRIVERS = {".tif": "GTiff", ".tiff": "GTiff", ".png": "PNG", ".jpg": "JPEG", ".jpeg": "JPEG"}


@dataclass(frozen=True)
class Georeference:
    path: Path
    crs: Any
    transform: Any
    """From pixels to the coordinates of `crs`."""

    def to_earth(self, points: Array) -> Array:
        """From pixels to longitude and latitude."""
        return self._warped(_applied(self.transform, points), self.crs, LONGITUDE_LATITUDE)

    def to_pixels(self, points: Array, crs: str | None) -> Array:
        """From `crs`, or else from the image's own."""
        return _applied(~self.transform, self._warped(points, crs, self.crs) if crs else points)

    def _warped(self, points: Array, source: Any, target: Any) -> Array:
        from rasterio.warp import transform

        try:
            return np.column_stack(transform(source, target, *points.T.tolist()))
        except Exception as error:  # GDAL's errors have no public base.
            raise PartwiseError(
                f"{self.path}: its coordinates cannot be converted ({first_line(error)}); "
                "check the coordinate systems of the image and of any labels"
            ) from None


def _applied(transform: Any, points: Array) -> Array:
    return np.column_stack([points, np.ones(len(points))]) @ np.reshape(transform[:6], (2, 3)).T


def georeference_of(image: object) -> Georeference | None:
    """From a GeoTIFF's tags, or from the file that GDAL and QGIS put beside an image."""
    path = Path(path_of(image))
    driver = _DRIVERS.get(path.suffix.lower())
    if not driver or not (Path(f"{path}.aux.xml").is_file() or _is_geotiff(path, driver)):
        return None
    with needing_extra("geo", f"{path}: reading its place on the map"):
        import rasterio  # noqa: F401
    with open_raster(path.absolute(), driver) as file:
        placed = file.crs and (file.crs.is_geographic or file.crs.is_projected)
        if not placed or file.transform.is_identity or file.transform.is_degenerate:
            return None
        return Georeference(path, file.crs, file.transform)


def _is_geotiff(path: Path, driver: str) -> bool:
    from tifffile import TiffFile, TiffFileError

    try:
        with TiffFile(path) as tiff:
            return driver == "GTiff" and bool(tiff.is_geotiff)
    except TiffFileError, OSError:
        return False
