"""`partwise label` as a process, and what its page would ask of it."""

import json
import os
import signal
import subprocess
import sys
import time
import urllib.error
import urllib.request

from PIL import Image

from systems import KILL, WINDOWS


def write_photos(data, folder):
    """Gives each one's boxes, by its name."""
    folder.mkdir(parents=True, exist_ok=True)
    for number, sample in enumerate(data):
        Image.fromarray(sample.image).save(folder / f"{number:02}.png", compress_level=1)
    return {f"{number:02}.png": sample.boxes for number, sample in enumerate(data)}


def until(condition, seconds=120):
    end = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < end
        time.sleep(0.02)
    return result


def mark(box, kind="box", label=0):
    return {"kind": kind, "box": list(map(float, box)), "label": label}


class Running:
    def __init__(self, *arguments, backbone="hog", environment=None):
        command = [sys.executable, "-m", "partwise", "label", *map(str, arguments), "--no-browser"]
        self.process = subprocess.Popen(
            command + (["--backbone", backbone] if backbone else []),
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            env=os.environ | (environment or {}),
        )
        self.address = self.process.stdout.readline().strip()
        assert self.address, self.process.stderr.read()

    def fetch(self, path, body=None, headers=None):
        """The status, the content and the headers."""
        request = urllib.request.Request(
            path if "://" in path else self.address + path,
            None if body is None else json.dumps(body).encode(),
            {"Content-Type": "application/json"} | (headers or {}),
        )
        try:
            response = urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request)
        except urllib.error.HTTPError as refusal:
            response = refusal
        with response:
            return response.status, response.read(), response.headers

    def ask(self, path, body=None, status=200):
        got, content, _ = self.fetch(path, body)
        assert got == status, content
        return json.loads(content)

    def put(self, number, boxes, **more):
        marks = {str(list(box)): mark(box) for box in boxes}
        return self.ask(f"images/{number}", {"marks": marks, **more})

    def boxes(self, number, kind="box"):
        marks = self.ask(f"images/{number}")["marks"].values()
        return sorted(one["box"] for one in marks if one["kind"] == kind)

    def settled(self, number):
        """The image, once the model has learned from every edit and has searched it."""
        until(lambda: self.ask("status")["state"] == "idle")
        until(lambda: not self.ask(f"images/{number}/status")["searching"])
        return self.ask(f"images/{number}")

    def stop(self, how=signal.SIGINT):
        """Gives its standard error. The pipe closes only once the training process is gone too."""
        if WINDOWS and how == signal.SIGINT:  # It cannot be sent to one process.
            self.ask("leave", {})
        elif how:
            self.process.send_signal(how)
        _, errors = self.process.communicate(timeout=120)
        assert "Traceback" not in errors
        assert how == KILL or self.process.returncode == 0, errors
        return errors
