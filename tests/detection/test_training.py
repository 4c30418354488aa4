from dataclasses import replace

import numpy as np
import pytest
from PIL import Image, ImageDraw

import partwise as pw
from partwise import _core
from partwise.data.sample import Sample
from partwise.images.pixels import read_pixels
from partwise.models.pruning import with_cutoffs
from support import discs, texture


def test_the_model_depends_on_neither_threads_nor_memory(figures, model_file, tmp_path):
    for threads, memory in ((1, 0), (3, 10)):
        pw.set_threads(threads)
        trained = pw.Detector(memory_mb=memory).fit(figures[0])
        trained.memory_mb = pw.Detector().memory_mb
        trained.save(tmp_path / "again")
        assert (tmp_path / "again").read_bytes() == model_file.read_bytes()


def test_out_of_fold_scores_are_not_those_of_the_training_images():
    """Boxes on nothing can be learned by heart, but not predicted."""
    data = discs(20)
    noise = pw.Dataset(
        [
            replace(s, image=texture(160, 160, 50 + i), boxes=s.boxes + i % 7)
            for i, s in enumerate(data)
        ]
    )
    trained = pw.Detector().fit(noise)
    assert trained.validation_.ap50 < 0.5 < trained.evaluate(noise).ap50


def arrows(count, seed, left=False):
    rng, images, boxes = np.random.default_rng(seed), [], []
    for index in range(count):
        picture = Image.fromarray(texture(140, 200, seed + index) // 3)
        x, y = rng.integers(10, [140, 80])
        base, tip = (x + 50, x) if left else (x, x + 50)
        ImageDraw.Draw(picture).polygon([base, y, tip, y + 25, base, y + 50], "white")
        images.append(picture)
        boxes.append([[x, y, x + 50, y + 50]])
    return images, boxes


def test_mirror_images_are_found_unless_direction_matters():
    images, boxes = arrows(12, 0)
    assert (
        pw.Detector()
        .fit(images, boxes)
        .evaluate(*arrows(9, 99, left=True))
        .classes["object"]
        .recall
        == 1
    )
    for mirror in (False, None):  # Validation finds the unlabelled mirror images by itself.
        directed = pw.Detector(mirror=mirror)
        directed.fit(images + arrows(6, 50, left=True)[0], boxes + [[]] * 6)
        assert directed.evaluate(*arrows(9, 99)).classes["object"].recall == 1
        assert directed.evaluate(*arrows(9, 99, left=True)).classes["object"].recall == 0


def test_several_classes_share_one_model(figures):
    data = pw.Dataset([*figures[0].samples[:15], *discs(10)])
    trained = pw.Detector().fit(data)
    assert trained.classes_ == ["disc", "figure"]
    assert trained.families_[0].star.features == trained.families_[1].star.features
    assert (
        min(trained.evaluate(pw.Dataset([*figures[1], *discs(5, seed=99)])).per_class.values())
        > 0.7
    )
    assert pw.Detector(["disc"]).fit(data).classes_ == ["disc"]


def test_no_box_stops_training():
    odd = [
        [5, 5, 5, 5],
        [70, 9, 70, 9],
        [300, 300, 340, 340],
        [0, 0, 160, 160],
        [3, 80, 158, 83],
        [50, 50, 53, 53],
        [-30, 100, 20, 190],
    ]
    data = pw.Dataset(
        [*discs(10), Sample.of(texture(160, 160), odd, "disc"), Sample.of(texture(1, 1), [])]
    )
    with pytest.warns(pw.PartwiseWarning, match="skipped 3 boxes") as caught:
        trained = pw.Detector().fit(data)
    assert len(caught) == 1
    assert trained.evaluate(discs(5, seed=99)).ap50 > 0.9


@pytest.mark.parametrize(
    "box", [[0, 0, 160, 120], [10, 55, 150, 61], [78, 2, 83, 118], [70, 70, 76, 76]]
)
@pytest.mark.filterwarnings("ignore:.*no background")
def test_a_class_of_extreme_boxes_is_learned(box):
    images = [texture(120, 160, seed) // 3 for seed in range(6)]
    for image in images:
        image[box[1] + 1 : box[3] - 1, box[0] + 1 : box[2] - 1] = 250
    assert pw.Detector().fit(images[:5], [[box]] * 5).evaluate(images[5:], [[box]]).ap50 == 1


def test_one_image_is_enough():
    trained = pw.Detector().fit(discs(1, size=480, per_image=9))
    assert trained.evaluate(discs(3, seed=99)).classes["disc"].recall > 0.8


@pytest.mark.parametrize("flag", ["crowd", "difficult"])
def test_ignored_boxes_are_neither_objects_nor_background(flag):
    data = [replace(sample, **{flag: np.array([False, True, True])}) for sample in discs(12)]
    trained = pw.Detector().fit(pw.Dataset(data))
    assert trained.validation_.classes["disc"].objects == 12
    assert trained.evaluate(discs(5, seed=99), threshold=0.5).classes["disc"].recall > 0.9


def test_a_scarce_class_is_left_out_with_a_warning():
    with pytest.warns(pw.PartwiseWarning, match=r"left out 'rare' \(3\)"):
        assert pw.Detector().fit(pw.Dataset([*discs(4), *discs(1, label="rare")])).classes_ == [
            "disc"
        ]


def test_mistakes_are_found_before_the_long_work(tmp_path, monkeypatch):
    monkeypatch.setattr("partwise.detection.training.train._train_family", None)
    Image.fromarray(texture(200, 200)).save(tmp_path / "cut.jpg")
    (tmp_path / "cut.jpg").write_bytes((tmp_path / "cut.jpg").read_bytes()[:2000])
    for data, classes, message in [
        (discs(1), None, r"too few usable boxes of 'disc' \(3\)"),
        (pw.Dataset([]), None, "too few usable boxes"),
        (discs(3), ["dsic"], "no class 'dsic'; choose among disc"),
        (
            pw.Dataset([*discs(3), Sample.of(tmp_path / "gone.jpg", [])]),
            None,
            "gone.jpg: no such image",
        ),
        (
            pw.Dataset([*discs(3), Sample.of(tmp_path / "cut.jpg", [])]),
            None,
            "cut.jpg: cannot be read",
        ),
    ]:
        with pytest.raises(pw.PartwiseError, match=message):
            pw.Detector(classes).fit(data)


@pytest.mark.parametrize(("task", "least"), [("pennfudan", 0.86), ("raccoon", 0.68)])
def test_real_photographs(shared, task, least):
    train, test = (
        pw.load_dataset(shared / "data" / task, split=name) for name in ("train", "test")
    )
    detector = pw.Detector().fit(train)
    assert detector.evaluate(test).ap50 > least

    # The cutoffs must let nearly every window through that its parts would lift over the minimum.
    star, counts = detector.families_[0].star, np.zeros(2)
    search = _core.StarSearch(star)
    for sample in test:
        pixels = read_pixels(sample.image)
        pyramid = search.pyramid(pixels, pixels.shape[1::-1], 0)
        for i, own in enumerate((search, _core.StarSearch(without_cutoffs(star)))):
            counts[i] += np.count_nonzero(own.search(pyramid, star.min_margin).rigid == 0)
    assert counts[0] > 0.92 * counts[1]


def without_cutoffs(star):
    components = (with_cutoffs(own, [-np.inf] * len(own.parts)) for own in star.components)
    return replace(star, components=tuple(components))


def touching_cells(columns, rows, seed):
    """Cells of 12 pixels in staggered rows, each touching its neighbours."""
    rng = np.random.default_rng(seed)
    y, x = np.indices((rows, columns)).reshape(2, -1)
    centres = (
        np.column_stack([12 * x + 6 * (y % 2), 10.5 * y]) + 20 + rng.uniform(-0.7, 0.7, (len(x), 2))
    )
    boxes = np.hstack([centres - 6, centres + 6])
    picture = Image.new("L", (4 * (12 * columns + 40), 4 * (11 * rows + 40)), 30)
    for box in boxes:
        ImageDraw.Draw(picture).ellipse((4 * box).tolist(), int(rng.integers(150, 230)))
    pixels = np.asarray(picture.reduce(4))
    return (pixels + rng.integers(0, 20, pixels.shape)).astype(np.uint8), boxes


def test_a_thousand_touching_cells_are_counted():
    trained = pw.Detector().fit(
        *zip(*(touching_cells(7, 6, seed) for seed in range(8)), strict=True)
    )
    assert len(trained.detect(touching_cells(40, 25, 99)[0])) == pytest.approx(1000, rel=0.05)
