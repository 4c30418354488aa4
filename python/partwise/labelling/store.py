"""Keeping the labels on disk: a COCO file, and a journal of the edits that it does not hold yet."""

import threading
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from partwise._util.arrays import Size
from partwise._util.files import explaining_errors, has_content
from partwise.data.formats.entry import reading
from partwise.errors import PartwiseError
from partwise.labelling.journal import Journal
from partwise.labelling.labels import Labels
from partwise.labelling.marks import ImageLabels

_PAUSE = 1.0
"""Seconds between two writings of the COCO file."""


class Store(ExitStack):
    """An edit is in the journal before anyone sees it. If that fails, nothing changes."""

    def __init__(self, path: Path, first_labels: Callable[[], Labels]) -> None:
        super().__init__()
        self.path, self._editing, self._closing = path, threading.Lock(), threading.Event()
        with ExitStack() as stack:
            stack.enter_context(_only_writer(path))
            self.resumed = has_content(path)
            self.labels = Labels.read(path) if self.resumed else first_labels()
            self._journal = Journal(path.with_name(f"{path.name}.journal"))
            stack.callback(self._journal.close)
            with reading(self._journal.path):
                for record in self._journal.earlier if self.resumed else ():
                    self.labels = self.labels.changed(record)
            if not self.resumed:
                self._journal.clear()
            self.push(stack.pop_all())
        writer = threading.Thread(target=self._keep_writing, daemon=True)
        writer.start()
        self.callback(self.write)
        self.callback(writer.join)
        self.callback(self._closing.set)

    def edit_image(self, name: str, size: Size, edit: Mapping[str, Any]) -> None:
        with self._editing:
            labels = self.labels
            if (before := labels.images.get(name)) is None:
                # Among images in splits, one without would never be trained on.
                split = any(own.split for own in labels.images.values())
                before = ImageLabels(size, split="train" if split else None)
            own = before.edited(edit, len(labels.classes))
            self._add(vars(own) | {"image": name, "marks": list(own.marks.values())})
            self.labels = labels.with_image(name, own)

    def edit_settings(self, change: Callable[[Labels], dict[str, Any]]) -> None:
        with self._editing:
            self._add(record := change(self.labels))
            self.labels = self.labels.changed(record)

    def _add(self, record: dict[str, Any]) -> None:
        try:
            if not has_content(self.path):  # The records mean nothing without their classes.
                self.labels.write(self.path)
            self._journal.add(record)
        except PartwiseError as error:
            raise NotSavedError(error) from None

    def write(self) -> None:
        """Edits go on meanwhile. Their records may be applied twice, which does no harm."""
        with self._editing:
            if self._journal.is_empty and (has_content(self.path) or not self.labels.images):
                return
            labels = self.labels
        labels.write(self.path)
        with self._editing:
            if self.labels is labels:
                self._journal.clear()

    def _keep_writing(self) -> None:
        while not self._closing.wait(_PAUSE):
            with suppress(PartwiseError):  # The journal has it all, and the next try may succeed.
                self.write()


class NotSavedError(PartwiseError):
    """The edit was right, and may be sent again."""


def _only_writer(path: Path) -> Any:
    try:
        with explaining_errors(path), suppress(Timeout):
            return FileLock(path.with_name(f".{path.name}.lock")).acquire(blocking=False)
    except NotImplementedError as error:
        raise PartwiseError(f"{path}: cannot be locked ({error}); give --labels") from None
    raise PartwiseError(f"{path}: is in use by another partwise label; use its page, or stop it")
