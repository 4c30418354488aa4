import json

import pytest
from PIL import Image

import partwise as pw
from support import shapes


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    root = tmp_path_factory.mktemp("shapes")
    for split, data in (("Train", shapes(6)), ("valid", shapes(3, seed=100))):
        for index, (image, label) in enumerate(zip(*data, strict=True)):
            (root / split / label).mkdir(parents=True, exist_ok=True)
            Image.fromarray(image).save(root / split / label / f"{index}.PNG")
    (root / "credits.json").write_text("{}")
    return root


@pytest.mark.parametrize("method", [None, "structure", "pyramid-match", "object-to-class"])
def test_train_evaluate_predict(cli, folders, tmp_path, method):
    done = cli("train", folders, "-o", "model", *(["--method", method] if method else []))
    assert "train split" in done.stderr and "Out of fold" in done.stdout
    assert cli("info", "model").stdout.startswith(f"{method or 'combined'} classifier of 3 classes")
    result = json.loads(cli("evaluate", "model", folders, "--json").stdout)
    assert result["accuracy"] > 0.85 and set(result["per_class"]) == {"disc", "square", "wedge"}
    (tmp_path / "bad.jpg").write_text("nothing")
    done = cli(
        "predict", "model", "bad.jpg", folders / "valid/disc", "--json", "--draw", "out", status=2
    )
    records = [json.loads(line) for line in done.stdout.splitlines()]
    assert [record["label"] for record in records] == ["disc"] * 3
    assert (
        set(records[0]) == {"image", "label", "score"}
        and len(list((tmp_path / "out").iterdir())) == 3
    )


def test_data_and_options_of_the_wrong_kind(cli, folders, figures_folder, model_file):
    for arguments, message in [
        (("evaluate", model_file, folders), "no boxes"),
        (
            ("train", figures_folder, "-o", "m", "--method", "pyramid-match"),
            "--method does not apply",
        ),
        (("train", folders, "-o", "m", "--rotations", 4), "--rotations does not apply"),
        (("train", folders, "-o", "m", "--method", "magic"), "method is 'magic'"),
    ]:
        assert message in cli(*arguments, status=2).stderr


def test_splits_and_classes(folders):
    data = pw.load_dataset(folders)
    assert data.classes == {"disc": 9, "square": 9, "wedge": 9}
    train, test = data.only(["disc", "wedge"]).split(1 / 3)
    assert (train.classes, test.classes) == ({"disc": 6, "wedge": 6}, {"disc": 3, "wedge": 3})
    assert len(pw.load_dataset(folders / "valid")) == 9
