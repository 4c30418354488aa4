import json
import os
import shutil

import numpy as np
import pytest

import partwise as pw
from partwise import _core
from support import detector_of, random_star
from systems import needs_links


def test_train_gives_the_model_that_python_gives(cli, figures_folder, detector, figures, tmp_path):
    done = cli("train", figures_folder, "-o", "new/model.partwise", "--threads", 1)
    assert "the train split" in done.stderr
    assert str(detector.validation_) in done.stdout
    image = figures[1][0].image
    np.testing.assert_array_equal(
        pw.load(tmp_path / "new/model.partwise").detect(image).boxes, detector.detect(image).boxes
    )


def test_evaluate(cli, figures_folder, model_file, detector, figures):
    done = cli("evaluate", model_file, figures_folder, "--json")
    assert "the test split" in done.stderr
    assert json.loads(done.stdout) == detector.evaluate(figures[1]).to_record()
    assert cli("evaluate", model_file, figures_folder / "test.json").stdout.startswith("class")


def test_predict(cli, figures_folder, model_file, detector, tmp_path):
    files = sorted((figures_folder / "images").iterdir())
    lines = cli(
        "predict", model_file, figures_folder / "images", "--json", "--draw", "out"
    ).stdout.splitlines()
    assert [json.loads(line) for line in lines] == [
        {"image": str(file), "detections": detector.detect(file).to_records()} for file in files
    ]
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == [
        file.name for file in files
    ]
    everything = cli("predict", model_file, files[0], "--threshold", 0).stdout
    assert everything.count("  figure ") == len(detector.detect(files[0], threshold=0))


def test_predict_goes_on_after_a_bad_image_and_loses_no_picture(
    cli, figures_folder, model_file, tmp_path
):
    for folder in "ab":
        (tmp_path / folder).mkdir()
        shutil.copy(figures_folder / "images/test-0.png", tmp_path / folder / "same.png")
    (tmp_path / "a/bad.jpg").write_text("nothing")
    done = cli("predict", model_file, "a", "b", "--json", "--draw", "out", status=2)
    assert len(done.stdout.splitlines()) == len(list((tmp_path / "out").iterdir())) == 2
    assert "bad.jpg" in done.stderr
    assert "would be overwritten" in cli("predict", model_file, "b", "--draw", "b", status=2).stderr


def test_info(cli, model_file):
    name = _core.instruction_sets()[0]
    assert f"set: {name} " in cli("info", env=os.environ | {"PARTWISE_SIMD": name}).stdout
    assert "support vectors" in cli("info", model_file).stdout


def test_version_and_help(cli):
    assert cli("--version").stdout == f"partwise {pw.__version__}\n"
    assert "predict" in cli().stdout and "--rename" in cli("train", "--help").stdout


@needs_links
def test_a_closed_output_and_a_link_to_itself(cli, model_file, figures_folder, tmp_path):
    (tmp_path / "in").mkdir()
    shutil.copy(figures_folder / "images/test-0.png", tmp_path / "in")
    cli("predict", model_file, "in", "--counts", "n.csv", preexec_fn=lambda: os.close(1))
    assert "test-0.png" in (tmp_path / "n.csv").read_text()
    (tmp_path / "in/self.png").symlink_to("self.png")
    assert "self.png" in cli("predict", model_file, "in", "--draw", "out", status=2).stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("train nowhere -o m", "nowhere: no such file"),
        ("train DATA -o m --classes dog", "no class 'dog'"),
        ("train DATA -o DATA/train.json", "is no model, so it is kept"),
        ("train DATA -o DATA/train.json/m", "cannot be written"),
        ("train DATA -o MODEL --filters MODEL", "would be overwritten"),
        ("train DATA -o m --point-size 0", "point_size is 0"),
        ("train DATA -o m --memory -1", "memory_mb is -1"),
        ("predict MODEL DATA --channel -1", "channel is -1"),
        ("train DATA -o m --threads 0", "threads is 0"),
        ("predict DATA/train.json DATA", "is no model"),
        ("predict MODEL gone.jpg", "gone.jpg: no such file"),
        ("predict MODEL DATA --threshold 50", "threshold is 50"),
        ("evaluate MODEL DATA --split val", "no split 'val'"),
        ("predict MODEL DATA --treshold 0.5", "--treshold"),
        ("predict MODEL DATA --threshold high", "--threshold is 'high'"),
        ("train DATA", "--output"),
        ("trian DATA", "trian"),
    ],
)
def test_a_mistake_is_one_line(cli, figures_folder, model_file, arguments, message):
    words = [
        w.replace("DATA", str(figures_folder)).replace("MODEL", str(model_file))
        for w in arguments.split()
    ]
    done = cli(*words, status=2)
    (error,) = [line for line in done.stderr.splitlines() if not line.startswith("using")]
    assert error.startswith("error: ") and message in error
    assert not done.stdout


def test_names_stay_text_in_any_locale(cli, tmp_path):
    detector_of(random_star(), "\x1b[31mcaf\xe9").save(tmp_path / "model")
    printed = cli("info", "model", env=os.environ | {"PYTHONIOENCODING": "ascii"}).stdout
    assert r"\x1b[31mcaf\xe9" in printed
