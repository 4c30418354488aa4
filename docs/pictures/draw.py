"""Makes the manual's pictures again. Run it in the folder that `partwise demo` wrote.

It needs the extra `test`, scikit-image, and Chromium on the path.
"""

import shutil
import subprocess
import sys
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import skimage.data
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from PIL import Image
from playwright.sync_api import Page, expect, sync_playwright

import partwise as pw
from partwise import _core
from partwise.cli.demo import demo_data
from partwise.report.pictures import hog_picture

HERE = Path(__file__).parent
BLUE, ORANGE, YELLOW, CYAN = "#2b6cb0", "#dd6b20", "#ffc400", "#00c8ff"


def panels(titles: list[str], height: float, width: float = 10) -> tuple[Figure, Any]:
    figure = Figure((width, height), layout="constrained")
    all_axes = figure.subplots(1, len(titles), subplot_kw={"xticks": [], "yticks": []})
    for axes, title in zip(all_axes, titles, strict=True):
        axes.set_title(title, fontsize=11)
    return figure, all_axes


def outline(axes: Axes, boxes: np.ndarray, colour: str, width: float) -> None:
    for box in boxes:
        axes.add_artist(Rectangle(box[:2], *(box[2:] - box[:2]), fill=False, ec=colour, lw=width))


def pipeline(detector: pw.Detector, image: np.ndarray) -> None:
    titles = ["1. Photo", "2. Features", "3. Filters: candidates", "4. Kernel: scores", "5. Boxes"]
    figure, (photo, features, filters, kernel, final) = panels(titles, 2.15, 12)
    for axes in (photo, filters, kernel, final):
        axes.imshow(image)
    features.imshow(hog_picture(pw.hog(image, cell=16)), cmap="gray", vmax=0.9)
    family = detector.families_[0]
    search = _core.StarSearch(family.star)
    pyramid = search.pyramid(image)
    candidates = search.search(pyramid, family.star.min_margin, family.kernel.pre_nms_iou)
    outline(filters, candidates.boxes, YELLOW, 0.7)
    scored = detector.detect(image, threshold=0, overlap=1, regress_boxes=False)
    for box, score in zip(scored.boxes, scored.scores, strict=True):
        outline(kernel, box[None], YELLOW, 0.1 + 1.6 * score)
    outline(final, detector.detect(image).boxes, YELLOW, 2)
    figure.savefig(HERE / "pipeline.jpg", dpi=120)


def structure(detector: pw.Detector, image: np.ndarray, train: pw.Dataset) -> None:
    why = detector.explain(image)[0]
    titles = ["A candidate", "The most alike training example", "What each term adds to the margin"]
    figure, (ours, theirs, terms) = panels(titles, 3.4)
    like = detector.detect(example := train[why.family.kernel.support_images[_closest(why)]].image)
    like = like[[_core.nearest(why.supports[0].box[None], like.boxes)[1][0]]]
    for axes, pixels, found in ((ours, image, why.detection), (theirs, example, like)):
        axes.imshow(pixels)
        outline(axes, found.boxes, YELLOW, 2)
        outline(axes, found.parts[0], CYAN, 1)
        for number, box in enumerate(found.parts[0], 1):
            axes.text(box[0] + 1, box[1] + 1, str(number), color=CYAN, va="top")
        x1, y1, x2, y2 = found.boxes[0]
        axes.set(xlim=(x1 - 15, x2 + 15), ylim=(y2 + 10, y1 - 10))
    terms.barh(range(len(why.terms)), list(why.terms.values()), color=BLUE)
    terms.set_yticks(range(len(why.terms)), list(why.terms), fontsize=8)
    terms.invert_yaxis()
    figure.savefig(HERE / "structure.jpg", dpi=110)


def _closest(why: Any) -> int:
    return int(np.argmax((why.family.kernel.support_boxes == why.supports[0].box).all(axis=1)))


def pyramid_match() -> None:
    rng = np.random.default_rng(8)
    ours = rng.uniform(0.4, 7.6, (7, 2))
    theirs = np.clip(ours + rng.normal(0, 0.8, ours.shape), 0.2, 7.8)
    figure, all_axes = panels([" "] * 3, 3.8)
    before = 0
    for axes, side in zip(all_axes, (1, 2, 4), strict=True):
        edges = np.arange(0, 9, side)
        shared = np.minimum(*(np.histogram2d(*own.T, edges)[0] for own in (ours, theirs)))
        axes.pcolormesh(edges, edges, shared.T > 0, cmap="YlGn", vmin=0, vmax=4, ec="lightgrey")
        axes.plot(*ours.T, "o", color=BLUE)
        axes.plot(*theirs.T, "s", color=ORANGE)
        new, before = int(shared.sum()) - before, int(shared.sum())
        axes.set(title=f"New pairs: {new}, each worth {1 / side:g}", aspect=1)
    figure.savefig(HERE / "pyramid-match.png", dpi=90)


