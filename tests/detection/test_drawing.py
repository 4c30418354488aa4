from dataclasses import replace

import numpy as np
import pytest

import partwise as pw
from partwise.detection.drawing import STYLES, colours_for
from support import texture


def detections(boxes, labels, classes=()):
    one = pw.Detections.of_whole_image((1, 1), "", 0.9, pw.Detections.none().reading)
    boxes = np.array(boxes, float)
    parts = np.hstack([boxes[:, :2] + 4, boxes[:, :2] + 9])[:, None]
    many = one[np.zeros(len(boxes), int)]
    return replace(many, boxes=boxes, labels=np.array(labels), parts=parts, classes=classes)


def changed(found, image, **options):
    return (np.asarray(found.draw(image, **options)) != image).any(axis=2)


def test_no_two_classes_share_a_colour():
    assert len(set(colours_for(3000))) == 3000
    image, classes = texture(200, 300), ("bus", "minibus")
    edges = [
        detections([[150, 100, 190, 140]], [name], classes).draw(image).getpixel((170, 140))
        for name in classes
    ]
    assert edges == colours_for(2)


def test_a_crowd_stays_visible():
    corners = np.indices((20, 20)).reshape(2, -1).T * 25
    found, image = detections(np.hstack([corners, corners + 20]), ["cell"] * 400), texture(500, 500)
    assert changed(found, image).mean() < 0.15 < 0.4 < changed(found, image, style="labels").mean()


def test_a_label_is_drawn_where_it_fits():
    image = texture(400, 500)
    for side, others, fits in ((150, 10, True), (20, 0, True), (20, 10, False)):
        boxes = [[200, 200, 200 + side, 200 + side], *[[20, 300, 40, 320]] * others]
        found = detections(boxes, ["thing"] * len(boxes))
        assert changed(found, image)[185:198, 200:260].any() == fits


def test_each_style_differs():
    found, image = detections([[200, 200, 300, 300]], ["thing"]), texture(400, 500)
    assert len({changed(found, image, style=style).tobytes() for style in STYLES}) == len(STYLES)
    with pytest.raises(pw.PartwiseError, match="boxes"):
        found.draw(image, style="circles")


@pytest.mark.parametrize("kind", [np.uint8, np.uint16])
def test_a_dim_image_is_brightened(kind):
    dim = (texture(100, 100).astype(kind) // 8 * (40 if kind is np.uint16 else 1)).astype(kind)
    assert np.quantile(pw.Detections.none().draw(dim), 0.99) > 190


def test_crops_and_supervision():
    found = detections([[10, 20, 30.5, 50], [0, 0, 5, 5]], ["b", "a"], ("a", "b"))
    image = texture(60, 60)
    np.testing.assert_array_equal(next(found.crops(image)), image[20:50, 10:31])
    theirs = found.to_supervision()
    assert theirs.class_id.tolist() == [1, 0] and theirs["class_name"].tolist() == ["b", "a"]
    np.testing.assert_array_equal(theirs.xyxy, found.boxes)
    assert len(found[:0].to_supervision()) == 0
