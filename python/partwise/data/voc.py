"""Pascal VOC: one XML file for each image."""

from pathlib import Path
from xml.etree.ElementTree import Element

from partwise.data.dataset import DEFAULT_LABEL, Sample
from partwise.data.locate import ImageFinder
from partwise.data.xml_files import read_xml
from partwise.errors import PartwiseError


def read_voc(path: Path, finder: ImageFinder) -> list[Sample]:
    """The file's sample, or none if it is some other XML."""
    root = read_xml(path)
    if root.tag != "annotation":
        return []
    # Files are renamed in pairs more often than <filename> is kept up to date.
    image = finder.find([path.stem, root.findtext("filename", ""), root.findtext("path", "")], path)
    objects = root.findall("object")
    try:
        return [
            Sample.of(
                image,
                [_corners(entry) for entry in objects],
                [entry.findtext("name", "").strip() or DEFAULT_LABEL for entry in objects],
                difficult=[
                    entry.findtext("difficult", "").strip().lower() in ("1", "true")
                    for entry in objects
                ],
            )
        ]
    except ValueError as error:
        raise PartwiseError(f"{path}: {error}; correct or remove the object") from None


def _corners(entry: Element) -> list[float]:
    """VOC counts pixels from 1 and includes the last."""
    values = []
    for tag in ("xmin", "ymin", "xmax", "ymax"):
        text = entry.findtext(f"bndbox/{tag}", "")
        try:
            values.append(float(text.replace(",", ".")))
        except ValueError:
            raise ValueError(f"<{tag}> is {text.strip()!r}, not a number") from None
    x1, y1, x2, y2 = values
    return [min(x1, x2) - 1, min(y1, y2) - 1, max(x1, x2), max(y1, y2)]
