"""Sphinx's settings for the manual."""

import re
from typing import Any

import typer
from sphinx.application import Sphinx

import partwise
from partwise.cli.app import app as command_line

project, release = "Partwise", partwise.__version__
copyright = "2027 The Partwise maintainers"
extensions = ["myst_parser", "sphinx.ext.autodoc"]
html_theme = "furo"
default_role = "code"
myst_heading_anchors = 3
autodoc_typehints, autodoc_member_order = "none", "bysource"
toc_object_entries_show_parents = "hide"


def _as_lists(lines: list[str]) -> None:
    """Docstrings give each parameter as "name : meaning", which reads well in a terminal."""
    text = re.sub(r"[|*]", r"\\\g<0>", "\n".join(lines))
    text = re.sub(r"(?m)^(\w+)\n-{4,}$", r".. rubric:: \1\n", text)
    item = re.compile(r"(?m)^(\w+(?:, \w+)*) : (.*(?:\n    .*)*)")
    text = item.sub(lambda one: f"- **{one[1]}**: {' '.join(one[2].split())}", text)
    head, prompt, examples = text.partition(">>>")
    lines[:] = (head + prompt + re.sub(r"\\([|*])", r"\1", examples)).split("\n")


def _commands() -> str:
    group: Any = typer.main.get_command(command_line)
    lines = []
    for name, command in group.commands.items():
        context = command.context_class(command, info_name=f"partwise {name}")
        usage = " ".join(command.collect_usage_pieces(context))
        lines += [f"## {name}", "", command.help, "", f"```text\npartwise {name} {usage}\n```", ""]
        lines += ["| Argument or option | Meaning |", "|---|---|"]
        records = (parameter.get_help_record(context) for parameter in command.params)
        lines += [f"| `{option}` | {meaning} |" for option, meaning in records] + [""]
    return "\n".join(lines)


def _fill_in(source: list[str]) -> None:
    source[0] = source[0].replace("<!-- commands -->", _commands())


def setup(app: Sphinx) -> None:
    app.connect("autodoc-process-docstring", lambda *given: _as_lists(given[-1]))
    app.connect("source-read", lambda *given: _fill_in(given[-1]))
