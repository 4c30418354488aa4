import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from partwise.detection.evaluation import FALSE_ALARM, HIT, IGNORED, Ranking, Truth, judge


def coco_precisions(images):
    def entries(boxes, **columns):
        return [
            {"category_id": 1, "bbox": [x1, y1, x2 - x1, y2 - y1], "area": 1}
            | {name: values[i].item() for name, values in columns.items()}
            for i, (x1, y1, x2, y2) in enumerate(boxes.tolist())
        ]

    truths, results = [], []
    for number, (boxes, scores, truth) in enumerate(images):
        truths += [e | {"image_id": number} for e in entries(truth.boxes, iscrowd=truth.crowd)]
        results += [e | {"image_id": number} for e in entries(boxes, score=scores)]
    coco = COCO()
    coco.dataset = {
        "info": {},
        "images": [{"id": number} for number in range(len(images))],
        "categories": [{"id": 1}],
        "annotations": [entry | {"id": number} for number, entry in enumerate(truths, 1)],
    }
    coco.createIndex()
    scorer = COCOeval(coco, coco.loadRes(results), "bbox")
    scorer.params.maxDets = [10**6]
    scorer.evaluate()
    scorer.accumulate()
    return scorer.eval["precision"][:, :, 0, 0, 0].mean(axis=1)


@given(st.integers(1, 5), st.integers(1, 150), st.integers(0, 2**31))
def test_ap_equals_pycocotools_without_its_cap(image_count, detections, seed):
    rng, images = np.random.default_rng(seed), []
    for _ in range(image_count):
        corners = rng.integers(0, 60, (rng.integers(1, 30), 2))
        truth = np.hstack([corners, corners + rng.integers(15, 30, corners.shape)]).astype(float)
        crowd = (rng.random(len(truth)) < 0.15) & (np.arange(len(truth)) > 0)
        boxes = truth[rng.integers(len(truth), size=detections)] + rng.integers(
            -6, 7, (detections, 4)
        )
        images.append(
            (
                boxes,
                -np.sort(-rng.random(detections).round(2)),
                Truth(truth, crowd, crowd, 0 * crowd),
            )
        )
    score, expected = Ranking.of(images).score(0), coco_precisions(images)
    assert (score.ap50, score.ap) == pytest.approx((expected[0], expected.mean()), abs=1e-9)


def test_difficult_boxes_count_neither_way():
    boxes = np.array([[0, 0, 10, 10], [20, 20, 30, 30], [0, 0, 10, 10.0]])
    truth = Truth(boxes[:2], np.array([False, True]), np.zeros(2, bool), np.zeros(2, int))
    assert judge(boxes, truth)[:, 0].tolist() == [HIT, IGNORED, FALSE_ALARM]
    score = Ranking.of([(boxes, np.array([0.9, 0.8, 0.7]), truth)]).score(0.5)
    assert (score.ap50, score.precision, score.recall, score.objects) == (1, 0.5, 1, 1)


def test_the_counting_error_is_by_image():
    box, no = np.array([[0.0, 0, 9, 9]]), np.zeros(1, bool)
    one = Truth(box, no, no, 0 * no)
    ranking = Ranking.of(
        [(box.repeat(4, axis=0), np.array([0.9, 0.8, 0.7, 0.1]), one), (box[:0], np.zeros(0), one)]
    )
    score = ranking.score(0.5)
    assert (score.count_error, score.count_bias) == (1.5, 0.5)
