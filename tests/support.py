"""Inputs that several test files make."""

import json
import os
from dataclasses import fields, replace

import numpy as np
import tifffile
from PIL import Image, ImageDraw
from scipy.ndimage import gaussian_filter
from threadpoolctl import threadpool_info

import partwise as pw
from partwise import _core
from partwise.models.types import (
    ClassModel,
    Component,
    Convolution,
    EdgeHead,
    Family,
    FeatureSpec,
    Part,
    Rigid,
    Screen,
    StarModel,
    Suppression,
)


def texture(height, width, seed=0, channels=3):
    noise = gaussian_filter(
        np.random.default_rng(seed).normal(size=(height, width, channels)), (2, 2, 0)
    )
    return (128 + 400 * noise).clip(0, 255).astype(np.uint8)


def discs(count, seed=0, size=160, radii=(14, 24), per_image=3, label="disc"):
    """Bright discs on dim texture: the quickest thing to train on."""
    rng, images, boxes = np.random.default_rng(seed), [], []
    for index in range(count):
        picture = Image.fromarray(texture(size, size, seed + index) // 3)
        pitch = size / per_image
        centres = (
            np.column_stack([np.arange(per_image), rng.permutation(per_image)]) + 0.5
        ) * pitch
        radius = rng.uniform(*radii, (per_image, 1))
        boxes.append(np.hstack([centres - radius, centres + radius]))
        for box in boxes[-1]:
            ImageDraw.Draw(picture).ellipse(box.tolist(), (230, 200, 180))
        images.append(np.asarray(picture))
    return pw.Dataset.of(images, boxes, label)


def wedges_and_discs(count, seed=0):
    """A disc and two wedges, at any quarter turn, on dim texture."""
    rng, images, boxes = np.random.default_rng(seed), [], []
    for index in range(count):
        picture = Image.fromarray(texture(160, 160, seed + index) // 3)
        centres = np.column_stack([np.arange(3), rng.permutation(3)]) * 52 + 28
        boxes.append(np.hstack([centres - 20, centres + 20]))
        canvas = ImageDraw.Draw(picture)
        canvas.ellipse(boxes[-1][0].tolist(), (230, 200, 180))
        for centre in centres[1:]:
            corners = np.array([-20 + 20j, 20 + 20j, -20j]) * 1j ** rng.integers(4)
            canvas.polygon([tuple(centre + np.array([c.real, c.imag])) for c in corners], "white")
        images.append(np.asarray(picture))
    return pw.Dataset.of(images, boxes, [["disc", "wedge", "wedge"]] * count)


def dim(image):
    """As a microscope would: 16 bits, of which few are used."""
    return (300 + 3 * image[..., 0].astype(np.uint16)).astype(np.uint16)


def coarse_colour(pixels):
    """The simplest backbone: the mean colour of each block."""
    return pixels.reshape(pixels.shape[0] // 16, 16, -1, 16, 3).mean(axis=(1, 3))


def write_coco(data, folder, name="train"):
    (folder / "images").mkdir(parents=True, exist_ok=True)
    names = list(data.classes)
    document = {
        "images": [],
        "annotations": [],
        "categories": [{"id": i, "name": label} for i, label in enumerate(names)],
    }
    for number, sample in enumerate(data):
        file = f"images/{name}-{number}.png"
        Image.fromarray(sample.image).save(folder / file, compress_level=1)
        document["images"].append({"id": number, "file_name": file})
        for (x1, y1, x2, y2), label in zip(sample.boxes.tolist(), sample.labels, strict=True):
            box = [x1, y1, x2 - x1, y2 - y1]
            entry = {"image_id": number, "category_id": names.index(label), "bbox": box}
            document["annotations"].append(entry)
    (folder / f"{name}.json").write_text(json.dumps(document))
    return folder / f"{name}.json"


def write_huge(path, pieces):
    """A tiled TIFF, too wide to read at once, that is black but for 512 x 512 `pieces`, by x."""
    tiles = map(pieces.get, range(0, 133_120, 512))
    tifffile.imwrite(path, tiles, shape=(512, 133_120, 3), dtype=np.uint8, tile=(512, 512))
    return path


def random_star(seed=0, features=None, **settings):
    """Two components of two parts each, with random weights."""
    rng, features = np.random.default_rng(seed), features or FeatureSpec(8, 2, 1)

    def weights(rows, columns):
        return rng.normal(0, 0.03, (rows, columns, features.channels)).astype(np.float32)

    def part(rows, columns):
        anchor = int(rng.integers(2 * columns - 2)), int(rng.integers(2 * rows - 2))
        return Part(weights(3, 3), anchor, (0.02, 0.01, 0.03, -0.02), scale_cost=0.02)

    components = tuple(
        Component(weights(r, c), (0, 0, c, r), (part(r, c), part(r, c)), 0.1, (0.05, -0.05))
        for r, c in ((4, 3), (3, 5))
    )
    return StarModel(features, components, **{"first_level": 0, "padding": (5, 4), **settings})


def random_head(width=48, dilations=(1, 2), grid=7):
    rng = np.random.default_rng(0)

    def layer(rows, columns, dilation=0):
        weights, bias = rng.normal(0, rows**-0.5, (rows, columns)), rng.normal(0, 0.1, columns)
        return Convolution(weights.astype(np.float32), bias.astype(np.float32), dilation)

    layers = layer(56, width), *(layer(9 * width, width, d) for d in dilations), layer(width, 16)
    return EdgeHead(grid, 1.5, np.full(56, 40, np.float32), np.full(56, 0.02, np.float32), layers)


def detector_of(star, name="thing", **more):
    only = ClassModel(name=name, suppression=Suppression(), slope=1.0, intercept=0.0, threshold=0.5)
    return pw.Detector.of([Family(classes=(only,), star=star, **more)])


def with_rigid(star, slack=9.0, gate=-np.inf):
    """Random rigid filters, whose screens are `slack` more lenient than their own responses."""
    rng, channels = np.random.default_rng(1), star.features.channels
    basis = np.c_[rng.integers(-30, 31, (8, channels)) / 64, np.full(8, 0.5)].astype(np.float32)

    def screen(root):
        return Screen(rng.normal(0, 0.1, (*root.shape[:2], 8)).astype(np.float32), gate)

    components = tuple(
        replace(c, rigid=Rigid(-c.root, 0.2, slack), screen=screen(c.root)) for c in star.components
    )
    return replace(star, components=components, screen_basis=basis)


def assert_same_detections(first, second):
    assert len(first) == len(second) > 0
    for field in fields(first):
        ours, theirs = getattr(first, field.name), getattr(second, field.name)
        if field.name in ("reading", "classes"):
            continue
        if field.name == "parts":
            ours, theirs = np.vstack(ours), np.vstack(theirs)
        np.testing.assert_array_equal(ours, theirs)


def shapes(count, seed=0, names=("disc", "square", "wedge")):
    """Cut-outs of noisy shapes, `count` of each, and their labels."""
    rng, images = np.random.default_rng(seed), []
    for index, name in enumerate(names * count):
        picture = Image.fromarray(texture(64, 64 + 24 * (index % 2), seed + index) // 2)
        x1, y1, x2, y2 = np.array([0.2, 0.2, 0.8, 0.8]) * (picture.size * 2) + rng.uniform(-5, 5, 4)
        canvas, colour = ImageDraw.Draw(picture), tuple(rng.integers(170, 255, 3).tolist())
        if name == "wedge":
            canvas.polygon([x1, y2, x2, y2, (x1 + x2) / 2, y1], colour)
        elif name != "background":
            (canvas.ellipse if name == "disc" else canvas.rectangle)([x1, y1, x2, y2], colour)
        images.append(np.asarray(picture))
    return images, list(names * count)


def threads_in_a_task(*_):
    return _core.thread_count(), {pool["num_threads"] for pool in threadpool_info()}, os.getpid()
