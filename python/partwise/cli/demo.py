"""`partwise demo`."""

from pathlib import Path

from partwise._util.files import replacing, require_writable
from partwise.cli.console import show, tell
from partwise.demo import draw_dataset
from partwise.detection.detector import Detector
from partwise.report.page import write_report

_IMAGES = 60


def run_demo(folder: Path) -> None:
    model = folder / "figure.partwise"
    require_writable(model)
    train, test = draw_dataset(_IMAGES).split(0.2)
    tell(f"drew jointed figures over photographs: {len(train)} to train on, {len(test)} to test")
    detector = Detector(verbose=True).fit(train)
    detector.save(model)
    show(f"On the test images:\n{detector.evaluate(test)}")
    for number, sample in enumerate(test, 1):
        with replacing(folder / f"found-{number:02}.jpg") as scratch:
            detector.detect(sample.image).draw(sample.image).save(scratch, quality=90)
    write_report(folder / "report.html", detector, test, training=train, title=model.name)
    tell(f"saved the model and pictures; open {folder / 'report.html'} to see what it learned")
