import copy
import multiprocessing
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

import partwise as pw
from partwise import _core
from partwise.data.boxes import areas
from support import assert_same_detections, detector_of, random_star
from systems import WINDOWS
from twins import overlaps


def test_it_finds_the_figures(detector, figures, instruction_set):
    score = detector.evaluate(figures[1]).classes["figure"]
    assert score.ap50 > 0.85
    assert min(score.precision, score.recall) > 0.7


def test_the_default_search_agrees_with_the_exhaustive_one(detector, figures):
    assert (
        detector.evaluate(figures[1]).ap50
        > detector.evaluate(figures[1], exhaustive=True).ap50 - 0.05
    )


def test_detections_index_like_arrays(detector, figures):
    image = figures[1][0].image
    found = detector.detect(image, threshold=0)
    assert (np.diff(found.scores) <= 0).all()
    assert (found.boxes >= 0).all() and (found.boxes <= [400, 300, 400, 300]).all()
    assert_same_detections(
        found[found.scores >= detector.models_[0].threshold], detector.detect(image)
    )
    assert found[0].labels.tolist() == ["figure"]
    assert found[0].parts[0].shape[1] == 4
    assert len(list(found)) == len(found)
    assert found[:0].to_records() == []


def test_drawing_marks_a_copy(detector, figures):
    picture = Image.fromarray(figures[1][0].image)
    found = detector.detect(picture)
    assert np.any(np.asarray(found.draw(picture)) != figures[1][0].image)
    np.testing.assert_array_equal(found[:0].draw(picture), figures[1][0].image)


def test_sizes_change_the_range_searched(detector, figures):
    sample = figures[1][0]
    small = np.pad(pw.resize(sample.image, 0.22), ((0, 240), (0, 320), (0, 0)), "edge")
    assert overlaps(detector.detect(small).boxes, sample.boxes * 0.22).max(initial=0) < 0.5
    assert overlaps(detector.detect(small, min_size=8).boxes, sample.boxes * 0.22).max() > 0.5
    linear = detector_of(random_star(min_margin=-9))
    found = linear.detect(sample.image, threshold=0, min_size=55, max_size=85)
    inside = found[(found.boxes > 0).all(axis=1) & (found.boxes[:, 2:] < [400, 300]).all(axis=1)]
    sizes = np.sqrt(areas(inside.boxes))
    assert 50 < sizes.min() < sizes.max() < 95


def test_overlap_limits_what_is_kept():
    pixels = np.random.default_rng(0).random((90, 120))
    for limit in (0.1, 0.6):
        boxes = (
            detector_of(random_star(min_margin=-9)).detect(pixels, threshold=0, overlap=limit).boxes
        )
        assert limit - 0.1 < np.triu(overlaps(boxes, boxes), 1).max() <= limit + 1e-3


def test_detect_many_streams_in_order_from_a_reused_buffer(detector, figures):
    images, read = [sample.image for sample in figures[0]], []

    def camera():
        frame = np.empty_like(images[0])
        for image in images:
            frame[:] = image
            read.append(1)
            yield frame

    pw.set_threads(2)
    for index, found in enumerate(detector.detect_many(camera(), threshold=0)):
        assert len(read) <= index + 6
        assert_same_detections(found, detector.detect(images[index], threshold=0))


def test_combined_models_find_what_each_finds_alone(detector, figures):
    image = figures[1][0].image
    wide = replace(random_star(2, min_margin=0.5), padding=(9, 9))
    members = [detector, detector_of(random_star(1, min_margin=0.5), "a"), detector_of(wide, "b")]
    together = pw.Detector.combine(members).detect(image, threshold=0)
    for member in members:
        assert_same_detections(
            together[together.labels == member.classes_[0]], member.detect(image, threshold=0)
        )
    with pytest.raises(pw.PartwiseError, match="several of the models find figure"):
        pw.Detector.combine([detector, detector])


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_it_works_pickled_copied_in_threads_and_in_a_new_process(detector, figures):
    image = figures[1][0].image
    expected = detector.detect(image)
    results = [
        pickle.loads(pickle.dumps(detector)).detect(image),
        copy.deepcopy(detector).detect(image),
    ]
    with ThreadPoolExecutor(4) as pool:
        results += pool.map(detector.detect, [image] * 8)
    with multiprocessing.get_context("spawn" if WINDOWS else "fork").Pool(1) as processes:
        results.append(processes.apply_async(detector.detect, [image]).get(timeout=60))
    for found in results:
        assert_same_detections(found, expected)


def test_running_a_model_imports_no_training_code(model_file):
    program = (
        "import sys, numpy, partwise;"
        f"partwise.load({str(model_file)!r}).detect(numpy.zeros((99, 99)));"
        "print([name for name in ('sklearn', 'scipy', 'matplotlib') if name in sys.modules])"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "[]"


@pytest.mark.parametrize(
    "options",
    [
        {"threshold": 2},
        {"threshold": np.nan},
        {"min_size": 0},
        {"max_size": -1},
        {"overlap": 7},
        {"channels": "yuv"},
    ],
)
def test_a_bad_option_is_named(detector, options):
    with pytest.raises(pw.PartwiseError, match=f"{next(iter(options))} is"):
        detector.detect(np.zeros((99, 99)), **options)


def test_misuse_is_explained(detector, figures):
    with pytest.raises(pw.PartwiseError, match="call fit"):
        pw.Detector().detect(np.zeros((9, 9)))
    with pytest.raises(pw.PartwiseError, match="has no boxes of figure"):
        detector.evaluate([figures[1][0].image], [[[0, 0, 9, 9]] * 2], [["cat", "dog"]])
    with pytest.raises(ValueError, match="offers"):
        _core.use_instruction_set("mmx")
