"""Where the answers of `partwise predict` go. Each is written as soon as it is there."""

import json
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from itertools import combinations
from pathlib import Path
from typing import TYPE_CHECKING, Any

from partwise._util.arrays import Array
from partwise._util.files import (
    UniqueNames,
    as_file_name,
    building,
    growing,
    real_path,
    replacing,
    require_writable,
)
from partwise.cli.console import show, tell
from partwise.data.folders import is_video
from partwise.data.sample import Sample
from partwise.detection.detections import Detections
from partwise.detection.detector import Detector
from partwise.errors import PartwiseError, counted, require_choice

if TYPE_CHECKING:
    from partwise.images.video import VideoFrame


@dataclass(frozen=True, eq=False)
class Subject:
    """An image, or one frame of a video."""

    file: Path
    image: Path | Array
    frame: "VideoFrame | None" = None


@dataclass(frozen=True, eq=False)
class Answer:
    subject: Subject
    found: Detections
    label: Any = None
    """A classifier's."""
    picture: bytes | Array = b""
    crops: Sequence[bytes] = ()


Write = Callable[[Answer], None]


@dataclass(frozen=True)
class Outputs:
    as_json: bool
    draw: Path | None
    style: str | None
    crops: Path | None
    counts: Path | None
    export: str | None
    output: Path | None

    @contextmanager
    def opened(self, model: Any, files: dict[Path, Path]) -> Iterator[Write]:
        classes, writers = [str(name) for name in model.classes_], []
        if not isinstance(model, Detector) and (self.export or "").lower() not in ("", "csv"):
            raise PartwiseError("a classifier gives no boxes; use --export csv or --json")
        if self.crops and not isinstance(model, Detector):
            raise PartwiseError("a classifier gives no boxes; leave --crops out")
        if self.style is not None:
            from partwise.detection.drawing import STYLES

            require_choice("--style", self.style, STYLES)
            if not self.draw:
                raise PartwiseError("--style is for the pictures of --draw DIR; give that too")
        for ours, theirs in combinations(filter(None, (self.counts, self.output, self.crops)), 2):
            if real_path(ours) == real_path(theirs):
                raise PartwiseError(f"{ours}: is named for two outputs; give each its own")
        with ExitStack() as stack:
            if self.draw:
                writers.append(stack.enter_context(_pictures(files, self.draw)))
            if self.crops:
                writers.append(stack.enter_context(_crops(self.crops, classes)))
            if self.export and self.output:
                writers.append(stack.enter_context(_annotations(self.export, self.output, classes)))
            if self.counts:
                videos = any(map(is_video, files))
                writers.append(stack.enter_context(_counts(self.counts, classes, videos)))

            def write(answer: Answer) -> None:
                for writer in writers:
                    writer(answer)
                show(_as_json(answer) if self.as_json else _as_text(answer))

            yield write


def _as_json(answer: Answer) -> str:
    record: dict[str, Any] = {"image": str(answer.subject.file)}
    if frame := answer.subject.frame:
        record |= {"frame": frame.number, "time": round(frame.seconds, 4)}
    if answer.label is None:
        return json.dumps(record | {"detections": answer.found.to_records()})
    return json.dumps(
        record | {"label": answer.label, "score": round(float(answer.found.scores[0]), 6)}
    )


def _as_text(answer: Answer) -> str:
    found, frame = answer.found, answer.subject.frame
    name = f"{answer.subject.file}, frame {frame.number}" if frame else answer.subject.file
    if answer.label is not None:
        return f"{name}: {answer.label} {found.scores[0]:.3f}"
    lines = [f"{name}: {counted(len(found), 'object')}"]
    for label, score, box, angle in zip(
        found.labels, found.scores, found.boxes.tolist(), found.angles, strict=True
    ):
        edges = " ".join(f"{edge:.0f}" for edge in box)
        lines.append(
            f"  {label} {score:.3f}  {edges}" + (f"  at {angle:.0f} degrees" if angle else "")
        )
    return "\n".join(lines)


