"""The commands and their options. Their work is imported when they run, so help comes at once."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

import partwise as pw
from partwise.cli.console import show, tell
from partwise.cli.options import (
    BackboneCopy,
    Data,
    DataOptions,
    DetectOptions,
    Export,
    Json,
    Model,
    Out,
    PlaneOptions,
    Scheduler,
    Threads,
    with_option_groups,
)

app = typer.Typer(
    help="Object detection and image classification with part-based models, on a CPU.",
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def _show_version(wanted: bool) -> None:
    if wanted:
        show(f"partwise {pw.__version__}")
        raise typer.Exit


@app.callback()
def _common(
    version: Annotated[
        bool, Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    pass


@app.command()
@with_option_groups
def label(
    inputs: Annotated[
        list[Path],
        Argument(metavar="INPUT...", help="Folders, images, videos, or labels to start from."),
    ],
    *,
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="MODEL", help="The model.  [default: beside the labels]"),
    ] = None,
    labels: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            help="The COCO file to write, or to go on with.  "
            "[default: partwise-labels.json, in the folder]",
        ),
    ] = None,
    backbone: Annotated[
        str, Option(metavar="NAME", help="mobilenet, dinov2, FILE.onnx, or hog for none.")
    ] = "mobilenet",
    port: Annotated[int, Option(metavar="N", help="The page's port; 0 takes a free one.")] = 0,
    browser: Annotated[bool, Option(help="Whether to open the page.")] = True,
    reading: DataOptions,
    threads: Threads = None,
) -> None:
    """Label photos in a browser, while a detector learns from them and suggests the rest."""
    pw.set_threads(threads)
    left = pw.label(
        inputs,
        output,
        labels=labels,
        backbone=backbone,
        port=port,
        browser=browser,
        **reading.arguments,
    )
    tell(f"the labels are in {left.labels}" if left.labels else "nothing was labelled")
    tell(f"the model is in {left.model}" if left.model else "there is no model yet")


@app.command()
@with_option_groups
def train(
    data: Data,
    *,
    output: Annotated[Path, Option("--output", "-o", metavar="MODEL", help="The file to write.")],
    classes: Annotated[str | None, Option(metavar="A,B", help="Learn only these.")] = None,
    backbone: Annotated[
        str | None,
        Option(metavar="NAME", help="A pretrained network: mobilenet, dinov2, or FILE.onnx."),
    ] = None,
    method: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="For class folders: structure, pyramid-match or object-to-class.  "
            "[default: the sum of the last two]",
        ),
    ] = None,
    filters: Annotated[
        str | None, Option(metavar="PATH", help="For object-to-class: Object Bank, or detectors.")
    ] = None,
    mirror: Annotated[
        bool | None,
        Option(help="Whether a mirror image is the same object.  [default: by validation]"),
    ] = None,
    rotations: Annotated[
        int | None,
        Option(
            metavar="N", help="Search at N angles.  [default: one; quarter turns by validation]"
        ),
    ] = None,
    min_size: Annotated[
        float | None,
        Option(metavar="PX", help="The smallest object to search for.  [default: from the boxes]"),
    ] = None,
    stretch: Annotated[
        bool, Option("--stretch", help="The images were stretched to a square; do so to new ones.")
    ] = False,
    memory: Annotated[int, Option(metavar="MB", help="Memory for training a detector.")] = 800,
    seed: Annotated[int, Option(metavar="N", help="Decides everything random.")] = 0,
    reading: DataOptions,
    threads: Threads = None,
    scheduler: Scheduler = None,
) -> None:
    """Train a detector from boxes, or a classifier from a folder for each class."""
    from partwise.cli.advice import advice_after_training
    from partwise.cli.inputs import computing, read_data, refuse_options
    from partwise.data.split_names import TRAINING_SPLITS
    from partwise.loading import classifier_type
    from partwise.models.archive import require_new_model_path

    require_new_model_path(output, filters.split(",") if filters else [])
    with computing(threads, scheduler):
        dataset = read_data(data, reading, TRAINING_SPLITS)
        names = [name.strip() for name in (classes or "").split(",") if name.strip()]
        if isinstance(dataset, pw.Dataset):
            refuse_options("a detector", method=method not in (None, "structure"), filters=filters)
            model: Any = pw.Detector(
                names or None,
                mirror=mirror,
                rotations=rotations,
                min_size=min_size,
                stretch=stretch,
                memory_mb=memory,
            )
        else:
            model = classifier_type(method or "combined")()
            dataset = dataset.only(names) if names else dataset
            refuse_options(
                f"the method {model.KIND}",
                rotations=rotations not in (None, 1),
                min_size=min_size is not None,
                stretch=stretch,
                filters=filters and not hasattr(model, "filters"),
            )
            given = {
                "mirror": mirror is not False,
                "filters": filters.split(",") if filters else "learned",
            }
            model.set_params(**{key: value for key, value in given.items() if hasattr(model, key)})
        model.backbone, model.random_state = backbone, seed
        model.fit(dataset).save(output)
    side = isinstance(model, pw.Detector) and model.families_[0].point_size
    if side and reading.point_size is None:
        tell(f"each dot stands for a box of {side:g} pixels; --point-size PX sets another")
    tell(f"saved {output}")
    show(f"Out of fold, on the training images:\n{model.validation_}")
    for line in advice_after_training(model):
        tell(line)


@app.command()
@with_option_groups
def predict(
    model: Model,
    inputs: Annotated[
        list[Path], Argument(metavar="INPUT...", help="Images, folders, videos or data sets.")
    ],
    *,
    split: Annotated[str | None, Option(metavar="NAME", help="The part of a data set.")] = None,
    images: Annotated[Path | None, Option(metavar="DIR", help="Where its images are.")] = None,
    as_json: Json = False,
    draw: Annotated[Path | None, Option(metavar="DIR", help="Save pictures here.")] = None,
    style: Annotated[
        str | None,
        Option(
            metavar="NAME", help="boxes, dots, labels or parts.  [default: labels where they fit]"
        ),
    ] = None,
    crops: Annotated[
        Path | None, Option(metavar="DIR", help="Save each detection here, by class.")
    ] = None,
    counts: Annotated[
        Path | None, Option(metavar="CSV", help="Write the number of each class in each image.")
    ] = None,
    export: Export = None,
    output: Out = None,
    detecting: DetectOptions,
    plane: PlaneOptions,
    backbone: BackboneCopy = None,
    threads: Threads = None,
    scheduler: Scheduler = None,
) -> None:
    """Find objects in images and videos, or classify them."""
    from partwise.cli.inputs import (
        computing,
        detection_options,
        images_in,
        read_model,
        require_both_or_neither,
    )
    from partwise.cli.outputs import Outputs
    from partwise.cli.predict import predict_files

    require_both_or_neither(export, output)
    with computing(threads, scheduler, progress=False):
        loaded = read_model(model, backbone, plane)
        outputs = Outputs(as_json, draw, style, crops, counts, export, output)
        options = detection_options(loaded, detecting)
        failures = predict_files(loaded, images_in(inputs, split, images), options, outputs)
    raise typer.Exit(2 if failures else 0)


@app.command()
@with_option_groups
def evaluate(
    model: Model,
    data: Data,
    *,
    as_json: Json = False,
    detecting: DetectOptions,
    reading: DataOptions,
    backbone: BackboneCopy = None,
    threads: Threads = None,
    scheduler: Scheduler = None,
) -> None:
    """Score a model on labelled images."""
    from partwise.cli.inputs import computing, detection_options, read_data, read_model
    from partwise.data.split_names import TEST_SPLITS

    with computing(threads, scheduler):
        loaded = read_model(model, backbone, reading)
        options = detection_options(loaded, detecting)
        result = loaded.evaluate(read_data(data, reading, TEST_SPLITS), **options)
    show(json.dumps(result.to_record()) if as_json else result)
    for line in () if as_json else getattr(result, "advice", ()):
        tell(line)


@app.command()
@with_option_groups
def explain(
    model: Model,
    data: Annotated[
        Path | None, Argument(metavar="[DATA]", help="Labelled images to show its results on.")
    ] = None,
    *,
    output: Annotated[
        Path, Option("--output", "-o", metavar="PAGE", help="The HTML file to write.")
    ] = Path("report.html"),
    detecting: DetectOptions,
    reading: DataOptions,
    backbone: BackboneCopy = None,
    threads: Threads = None,
) -> None:
    """Write a page that shows what a model learned, and where it goes wrong."""
    from partwise.cli.explain import write_page
    from partwise.cli.inputs import computing

    with computing(threads):
        write_page(model, data, output, detecting, reading, backbone)


@app.command()
@with_option_groups
def dataset(
    data: Data,
    *,
    as_json: Json = False,
    export: Export = None,
    output: Out = None,
    reading: DataOptions,
    threads: Threads = None,
) -> None:
    """Show what a data set holds and what is doubtful in it, or convert it."""
    from partwise.cli.dataset import inspect_dataset
    from partwise.cli.inputs import computing, require_both_or_neither

    require_both_or_neither(export, output)
    with computing(threads):
        described = inspect_dataset(data, reading, as_json, export, output)
    show(described)


@app.command()
def demo(
    output: Annotated[Path, Option("--output", "-o", metavar="DIR", help="Where to write.")] = Path(
        "partwise-demo"
    ),
    threads: Threads = None,
) -> None:
    """Draw a small data set, train on it, and write a page about the result."""
    from partwise.cli.demo import run_demo

    pw.set_threads(threads)
    run_demo(output)


@app.command()
def info(
    model: Annotated[str | None, Argument(metavar="[MODEL]", help="A model to describe.")] = None,
) -> None:
    """Describe this installation, or a model."""
    from partwise.cli.info import describe_installation, describe_model
    from partwise.cli.inputs import model_paths
    from partwise.loading import read_models

    show(
        describe_installation()
        if model is None
        else describe_model(read_models(model_paths(model)))
    )
