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


def in_ten_crops(data: pw.Dataset, folder: Path) -> pw.Dataset:
    """Plain repeats would be left out of training."""
    samples, rng = [], np.random.default_rng(0)
    for number, sample in enumerate([*data] * 10):
        picture, path = Image.open(sample.image).convert("RGB"), folder / f"{number}.jpg"
        x1, y1, x2, y2 = (rng.uniform(0, 0.25, 4) * (picture.size * 2)).astype(int).tolist()
        picture.crop((x1, y1, picture.width - x2, picture.height - y2)).save(path, quality=90)
        samples.append(replace(sample, image=path, boxes=sample.boxes - [x1, y1, x1, y1]))
    return pw.Dataset(samples)


def main() -> None:
    data, test = load_task(parser_for(__doc__).parse_args().material, "raccoon")
    header("Raccoon", "Budget, MB", "Training, s", "Decoding alone", "Peak, MB", "AP50")
    with tempfile.TemporaryDirectory() as folder:
        many = in_ten_crops(data, Path(folder))
        for own, budget in ((data, 800), (many, 800), (many, 500)):
            row(f"{len(own)} images", budget, *in_new_process(train, own, test, budget))
    with tempfile.TemporaryDirectory() as folder:
        large = [at_12_megapixels(part, Path(folder)) for part in (data, test)]
        row(f"{len(data)} of 12 MP", 800, *in_new_process(train, *large, 800))


if __name__ == "__main__":
    main()
