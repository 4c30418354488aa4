import pytest

from labelling_client import Running, write_photos
from support import discs
from systems import KILL


@pytest.fixture
def photos(tmp_path):
    return tmp_path / "photos"


@pytest.fixture
def truth(photos):
    return write_photos(discs(6), photos)


@pytest.fixture
def start():
    started = []

    def run(*arguments, **options):
        started.append(Running(*arguments, **options))
        return started[-1]

    yield run
    for one in started:
        if one.process.returncode is None:
            one.stop(KILL)
