"""Finding a network's files, on Hugging Face or in its cache."""

import hashlib
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from partwise.errors import PartwiseError, first_line


def download(
    name: str, revision: str | None, needed: Sequence[str], *more: str, own: bool = False
) -> Path:
    """A folder with the files that match the patterns. It is whole if it has the `needed` ones.

    `own` says that the name is Partwise's choice, and so no slip of the user's.
    """
    from huggingface_hub import snapshot_download

    options: dict[str, Any] = {"revision": revision, "allow_patterns": [*needed, *more]}
    try:
        folder = Path(snapshot_download(name, local_files_only=True, **options))
        if all(any(folder.glob(pattern)) for pattern in needed):
            return folder
    except OSError, ValueError:
        pass
    at = f" at revision {revision}" if revision else ""
    print(f"downloading the weights of {name!a}{at} from Hugging Face", file=sys.stderr)
    try:
        return Path(snapshot_download(name, **options))
    except Exception as error:  # Its errors come from several HTTP libraries, with no common base.
        no_folder, the_name = ("", "") if own else ("is no folder, and ", "the name and ")
        raise PartwiseError(
            f"{name}: {no_folder}could not be downloaded from Hugging Face ({first_line(error)}); "
            f"check {the_name}the connection, or give a folder with a copy"
        ) from None


def checksum(files: Iterable[Path]) -> str:
    digest = hashlib.sha256()
    for path in sorted(files):
        with path.open("rb") as file:
            hashlib.file_digest(file, lambda: digest)
    return digest.hexdigest()
