"""Parsing XML without following entities."""

from pathlib import Path
from xml.etree.ElementTree import Element

from defusedxml import ElementTree

from partwise.errors import PartwiseError


def read_xml(path: Path) -> Element:
    try:
        return ElementTree.fromstring(path.read_bytes().lstrip())
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise PartwiseError(
            f"{path}: is not XML that can be read ({error}); save it again"
        ) from None
