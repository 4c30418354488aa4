"""Training on ten times the images within a memory budget, and on 12-megapixel photos."""

import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

import partwise as pw
from common import header, in_new_process, load_task, parser_for, peak_mb, row, seconds
from partwise._util.threads import map_in_order


def train(data: pw.Dataset, test: pw.Dataset, memory_mb: int) -> list[Any]:
    detector = pw.Detector(memory_mb=memory_mb)
    training = seconds(lambda: detector.fit(data))
    memory = peak_mb()
    decoding = seconds(
        lambda: list(map_in_order(lambda s: np.asarray(Image.open(s.image)).size, data))
    )
    return [f"{training:.1f}", f"{decoding:.1f}", memory, detector.evaluate(test).ap50]


def at_12_megapixels(data: pw.Dataset, folder: Path) -> pw.Dataset:
    def enlarge(sample: Any) -> Any:
        picture = Image.open(sample.image).convert("RGB")
        scale = np.sqrt(12e6 / (picture.width * picture.height))
        path = folder / sample.image.name
        picture.resize([round(scale * side) for side in picture.size]).save(
            path, "JPEG", quality=90
        )
        return replace(sample, image=path, boxes=scale * sample.boxes)

    return pw.Dataset(list(map_in_order(enlarge, data)))


def main() -> None:
    data, test = load_task(parser_for(__doc__).parse_args().material, "raccoon")
    header("Raccoon", "Budget, MB", "Training, s", "Decoding alone", "Peak, MB", "AP50")
    for copies, budget in ((1, 800), (10, 800), (10, 500)):
        many = data.subset([*range(len(data))] * copies)
        row(f"{len(many)} images", budget, *in_new_process(train, many, test, budget))
    with tempfile.TemporaryDirectory() as folder:
        large = [at_12_megapixels(part, Path(folder)) for part in (data, test)]
        row(f"{len(data)} of 12 MP", 800, *in_new_process(train, *large, 800))


if __name__ == "__main__":
    main()
