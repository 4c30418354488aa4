"""Trains the `person` model that comes with Partwise, and scores it.

The data: Penn-Fudan (Wang, Shi, Song and Shen, 2007), Pascal VOC 2007 (Everingham et al.) and INRIA
Person (Dalal and Triggs, 2005). Only their training images are used.
"""

from pathlib import Path

import partwise as pw
from common import header, load_task, parser_for, row
from partwise.data.folders import image_files

OUTPUT = Path(__file__).parents[1] / "python/partwise/shipped/person.partwise"
_INRIA_BOX = [29, 32, 67, 128]
"""In crops of 96x160: a person is 96 pixels tall, and about 0.4 as wide."""


def training_data(material: Path) -> pw.Dataset:
    people, scenes = (
        image_files(material / "data/inria" / name) for name in ("person", "background")
    )
    # All of them would crowd out the whole photos, and did worse on held-back training images.
    people, scenes = people[::6], scenes[::6]
    inria = pw.Dataset.of(
        people + scenes, [[_INRIA_BOX]] * len(people) + [[]] * len(scenes), "person"
    )
    photos = [
        sample for task in ("pennfudan", "voc2007") for sample in load_task(material, task)[0]
    ]
    return pw.Dataset([*photos, *inria])


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--output", type=Path, default=OUTPUT)
    arguments = parser.parse_args()
    pw.Detector(["person"]).fit(training_data(arguments.material)).save(arguments.output)
    ours = pw.load(arguments.output)
    imported = pw.load(arguments.material / "models/voc-release5/person_final.mat")
    header("Test images", "AP50", "voc-release5's person")
    for task in ("pennfudan", "voc2007"):
        test = load_task(arguments.material, task)[1]
        row(task, ours.evaluate(test).ap50, imported.evaluate(test).ap50)
    print(f"{arguments.output.stat().st_size / 1e6:.1f} MB")


if __name__ == "__main__":
    main()