@contextmanager
def _counts(path: Path, classes: list[str], videos: bool) -> Iterator[Write]:
    from partwise.data.export import csv_lines
    from partwise.data.formats.parsing import start_of

    if not (start_of(path) or b"image,class,count").startswith(
        (b"image,class,count", b"image,frame,class,count")
    ):
        raise PartwiseError(f"{path}: exists and holds no counts, so it is kept; give another name")
    with growing(path) as add:
        add(csv_lines([["image", *["frame"] * videos, "class", "count"]]))

        def write(answer: Answer) -> None:
            subject, found = answer.subject, Counter(answer.found.labels.tolist())
            place = [str(subject.file), *[subject.frame.number if subject.frame else None] * videos]
            add(csv_lines([*place, name, found[name]] for name in classes))

        yield write


@contextmanager
def _annotations(format: str, output: Path, classes: list[str]) -> Iterator[Write]:
    from partwise.data.export import Record, exporting

    with exporting(format, output, classes, keep_unfinished=True) as add:

        def write(answer: Answer) -> None:
            subject, found = answer.subject, answer.found
            name = f"{subject.file}-{subject.frame.number:06}" if subject.frame else subject.file
            add(
                Record(Sample.of(subject.image, found.boxes, found.labels), str(name), found.scores)
            )

        yield write
    tell(f"saved the annotations in {output}")


@contextmanager
def _crops(folder: Path, classes: list[str]) -> Iterator[Write]:
    """A new folder, so that no earlier run's crops are counted among these."""
    names, stems, saved = UniqueNames(), UniqueNames(), 0
    folders = {name: names.claim(as_file_name(name)) for name in classes}
    with building(folder, True, True) as root:

        def write(answer: Answer) -> None:
            nonlocal saved
            file, frame = answer.subject.file, answer.subject.frame
            stem = stems.claim(as_file_name(file.stem) + (f"-{frame.number:06}" if frame else ""))
            for number, (label, content) in enumerate(
                zip(answer.found.labels, answer.crops, strict=True), 1
            ):
                (root / folders[label]).mkdir(exist_ok=True)
                (root / folders[label] / f"{stem}_{number}.png").write_bytes(content)
            saved += len(answer.crops)

        yield write
    tell(f"saved {counted(saved, 'crop')} in {folder}")


@contextmanager
def _pictures(files: dict[Path, Path], folder: Path) -> Iterator[Write]:
    paths, saved, videos = _picture_paths(files, folder), set(), dict[Path, Any]()
    with ExitStack() as open_video:

        def write(answer: Answer) -> None:
            path, frame = paths[answer.subject.file], answer.subject.frame
            if path not in saved:
                saved.add(path)
                open_video.close()
                videos.clear()
            if isinstance(answer.picture, bytes):
                with replacing(path) as scratch:
                    scratch.write_bytes(answer.picture)
            elif frame:
                from partwise.images.video import VideoWriter

                if not videos:
                    videos[path] = open_video.enter_context(VideoWriter(path, frame))
                videos[path].write(replace(frame, pixels=answer.picture))

        yield write
    tell(f"saved {counted(len(saved), 'file')} in {folder}")


def _picture_paths(files: dict[Path, Path], folder: Path) -> dict[Path, Path]:
    """Never an input, and never one path for two images."""
    inputs, names, paths = set(map(real_path, files)), UniqueNames(), {}
    for file, name in files.items():
        path, suffixes = folder / name, (".mp4",) if is_video(file) else (".png", ".jpg", ".jpeg")
        if path.suffix.lower() not in suffixes:
            path = path.with_name(path.name + suffixes[0])
        path = Path(names.claim(str(path.with_suffix("")), path.suffix))
        if real_path(path) in inputs:
            raise PartwiseError(
                f"{path}: is an input and would be overwritten; --draw another folder"
            )
        paths[file] = path
    require_writable(next(iter(paths.values())))
    return paths
