"""Giving classes other names while a data set is read."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from partwise.data.dataset import require_classes
from partwise.data.formats.entry import Entry
from partwise.errors import PartwiseError, shown


def checked_renames(rename: Mapping[str, str] | None) -> dict[str, str]:
    if not isinstance(rename, Mapping | None):
        raise PartwiseError(
            f"rename is {shown(rename)}, but must be a dictionary: {{'old': 'new'}}"
        )
    for old, new in (rename or {}).items():
        if new is None or not str(new).strip():
            raise PartwiseError(f"rename gives the class {old!r} no name; give it one")
    return {str(old): str(new).strip() for old, new in (rename or {}).items()}


def rename_entries(source: Path, entries: Sequence[Entry], renames: dict[str, str]) -> None:
    if not renames:
        return
    labels = {one.label for entry in entries for one in entry.objects}
    require_classes(str(source), renames, sorted(labels | {e.tag for e in entries if e.tag}))
    for entry in entries:
        entry.tag = renames.get(entry.tag or "", entry.tag)
        entry.objects = [
            one._replace(label=renames.get(one.label, one.label)) for one in entry.objects
        ]
