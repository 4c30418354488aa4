import json
from pathlib import Path

import pytest

import partwise as pw
from annotations import picture


def test_it_runs_by_name_even_beside_a_folder_of_that_name(cli, tmp_path):
    picture(tmp_path / "person/nobody.jpg")
    assert json.loads(cli("predict", "person", "person", "--json").stdout)["detections"] == []
    assert (Path(pw.__file__).parent / "shipped/person.partwise").stat().st_size < 5e6


@pytest.mark.parametrize(("task", "least"), [("pennfudan", 0.88), ("voc2007", 0.24)])
def test_it_finds_people(shared, task, least):
    test = pw.load_dataset(shared / "data" / task, split="test")
    assert pw.load("person").evaluate(test).ap50 > least
