"""The tutorial's commands, word for word and in order."""

import csv
import re
import shlex
from pathlib import Path

import partwise as pw
from partwise.cli.demo import demo_data

TUTORIAL = (Path(__file__).parents[2] / "docs/tutorial.md").read_text("utf-8")


def test_the_tutorial(cli, start, tmp_path, monkeypatch):
    train, test = demo_data()
    monkeypatch.chdir(tmp_path)
    lines = "".join(re.findall(r"```sh\n(.*?)```", TUTORIAL, re.DOTALL)).splitlines()
    for program, *arguments in map(shlex.split, lines):
        if program == "cd":
            monkeypatch.chdir(*arguments)
        elif program == "partwise" and arguments[0] == "label":
            server = start(*arguments[1:], backbone=None)
            server.ask("settings", {"name": "figure", "label": 0})
            for number in range(10):
                server.put(number, train[number].boxes, finished=True)
            server.stop()
        elif program == "partwise":
            cli(*arguments, cwd=Path.cwd())

    assert f"hold {test.classes['figure']} figures" in TUTORIAL
    assert "scores are too good" in Path("learned.html").read_text("utf-8")
    assert "scores are too good" not in Path("report.html").read_text("utf-8")
    assert len(list(Path().glob("found-*.jpg"))) == len(list(Path("found").iterdir())) == 12
    assert pw.load("figure.partwise").validation_.ap50 > 0.85
    for page in ("report.html", "learned.html"):
        assert "Best hits" in Path(page).read_text("utf-8")
    for name in ("counts.csv", "fast-counts.csv"):
        rows = csv.DictReader(Path(name).read_text("utf-8-sig").splitlines())
        errors = [int(row["count"]) - len(one.boxes) for row, one in zip(rows, test, strict=True)]
        assert sum(map(abs, errors)) <= 0.25 * test.classes["figure"]
