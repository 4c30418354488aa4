"""The options that make results usable, and the progress of long work."""

import json

import pytest

from partwise._util import progress
from partwise._util.progress import showing_progress, step, track


def test_predict_takes_a_split_and_saves_its_crops(cli, model_file, figures_folder, tmp_path):
    by_name = cli(
        "predict", model_file, figures_folder, "--split", "test", "--json", "--crops", "c"
    )
    records = [json.loads(line) for line in by_name.stdout.splitlines()]
    assert len(records) == 10 and all("test-" in record["image"] for record in records)
    assert len(list(tmp_path.glob("c/figure/*.png"))) == sum(len(r["detections"]) for r in records)
    assert (
        cli("predict", model_file, figures_folder / "test.json", "--json").stdout == by_name.stdout
    )


def test_evaluate_at_an_operating_point(cli, model_file, figures_folder):
    done = cli("evaluate", model_file, figures_folder, "--recall", 0.5, "--json")
    assert "figure: with the threshold" in done.stderr and "a precision of" in done.stderr
    assert 0.2 < json.loads(done.stdout)["recall"]["figure"] < 0.8
    table = cli("evaluate", model_file, figures_folder, "--threshold", "figure=1").stdout
    assert "AP50:95" in table and "count bias" in table and "figure missed" in table


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--threshold figure=high", "cat=0.5,dog=0.3"),
        ("--threshold cat=0.5", "no class 'cat'"),
        ("--recall 98", "recall is 98"),
        ("--draw out --style circles", "boxes, dots"),
    ],
)
def test_a_wrong_option_is_named(cli, model_file, figures_folder, options, message):
    assert message in cli("predict", model_file, figures_folder, *options.split(), status=2).stderr


def test_piped_progress_is_one_job_in_lines(capsys, monkeypatch):
    monkeypatch.setattr(progress, "_SECONDS_BETWEEN_LINES", 0)
    with showing_progress():
        with step(0.5), showing_progress():
            list(track("ab", "first", 2))
        list(track("a", "second\x1b", 1))
    assert capsys.readouterr().err.splitlines() == [
        "first",
        "first, 25% done",
        "first, 50% done",
        "second, 50% done",
        "second, 100% done",
    ]
