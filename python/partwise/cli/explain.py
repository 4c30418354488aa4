"""`partwise explain`."""

import warnings
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from partwise._util.files import has_content, require_writable
from partwise.cli.console import tell
from partwise.cli.inputs import detection_options, model_paths, read_data, read_model
from partwise.cli.options import DataOptions, DetectOptions
from partwise.data.load import load_dataset
from partwise.data.split_names import TEST_SPLITS
from partwise.errors import PartwiseError
from partwise.loading import read_models
from partwise.report.page import write_report


def write_page(
    model: str,
    path: Path | None,
    output: Path,
    detecting: DetectOptions,
    reading: DataOptions,
    backbone: str | None,
) -> None:
    if has_content(output) and output.suffix.lower() not in (".html", ".htm"):
        raise PartwiseError(f"{output}: exists and is no page, so it is kept; give another name")
    require_writable(output)
    data = everything = None
    if path is None:
        loaded = read_models(model_paths(model))
    else:
        loaded, data = read_model(model, backbone, reading), read_data(path, reading, TEST_SPLITS)
        # The other splits only lend pictures of the training examples.
        with warnings.catch_warnings(action="ignore"), suppress(PartwiseError):
            everything = load_dataset(
                path, **replace(reading, split=None, skip_missing=True).arguments
            )
    options = detection_options(loaded, detecting)
    write_report(output, loaded, data, training=everything, title=Path(model).name, **options)
    tell(f"saved {output}")