def object_to_class() -> None:
    rng = np.random.default_rng(1)
    figure, all_axes = panels(
        [f"Responses of the {o} filter" for o in ("bed", "sink", "lamp")], 3.5
    )
    for axes, apart in zip(all_axes, (3.5, 3, 1), strict=True):
        image = np.array([0.6, 1.6])
        for name, colour, shift in (("bedrooms", BLUE, 0), ("kitchens", ORANGE, apart)):
            points = rng.normal([shift, 0], 0.55, (9, 2))
            nearest = points[np.linalg.norm(points - image, axis=1).argmin()]
            axes.plot(*points.T, "o", color=colour, label=name)
            axes.plot(*np.array([image, nearest]).T, "--", color=colour)
        axes.plot(*image, "k*", ms=14, label="a new image")
        axes.set(xlim=(-1.6, 5), ylim=(-2.6, 2.6), aspect=1)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=3)
    figure.savefig(HERE / "object-to-class.png", dpi=90)


def coins() -> None:
    image = skimage.data.coins()
    upper = [[22, 34, 67, 74], [81, 39, 120, 74], [132, 29, 179, 74]]
    lower = [[25, 104, 67, 145], [84, 107, 122, 145], [134, 110, 174, 145]]
    corner = pw.Dataset.of([image], [upper + lower], "coin")[0]
    corner = replace(corner, finished=np.array([[0.0, 0, 183, 160]]))
    found = pw.Detector().fit(pw.Dataset([corner])).detect(image)
    figure, both = panels(["Mark 6 coins in one corner", f"It finds all {len(found)}"], 3.3, 7.6)
    for axes, boxes, colour in zip(both, (corner.boxes, found.boxes), (CYAN, YELLOW), strict=True):
        axes.imshow(image, cmap="gray")
        outline(axes, boxes, colour, 1.5)
    figure.savefig(HERE / "coins.jpg", dpi=120, bbox_inches="tight")


def drag(page: Page, box: np.ndarray) -> None:
    script = """async (point) => {
        const { canvas, toScreen } = await import('./view.js');
        await new Promise(requestAnimationFrame);
        const { x, y } = canvas.getBoundingClientRect();
        return toScreen(point).map((at, i) => at + [x, y][i]);
    }"""
    page.mouse.move(*page.evaluate(script, box[:2].tolist()))
    page.mouse.down()
    page.mouse.move(*page.evaluate(script, box[2:].tolist()), steps=2)
    page.mouse.up()


def tutorial(train: pw.Dataset) -> None:
    command = [sys.executable, "-m", "partwise", "label", "photos", "--no-browser"]
    server = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
    with server, sync_playwright() as playwright, ExitStack() as stack:
        stack.callback(server.terminate)
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1000, "height": 600})
        page.goto(server.stdout.readline().strip())
        expect(page.locator("#name")).not_to_be_empty()
        page.keyboard.press("n")
        page.keyboard.type("figure\n")
        for done in range(3):
            name = page.inner_text("#name")
            for box in train[int(name[:2]) - 1].boxes:
                drag(page, box)
            if done == 0:
                page.wait_for_timeout(2000)
                page.screenshot(path=HERE / "tutorial-marking.jpg", quality=80)
            page.keyboard.press("Enter")
            expect(page.locator("#name")).not_to_have_text(name)
        page.wait_for_timeout(10_000)
        while "Accept" not in page.inner_text("#finish-text"):
            page.get_by_role("button", name="Next").first.click()
            page.wait_for_timeout(2000)
        page.screenshot(path=HERE / "tutorial-suggestions.jpg", quality=80)


def main() -> None:
    detector, (train, test) = pw.load("figure.partwise"), demo_data()
    busiest = sorted(test, key=lambda sample: -len(sample.boxes))[:3]
    pipeline(detector, busiest[0].image)
    structure(detector, busiest[0].image, train)
    pw.figures.components(detector)[0].savefig(HERE / "parts.png", dpi=90)
    coins()
    pyramid_match()
    object_to_class()
    drawn = [detector.detect(sample.image).draw(sample.image) for sample in busiest]
    Image.fromarray(np.hstack(drawn)).save(HERE / "tutorial-found.jpg", quality=85)
    if not Path("photos/partwise-labels.json").exists():
        tutorial(train)


if __name__ == "__main__":
    main()
