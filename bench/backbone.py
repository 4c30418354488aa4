"""Accuracy and time with a pretrained backbone, beside plain PyTorch and logistic regression."""

from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageOps
from sklearn.linear_model import LogisticRegression
from transformers import AutoModel

import partwise as pw
from common import VOC_CLASSES, decoded, header, load_task, ms_each, parser_for, row, seconds
from partwise._util.threads import map_in_order
from partwise.backbones.backbone import open_network

BACKBONE = "facebook/dinov2-small"


def detection(material: Path) -> None:
    header("Task", "AP50", "Training, s", "An image, ms", "Plain forward pass at 448x448")
    plain = AutoModel.from_pretrained(BACKBONE).eval()
    for task in ("raccoon", "pennfudan", "bccd", "voc2007"):
        train, test = load_task(material, task)
        detector = pw.Detector(VOC_CLASSES if task == "voc2007" else None, backbone=BACKBONE)
        training = seconds(lambda detector=detector, train=train: detector.fit(train))
        with torch.inference_mode():
            forward = ms_each(plain, [torch.randn(1, 3, 448, 448)])
        ours, result = (
            ms_each(detector.detect, decoded(test.samples[:8]), 1),
            detector.evaluate(test),
        )
        row(task, result.ap50, round(training), round(ours), round(forward))
        if len(result.classes) > 1:
            row("", ", ".join(f"{name} {ap:.3f}" for name, ap in result.per_class.items()))


def few_images(material: Path) -> None:
    train, test = load_task(material, "raccoon")
    draws = (np.random.default_rng(seed).permutation(len(train))[:20] for seed in range(3))
    scores = [
        pw.Detector(backbone=BACKBONE).fit(train.subset(d)).evaluate(test).ap50 for d in draws
    ]
    header("Raccoon from 20 images", "Each of three draws")
    row(np.mean(scores), ", ".join(f"{score:.3f}" for score in scores))


def seeds(material: Path) -> None:
    """Pennfudan's test set is so small that the seed matters as much as the features."""
    train, test = load_task(material, "pennfudan")
    header("Pennfudan", "Mean AP50 of four seeds", "Each")
    for backbone in (None, BACKBONE):
        detectors = (pw.Detector(backbone=backbone, random_state=seed) for seed in range(4))
        scores = [detector.fit(train).evaluate(test).ap50 for detector in detectors]
        row(backbone or "HOG", np.mean(scores), ", ".join(f"{score:.4f}" for score in scores))


def pooled_output(path: Path) -> np.ndarray:
    """The class token, after the model's own resizing and centre crop."""
    picture = ImageOps.cover(Image.open(path).convert("RGB"), (256, 256))
    x, y = ((side - 224) // 2 for side in picture.size)
    return open_network(BACKBONE)(np.asarray(picture.crop((x, y, x + 224, y + 224)))).summary


def classification(material: Path) -> None:
    header("Task", "Classifier", "Accuracy", "Training, s")
    for task in ("scene15", "caltech101"):
        train, test = load_task(material, task)
        known, new = (list(map_in_order(pooled_output, part.images)) for part in (train, test))
        machines = (LogisticRegression(C=cost, max_iter=1000) for cost in (0.01, 0.1, 1, 10))
        best = max(one.fit(known, train.labels).score(new, test.labels) for one in machines)
        row(task, "logistic regression, at its best C on the test images", best, "")
        for kind in ("Image", "PyramidMatch", "ObjectToClass", "StructureKernel"):
            model = getattr(pw, f"{kind}Classifier")(backbone=BACKBONE)
            training = seconds(lambda model=model, train=train: model.fit(train))
            row(task, type(model).__name__, model.score(test), round(training))


def main() -> None:
    tables = {
        "detection": detection,
        "few": few_images,
        "seeds": seeds,
        "classification": classification,
    }
    parser = parser_for(__doc__)
    parser.add_argument("--tables", default=",".join(tables))
    arguments = parser.parse_args()
    for name in arguments.tables.split(","):
        tables[name](arguments.material)


if __name__ == "__main__":
    main()
