"""The page, in Chromium."""

import shutil

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

import partwise as pw
from partwise import _core
from systems import KILL, limit_file_size, needs_size_limit

pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


class Tab:
    def __init__(self, page):
        self.page = page

    def at(self, x, y):
        """Where a pixel of the image is on the screen."""
        script = """async (point) => {
            const { canvas, toScreen } = await import('./view.js');
            await new Promise(requestAnimationFrame);
            const { x, y } = canvas.getBoundingClientRect();
            return toScreen(point).map((at, i) => at + [x, y][i]);
        }"""
        return self.page.evaluate(script, [float(x), float(y)])

    def drag(self, x1, y1, x2, y2, button="left"):
        start, end = self.at(x1, y1), self.at(x2, y2)
        self.page.mouse.move(*start)
        self.page.mouse.down(button=button)
        self.page.mouse.move(*end, steps=2)
        self.page.mouse.up(button=button)

    def click(self, x, y):
        self.page.mouse.click(*self.at(x, y))

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)

    def shows(self, selector, text):
        expect(self.page.locator(selector)).to_contain_text(text)

    def saved(self):
        expect(self.page.locator("#saved")).to_have_text("Saved")

    @property
    def name(self):
        return self.page.inner_text("#name")


@pytest.fixture
def visit(browser):
    """Afterwards, no tab has had an error or asked anything of another address."""
    context, faults = browser.new_context(), []

    def tab(server, number=""):
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("request", lambda r: r.url.startswith(server.address) or faults.append(r.url))
        page.goto(f"{server.address}#{number}")
        expect(page.locator("#name")).not_to_be_empty()
        return Tab(page)

    yield tab
    context.close()
    assert not faults


def test_a_whole_job(start, visit, photos, truth):
    server = start(photos, "-o", photos / "discs.partwise")
    tab = visit(server)
    tab.shows("#hint", "Suggestions begin after 3 more")
    tab.press("n")
    tab.page.keyboard.type("disc\n")
    tab.shows("#classes", "disc")
    for done in range(1, 7):
        if done <= 2:
            for box in truth[tab.name]:
                tab.drag(*box)
        else:
            server.settled(list(truth).index(name := tab.name))
            tab.shows("#finish-text", "Accept 3 and finish")
        if done == 3:
            tab.press("s")
            expect(tab.page.locator("#supports img").first).to_have_js_property("complete", True)
            tab.press("Delete")
            tab.shows("#finish-text", "Accept 2 and finish")
            tab.drag(*truth[name][0])
        before = tab.name
        tab.press("Enter")
        tab.shows("#done", f"{done} of 6")
        if done < 6:
            expect(tab.page.locator("#name")).not_to_have_text(before)
    tab.shows("#hint", "Every image is finished")
    tab.shows("#verdict", "From 18 objects")
    tab.page.get_by_role("button", name="Leave").click()
    tab.shows("#ended", "partwise-labels.json")
    server.stop(None)

    data = pw.load_dataset(photos)
    assert data.classes == {"disc": 18}
    for sample in data:
        assert _core.nearest(truth[sample.image.name], sample.boxes)[0].min() > 0.6
    assert sum(len(sample.rejected) for sample in data) == 1
    assert pw.load(photos / "discs.partwise").classes_ == ["disc"]


@pytest.mark.usefixtures("truth")
def test_leaving_at_once_names_no_file(start, visit, photos):
    server = start(photos)
    tab = visit(server)
    tab.page.get_by_role("button", name="Leave").click()
    expect(tab.page.locator("#ended")).to_be_visible()
    expect(tab.page.locator("#kept")).to_be_hidden()
    server.stop(None)


@pytest.mark.usefixtures("truth")
def test_marking_by_mouse_and_by_keys(start, visit, photos):
    server = start(photos)
    server.ask("settings", {"name": "second"})
    tab = visit(server, 0)

    def stored(boxes, kind="box"):
        tab.saved()
        assert np.reshape(server.boxes(0, kind), (-1, 4)) == pytest.approx(
            np.reshape(boxes, (-1, 4)), abs=0.6
        )

    tab.drag(60, 70, 20, 30)
    stored([20, 30, 60, 70])
    tab.click(40, 50)
    tab.drag(40, 50, 50, 55)
    stored([30, 35, 70, 75])
    tab.drag(70, 75, 90, 80)
    tab.drag(30, 50, 25, 20)
    stored([25, 35, 90, 80])
    tab.press("Alt+ArrowRight", "Alt+Shift+ArrowDown", "2")
    stored([26, 35, 91, 81])
    assert server.ask("status")["counts"] == [0, 1]
    tab.press("Delete")
    stored([])
    tab.press("Control+z", "z", "z", "z")
    stored([25, 35, 90, 80])
    tab.press("y")
    stored([26, 35, 91, 80])

    width = tab.at(1, 0)[0] - tab.at(0, 0)[0]
    tab.press("Escape", "+", "d")
    tab.drag(80, 80, 70, 70, "right")
    assert tab.at(1, 0)[0] - tab.at(0, 0)[0] == pytest.approx(1.5 * width)
    tab.click(110, 90)
    stored([110, 90, 110, 90], "dot")
    tab.press("f", "r", "Space", *["Alt+ArrowLeft"] * 5, *["Alt+ArrowDown"] * 4, "Space")
    stored([105, 90, 110, 94], "finished")

    tab.press(".")  # Undo goes back to the image that it changes.
    expect(tab.page.locator("#name")).not_to_have_text("00.png")
    tab.press("z")
    tab.shows("#name", "00.png")
    stored([], "finished")
    tab.press("g")
    tab.page.get_by_label("Part of its name").fill("04")
    tab.press("Enter")
    tab.shows("#name", "04.png")
    tab.press("?")
    tab.shows("#keys", "finish the image")


@pytest.mark.usefixtures("truth")
@needs_size_limit
def test_a_reload_a_second_tab_a_full_disk_and_a_kill(start, visit, photos):
    server = start(photos)
    first, second = visit(server, 2), visit(server, 2)
    first.drag(10, 10, 40, 40)
    first.saved()
    first.page.reload()
    first.shows("#name", "02.png")
    second.shows("#finish-text", "Finish image")

    limit_file_size(server.process.pid, 0)
    first.drag(60, 60, 90, 90)
    second.drag(100, 100, 130, 130)
    for tab in (first, second):
        tab.shows("#saved", "Not saved")
        tab.shows("#alert", "cannot be written")
    limit_file_size(server.process.pid)
    first.saved()
    second.saved()

    server.stop(KILL)
    first.shows("#alert", "does not answer")
    assert len(start(photos).boxes(2)) == 3


@pytest.mark.usefixtures("truth")
def test_names_stay_text(start, visit, photos):
    markup = '<img src=x onerror="throw 1">&amp;\''
    (photos / "00.png").rename(photos / f"{markup}.png")
    tab = visit(start(photos), 5)
    assert tab.name == f"{markup}.png"
    tab.press("n")
    tab.page.keyboard.type(f"{markup}\n")
    tab.shows("#classes", markup)
    tab.drag(10, 10, 60, 60)
    tab.press("s", "g")
    tab.shows("#selected", markup)
    tab.shows("#listing", markup)
    assert tab.page.locator("img").count() == 1
