"""From what the user named to the images to label, and the labels that they have already."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from partwise._util.files import building, real_path, relative_path
from partwise.data.dataset import Dataset
from partwise.data.folders import expand_inputs, image_files, is_image, is_video, visible_files
from partwise.data.formats import FORMATS
from partwise.data.formats.entry import Folder
from partwise.data.load import load_dataset
from partwise.data.recognise import recognise
from partwise.data.sample import Sample
from partwise.errors import PartwiseError
from partwise.images.pixels import image_size, to_picture
from partwise.labelling.labels import Labels
from partwise.labelling.marks import ImageLabels

_MOST_FRAMES = 200
_LEAST_SECONDS = 0.25


class Inputs:
    """Images, videos, folders of them, and annotation files. `options` are `load_dataset`'s."""

    def __init__(self, paths: Sequence[Path], labels: Path, options: dict[str, Any]) -> None:
        self._paths, self._options, self._folder = paths, options, real_path(labels).parent
        if missing := [path for path in paths if not path.exists()]:
            raise PartwiseError(f"{missing[0]}: no such file or folder; check the path")

    def images(self) -> dict[str, Path]:
        """By their paths from the COCO file. No other file is ever served."""
        found: list[Path] = []
        for path in self._paths:
            if _is_annotation(path) or self._options.get("split"):
                found += [Path(sample.name) for sample in self._samples(path)]
                continue
            folder = self._options.get("images") if path.is_dir() else None
            masks = FORMATS["masks"].find(Folder(path, visible_files(path)))
            for file in sorted(expand_inputs([Path(folder or path)]).keys() - masks):
                found += self._frames(file) if is_video(file) else [file]
        return {self._name(path): path for path in found}

    def labels(self) -> Labels:
        """Of every split, since the new file takes the place of the old ones."""
        samples = [sample for path in self._paths for sample in self._samples(path, split=None)]
        dot_size = self._options.get("point_size")
        labels = Labels(dot_size=float(dot_size)) if dot_size else Labels()
        classes = list(Dataset(samples).classes) or labels.classes
        images = {
            self._name(Path(one.name)): ImageLabels.of(
                one, image_size(one.image), classes, dot_size
            )
            # An image without boxes may only be waiting for them, so it is no background yet.
            for one in samples
            if len(one.boxes)
        }
        return replace(labels, images=images, classes=classes)

    def _name(self, image: Path) -> str:
        return relative_path(image, self._folder)

    def _samples(self, path: Path, **more: Any) -> Sequence[Sample]:
        if not _is_annotation(path) and not (
            path.is_dir() and recognise(path, self._options.get("format")).format
        ):
            return []
        data = load_dataset(path, **self._options | more)
        if isinstance(data, Dataset) and not all(sample.name for sample in data):
            raise PartwiseError(
                f"{path}: holds images that have no files; "
                "give them some with: partwise dataset DATA --export coco -o FOLDER"
            )
        return data.samples if isinstance(data, Dataset) else []

    def _frames(self, video: Path) -> list[Path]:
        """A COCO file can only name images, so some frames are saved, once, and evenly spread."""
        from partwise.images.video import read_frames

        if not (folder := self._folder / f"{video.name}-frames").is_dir():
            with building(folder, True, False) as scratch:
                kept, step = dict[int, Path](), 0
                for frame in read_frames(video):
                    step = step or max(1, round(_LEAST_SECONDS * frame.rate))
                    if frame.number % step == 0:
                        kept[frame.number] = scratch / f"{video.stem}-{frame.number:07}.jpg"
                        to_picture(frame.pixels).save(kept[frame.number], quality=95)
                    if len(kept) > _MOST_FRAMES:
                        step *= 2
                        for number in [number for number in kept if number % step]:
                            kept.pop(number).unlink()
        return image_files(folder)


def _is_annotation(path: Path) -> bool:
    return not (path.is_dir() or is_image(path) or is_video(path))
