"""Text, JSON, XML and YAML, read without running code or following entities."""

import json
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, TreeBuilder

from defusedxml import ElementTree

from partwise.data.folders import MAX_NESTING
from partwise.errors import PartwiseError

_TOO_DEEP = f"it nests over {MAX_NESTING} levels deep"


def start_of(path: Path, length: int = 4096) -> bytes:
    """Enough to tell a format by. A pipe or a broken link has none."""
    if not path.is_file():
        return b""
    with path.open("rb") as file:
        return file.read(length).replace(b"\0", b"")


def read_text(path: Path) -> str:
    try:
        return path.read_text("utf-8-sig")
    except UnicodeDecodeError:
        raise PartwiseError(f"{path}: is not UTF-8 text; save it as UTF-8") from None


def numbered_lines(path: Path) -> list[tuple[int, str]]:
    """Stripped, and without the blank ones."""
    lines = enumerate(map(str.strip, read_text(path).split("\n")), 1)
    return [(number, line) for number, line in lines if line]


def read_lines(path: Path) -> list[str]:
    return [line for _, line in numbered_lines(path)]


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        cause = _TOO_DEEP if isinstance(error, RecursionError) else error
        raise PartwiseError(f"{path}: is not valid JSON ({cause}); export it again") from None


def read_yaml(path: Path) -> Any:
    """Every scalar stays text, so that a class may be called "no" or "1e3"."""
    import yaml

    try:
        return yaml.load(read_text(path), yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        cause = _TOO_DEEP if isinstance(error, RecursionError) else " ".join(str(error).split())
        raise PartwiseError(f"{path}: is not valid YAML ({cause}); correct it") from None


class _ShallowBuilder(TreeBuilder):
    _depth = 0

    def start(self, tag: Any, attributes: Any, /) -> Any:
        self._depth += 1
        if self._depth > MAX_NESTING:
            raise ValueError(_TOO_DEEP)
        return super().start(tag, attributes)

    def end(self, tag: Any, /) -> Any:
        self._depth -= 1
        return super().end(tag)


def read_xml(path: Path) -> Element:
    try:
        parser = ElementTree.DefusedXMLParser(target=_ShallowBuilder())
        parser.feed(path.read_bytes().lstrip())
        return parser.close()
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise PartwiseError(
            f"{path}: is not XML that can be read ({error}); save it again"
        ) from None
