import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

import partwise as pw
from partwise import _core
from partwise.demo import draw_dataset
from support import write_coco

settings.register_profile(
    "quick",
    max_examples=25,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")
# A background job ignores Ctrl-C, and so would the commands that tests send it to.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def shared():
    folder = Path(__file__).parents[2] / "shared"
    if not (folder / "reference").is_dir():
        pytest.skip("needs the data sets and reference files in ../shared")
    return folder


@pytest.fixture(params=_core.instruction_sets())
def instruction_set(request):
    before = _core.instruction_set()
    _core.use_instruction_set(request.param)
    yield request.param
    _core.use_instruction_set(before)


@pytest.fixture(autouse=True)
def default_threads():
    yield
    pw.set_threads(None)


@pytest.fixture(scope="session")
def figures():
    """Training and test parts of the drawn data set."""
    return draw_dataset(40).split(0.25)


@pytest.fixture(scope="session")
def detector(figures):
    if trained := os.environ.get("PARTWISE_TEST_MODEL"):  # Sanitizers make training too slow.
        return pw.load(trained)
    return pw.Detector().fit(figures[0])


@pytest.fixture(scope="session")
def model_file(detector, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "figure.partwise"
    detector.save(path)
    return path


@pytest.fixture(scope="session")
def figures_folder(figures, tmp_path_factory):
    folder = tmp_path_factory.mktemp("figures")
    for name, part in zip(("train", "test"), figures, strict=True):
        write_coco(part, folder, name)
    return folder


@pytest.fixture
def cli(tmp_path):
    def run(*arguments, status=0, **options):
        command = [sys.executable, "-m", "partwise", *map(str, arguments)]
        options = {"cwd": tmp_path, "encoding": "utf-8"} | options
        done = subprocess.run(command, capture_output=True, **options)
        assert done.returncode == status, done.stderr
        assert "Traceback" not in done.stderr
        return done

    return run
