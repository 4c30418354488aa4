import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from partwise.detection.evaluation import FALSE_ALARM, HIT, IGNORED, Ranking, Truth, judge


def coco_ap50(images):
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
    scorer.params.maxDets, scorer.params.iouThrs = [10**6], np.array([0.5])
    scorer.evaluate()
    scorer.accumulate()
    return scorer.eval["precision"][0, :, 0, 0, 0].mean()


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
            (boxes, -np.sort(-rng.random(detections).round(2)), Truth(truth, crowd, crowd))
        )
    assert Ranking.of(images).average_precision() == pytest.approx(coco_ap50(images), abs=1e-9)


def test_difficult_boxes_count_neither_way():
    boxes = np.array([[0, 0, 10, 10], [20, 20, 30, 30], [0, 0, 10, 10.0]])
    truth = Truth(boxes[:2], np.array([False, True]), np.zeros(2, bool))
    assert judge(boxes, truth).tolist() == [HIT, IGNORED, FALSE_ALARM]
    score = Ranking.of([(boxes, np.array([0.9, 0.8, 0.7]), truth)]).score(0.5)
    assert (score.ap50, score.precision, score.recall, score.objects) == (1, 0.5, 1, 1)


def test_the_counting_error_is_by_image():
    box, no = np.array([[0.0, 0, 9, 9]]), np.zeros(1, bool)
    one = Truth(box, no, no)
    ranking = Ranking.of(
        [(box.repeat(4, axis=0), np.array([0.9, 0.8, 0.7, 0.1]), one), (box[:0], np.zeros(0), one)]
    )
    score = ranking.score(0.5)
    assert (score.count_error, score.count_bias) == (1.5, 0.5)
