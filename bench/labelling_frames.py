"""How smoothly the labelling page pans and zooms, with 2,000 boxes on 50 megapixels."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image
from playwright.sync_api import sync_playwright
from sklearn.datasets import load_sample_image

import partwise as pw
from common import header, row

# One event of the mouse for each frame. It gives the milliseconds between the frames.
FRAMES = """async (zooming) => {
    const { canvas, toScreen } = await import('./view.js');
    const at = (i) => ({ clientX: 500 + 200 * Math.sin(i / 10), clientY: 400, bubbles: true });
    const held = { pointerId: 1, button: 2, buttons: 2 };
    const point = (type, i) => canvas.dispatchEvent(new PointerEvent(type, { ...at(i), ...held }));
    const times = [];
    if (!zooming) point('pointerdown', 0);
    for (let i = 0; i < 120; i++) {
        const deltaY = i < 60 ? -25 : 25;
        if (zooming) canvas.dispatchEvent(new WheelEvent('wheel', { ...at(0), deltaY }));
        else point('pointermove', i);
        times.push([await new Promise(requestAnimationFrame), toScreen([0, 0])[0]]);
    }
    if (!zooming) point('pointerup', 0);
    return times;
}"""


def write_slide(folder: Path) -> Path:
    image = folder / "slide.jpg"
    Image.fromarray(np.tile(load_sample_image("china.jpg"), (14, 13, 1))).save(image)
    corners = np.random.default_rng(0).uniform(0, [8200, 5900], (2000, 2))
    pw.Dataset.of([image], [np.hstack([corners, corners + 70])]).export("coco", folder / "a.json")
    return folder


def main() -> None:
    header("Movement", "Median frame, ms", "95th percentile")
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        command = [sys.executable, "-m", "partwise", "label", write_slide(Path(folder))]
        options = ["--no-browser", "--backbone", "hog", "--threads", "1"]
        with subprocess.Popen([*command, *options], stdout=subprocess.PIPE, text=True) as server:
            try:
                browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
                page = browser.new_page(viewport={"width": 1400, "height": 900})
                page.goto(server.stdout.readline().strip() + "#0")
                page.get_by_text("2000").first.wait_for()
                page.wait_for_timeout(5000)
                for name in ("pan", "zoom"):
                    times, places = np.transpose(page.evaluate(FRAMES, name == "zoom"))
                    assert len(set(places)) > 30, "the view did not move"
                    row(name, *(f"{ms:.0f}" for ms in np.percentile(np.diff(times), [50, 95])))
            finally:
                server.kill()


if __name__ == "__main__":
    main()
