import json
from dataclasses import replace

import numpy as np
import pytest
from scipy.io import savemat

import partwise as pw
from foreign_files import STAR, write_opencv, write_voc_release5
from partwise.detection.evaluation import Ranking, Truth
from support import assert_same_detections, texture


@pytest.mark.parametrize("write", [write_voc_release5, write_opencv])
def test_a_foreign_file_gives_the_model_that_it_holds(write, tmp_path):
    detector = pw.load(write(tmp_path / "thing"))
    star = detector.families_[0].star
    assert (detector.classes_, star.features, star.padding) == (
        ["thing"],
        STAR.features,
        STAR.padding,
    )
    for ours, theirs in zip(star.components, STAR.components, strict=True):
        np.testing.assert_allclose(ours.root, theirs.root, atol=1e-7)
        assert (ours.bias, *ours.scale_prior[:2]) == pytest.approx(
            (theirs.bias, *theirs.scale_prior)
        )
        for part, original in zip(ours.parts, theirs.parts, strict=True):
            np.testing.assert_allclose(part.weights, original.weights, atol=1e-7)
            assert (*part.anchor, *part.deformation) == pytest.approx(
                (*original.anchor, *original.deformation)
            )
    detector.save(tmp_path / "native")
    assert_same_detections(
        pw.load(tmp_path / "native").detect(texture(90, 120)), detector.detect(texture(90, 120))
    )


def test_voc_release5_windows_and_box_regression(tmp_path):
    detector = pw.load(write_voc_release5(tmp_path / "thing.mat"))
    assert detector.families_[0].star.components[0].window == (0, -1, 3, 3)
    plain, moved = (
        detector.detect(texture(200, 200), overlap=1, regress_boxes=flag) for flag in (False, True)
    )
    index = next(i for i, box in enumerate(plain.boxes) if box.min() > 40 and box.max() < 160)
    box, rows = plain.boxes[index], STAR.components[plain.components[index]].root.shape[0]
    root = box + np.array([0, 1, 0, 1]) * (box[3] - box[1]) / rows
    by_filter_number = np.vstack([root, plain.parts[index]])[::-1]
    sides = box[2:] - box[:2] - 1
    inputs = ((by_filter_number - box)[:, :2] + (by_filter_number - box)[:, 2:]) / 2 / sides
    expected = box + np.r_[inputs.ravel(), 1] @ np.arange(7) / 100 * np.tile(sides, 2)
    np.testing.assert_allclose(
        moved[moved.margins == plain.margins[index]].boxes[0], expected, atol=1e-3
    )


def test_files_that_are_no_star_models_say_so(tmp_path):
    savemat(tmp_path / "other.mat", {"x": 1})
    (tmp_path / "labels.xml").write_text("<annotation/>")
    (tmp_path / "cut.xml").write_text(
        write_opencv(tmp_path / "a").read_text().replace("2.0 2.0", "2 9")
    )
    (tmp_path / "cut.mat").write_bytes(write_voc_release5(tmp_path / "b").read_bytes()[:9000])
    for path, message in [
        (write_voc_release5(tmp_path / "loose.mat", root_stiffness=0.1), "grammar model"),
        (tmp_path / "other.mat", "holds no voc-release5 model"),
        (tmp_path / "cut.mat", "holds no voc-release5 model"),
        (tmp_path / "labels.xml", "no model of OpenCV"),
        (tmp_path / "cut.xml", "damaged OpenCV model"),
    ]:
        with pytest.raises(pw.PartwiseError, match=message):
            pw.load(path)


def test_the_published_grammar_model_is_refused(shared):
    with pytest.raises(pw.PartwiseError, match="grammar model"):
        pw.load(shared / "models/voc-release5/person_grammar_final.mat")


def test_exhaustive_search_finds_what_voc_release5_found(shared):
    matched = []
    for name, task, label in [
        ("inriaperson", "pennfudan", "person"),
        ("car", "voc2007", "car"),
        ("horse", "voc2007", "horse"),
    ]:
        detector = pw.load(shared / f"models/voc-release5/{name}_final.mat")
        samples = {s.image: s for s in pw.load_dataset(shared / "data" / task / "test.json")}
        records = [
            json.loads(line)
            for line in (shared / f"reference/{name}_detections.jsonl").read_text().splitlines()
        ]
        paths = [shared / record["image"] for record in records]
        for kind in ("windows", "regressed"):
            found = detector.detect_many(
                paths, threshold=0, exhaustive=True, regress_boxes=kind == "regressed"
            )
            ours, theirs = [], []
            for path, record, own in zip(paths, records, found, strict=True):
                boxes = np.reshape([window["box"] for window in record[kind]], (-1, 4))
                margins = np.array([window["score"] for window in record[kind]])
                near = (abs(boxes[:, None] - own.boxes).max(axis=2) <= 1) & (
                    abs(margins[:, None] - own.margins) <= 0.02
                )
                matched += near.any(axis=1)[margins > -0.5].tolist()
                ours.append((own.boxes, own.margins, Truth.of(samples[path], [label])))
                theirs.append((boxes, margins, Truth.of(samples[path], [label])))
            assert Ranking.of(ours).average_precision() == pytest.approx(
                Ranking.of(theirs).average_precision(), abs=0.005
            )
    assert np.mean(matched) >= 0.96


@pytest.mark.parametrize("file", ["opencv/inriaperson.xml", "voc-release5/inriaperson_final.mat"])
def test_pruning_loses_little(shared, file):
    detector = pw.load(shared / "models" / file)
    data = pw.load_dataset(shared / "data/pennfudan/test.json")
    data = pw.Dataset(
        [replace(s, labels=np.full(len(s.labels), detector.classes_[0])) for s in data]
    )
    assert detector.evaluate(data).ap50 >= max(
        detector.evaluate(data, exhaustive=True).ap50 - 0.01, 0.877
    )
