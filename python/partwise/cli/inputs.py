"""Turning the commands' arguments into data sets and models."""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import partwise as pw
from partwise._util.clusters import dask_cluster
from partwise._util.progress import showing_progress
from partwise.cli.console import tell
from partwise.cli.options import DataOptions, DetectOptions, PlaneOptions
from partwise.data.folders import expand_inputs, is_annotation_file
from partwise.detection.options import DetectOptions as DetectionOptions
from partwise.errors import PartwiseError, counted
from partwise.images.pixels import path_of


@contextmanager
def computing(
    threads: int | None, scheduler: str | None = None, progress: bool = True
) -> Iterator[None]:
    pw.set_threads(threads)
    with ExitStack() as stack:
        if scheduler:
            stack.enter_context(dask_cluster(scheduler))
        stack.enter_context(showing_progress(progress))
        yield


def read_data(path: Path, options: DataOptions, prefer: Sequence[str]) -> Any:
    data = pw.load_dataset(path, prefer=prefer, **options.arguments)
    part = f"the {data.split_name} split of " if data.split_name else ""
    content = counted(len(data.classes), "class")
    if isinstance(data, pw.Dataset):
        content = counted(sum(data.classes.values()), "box")
    tell(f"using {part}{path}: {counted(len(data), 'image')}, {content}")
    return data


def model_paths(argument: str) -> list[str]:
    return [argument] if Path(argument).exists() else argument.split(",")


def read_model(argument: str, backbone: str | None, plane: PlaneOptions) -> Any:
    first, *more = model_paths(argument)
    return pw.load(first, *more, backbone=backbone, channel=plane.channel, page=plane.page)


def require_both_or_neither(export: str | None, output: Path | None) -> None:
    if (export is None) != (output is None):
        raise PartwiseError("--export FORMAT and -o OUT go together; give both")


def refuse_options(subject: str, **given: object) -> None:
    if names := [name for name, value in given.items() if value]:
        raise PartwiseError(
            f"--{names[0].replace('_', '-')} does not apply to {subject}; leave it out"
        )


def detection_options(model: object, options: DetectOptions) -> dict[str, Any]:
    """Those that were given. For a recall, it tells what to expect."""
    given = options.arguments
    if not isinstance(model, pw.Detector):
        refuse_options("a classifier", **dict.fromkeys(given, True))
    elif options.recall is not None:
        named = DetectionOptions.of(given).threshold
        for name, point in model.operating_points(options.recall).items():
            if not (isinstance(named, dict) and name in named):
                tell(
                    f"{name}: with the threshold {point.threshold:.3g}, expect a recall of "
                    f"{point.recall:.2f} and a precision of {point.precision:.2f}"
                )
    return given


def images_in(inputs: list[Path], split: str | None, images: Path | None) -> dict[Path, Path]:
    """As `expand_inputs`. An annotation file, or a split of a folder, stands for its images."""
    files: dict[Path, Path] = {}
    for path in inputs:
        if not (is_annotation_file(path) or (path.is_dir() and (split or images))):
            files |= expand_inputs([path])
            continue
        data = pw.load_dataset(path, split=split, images=images)
        found = [one.image for one in data] if isinstance(data, pw.Dataset) else data.images
        if not all(paths := list(map(path_of, found))):
            raise PartwiseError(f"{path}: holds images that have no files; export it to a folder")
        root = os.path.commonpath([Path(one).absolute().parent for one in paths])
        files |= {Path(one): Path(one).absolute().relative_to(root) for one in paths}
    return files
