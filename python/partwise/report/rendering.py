"""Jinja2, set up so that users' text stays text."""

from typing import Any

from jinja2 import Environment, PackageLoader

from partwise.errors import counted
from partwise.report.pictures import data_uri

_TEMPLATES = Environment(
    loader=PackageLoader("partwise.report"), autoescape=True, trim_blocks=True, lstrip_blocks=True
)
_TEMPLATES.filters.update(
    counted=counted, data_uri=data_uri, sentence=lambda line: f"{line[0].upper()}{line[1:]}."
)


def render(template: str, **content: Any) -> str:
    return _TEMPLATES.get_template(f"{template}.html").render(content)
