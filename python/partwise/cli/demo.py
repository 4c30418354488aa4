"""`partwise demo`."""

from pathlib import Path

from PIL.Image import Image

from partwise._util.files import replacing, require_writable
from partwise.cli.console import show, tell
from partwise.data.dataset import Dataset
from partwise.demo import draw_dataset
from partwise.detection.detector import Detector
from partwise.images.pixels import to_picture
from partwise.report.page import write_report

_IMAGES = 60


def _save(picture: Image, path: Path) -> None:
    with replacing(path) as scratch:
        picture.save(scratch, quality=90)


def demo_data() -> tuple[Dataset, Dataset]:
    return draw_dataset(_IMAGES).split(0.2)


def run_demo(folder: Path) -> None:
    model = folder / "figure.partwise"
    require_writable(model)
    train, test = demo_data()
    tell(f"drew jointed figures over photographs: {len(train)} to train on, {len(test)} to test")
    detector = Detector(verbose=True).fit(train)
    detector.save(model)
    show(f"On the test images:\n{detector.evaluate(test)}")
    for number, sample in enumerate(test, 1):
        _save(detector.detect(sample.image).draw(sample.image), folder / f"found-{number:02}.jpg")
    for name, part in (("photos", train), ("new-photos", test)):  # For the tutorial.
        if not (folder / name).exists():  # It may hold the user's own.
            for number, sample in enumerate(part, 1):
                _save(to_picture(sample.image), folder / name / f"{number:02}.jpg")
    write_report(folder / "report.html", detector, test, training=train, title=model.name)
    tell(f"saved the model and pictures; open {folder / 'report.html'} to see what it learned")
