import re
from pathlib import Path

import pytest
import typer

import partwise as pw
from partwise.cli.app import app

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize(
    "page", ["README.md", "docs/classification.md", "docs/explaining.md", "docs/api.md"]
)
def test_the_python_in_the_docs_runs(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    exec(
        "\n".join(re.findall(r"```python\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)),
        {},
    )
    assert capsys.readouterr().out.startswith("class")


def test_the_commands_in_the_docs_exist_with_their_options():
    commands = typer.main.get_command(app).commands
    for page in [ROOT / "README.md", *ROOT.glob("docs/**/*.md")]:
        for name, rest in re.findall(
            r"(?:^|`|&& )partwise (\w+)([^`#\n]*)", page.read_text("utf-8"), re.MULTILINE
        ):
            options = {option for one in commands[name].params for option in one.opts}
            assert set(re.findall(r"--[\w-]+", rest)) <= options | {"--help"}, (page.name, rest)


def test_links_lead_somewhere():
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]:
        for target, anchor in re.findall(
            r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")
        ):
            path = page.parent / target if target else page
            assert path.exists(), (page.name, target)
            if anchor:
                headings = re.findall(r"^#+ (.*)", path.read_text("utf-8").lower(), re.MULTILINE)
                assert anchor in [
                    re.sub(r"[^\w-]", "", heading.replace(" ", "-")) for heading in headings
                ], (
                    page.name,
                    anchor,
                )


def test_the_reference_has_every_public_name():
    listed = re.findall(
        r":: partwise\.(\S+)", (ROOT / "docs/reference/python.md").read_text("utf-8")
    )
    public = {*pw.__all__, *(f"kernels.{name}" for name in pw.kernels.__all__)}
    assert public - set(listed) == {"kernels", "figures"} and "report.figures" in listed
