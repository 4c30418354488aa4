"""The commands and their options. Their work is imported when they run, so help comes at once."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from partwise.cli import show, tell

app = typer.Typer(
    help="Object detection and image classification with part-based models, on a CPU.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

Data = Annotated[Path, Argument(metavar="DATA", help="A folder, or an annotation file.")]
Model = Annotated[
    str,
    Argument(
        metavar="MODEL",
        help="A .partwise file, a voc-release5 .mat or an OpenCV .xml; or several, with commas.",
    ),
]
Images = Annotated[Path | None, Option(metavar="DIR", help="Where the images are.")]
Split = Annotated[str | None, Option(metavar="NAME", help="The part of DATA to use.")]
Threads = Annotated[int | None, Option(metavar="N", help="Threads to use.  [default: all]")]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
Threshold = Annotated[
    float | None, Option(metavar="P", help="The least score, in 0..1.  [default: the model's]")
]
MinSize = Annotated[
    float | None, Option(metavar="PX", help="The smallest object, as sqrt(width * height).")
]
MaxSize = Annotated[float | None, Option(metavar="PX", help="The largest object.")]
Overlap = Annotated[
    float | None, Option(metavar="IOU", help="Keep only the better of boxes that overlap more.")
]
Exhaustive = Annotated[
    bool, Option("--exhaustive", help="Score every window with every part, in floating point.")
]


@app.command()
def train(
    data: Data,
    output: Annotated[Path, Option("--output", "-o", metavar="MODEL", help="The file to write.")],
    classes: Annotated[str | None, Option(metavar="A,B", help="Learn only these.")] = None,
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
    mirror: Annotated[bool, Option(help="Whether a mirror image is the same object.")] = True,
    rotations: Annotated[int, Option(metavar="N", help="Search at N angles.")] = 1,
    memory: Annotated[int, Option(metavar="MB", help="Memory for cached features.")] = 400,
    seed: Annotated[int, Option(metavar="N", help="Decides everything random.")] = 0,
    images: Images = None,
    split: Split = None,
    threads: Threads = None,
) -> None:
    """Train a detector from boxes, or a classifier from a folder for each class."""
    import partwise as pw
    from partwise.classification.methods import classifier_type
    from partwise.cli.inputs import read_data, refuse_options, require_new_model_path
    from partwise.data.load import TRAINING_SPLITS
    from partwise.progress import showing_progress

    pw.set_threads(threads)
    require_new_model_path(output)
    dataset = read_data(data, images, split, TRAINING_SPLITS)
    names = [name.strip() for name in (classes or "").split(",") if name.strip()]
    if isinstance(dataset, pw.Dataset):
        refuse_options("a detector", method=method not in (None, "structure"), filters=filters)
        model: Any = pw.Detector(
            names or None, mirror=mirror, rotations=rotations, memory_mb=memory
        )
    else:
        model, dataset = (
            classifier_type(method or "combined")(),
            dataset.only(names) if names else dataset,
        )
        refuse_options(
            f"the method {model.KIND}",
            rotations=rotations != 1,
            filters=filters and not hasattr(model, "filters"),
        )
        settings = {"mirror": mirror, "filters": filters.split(",") if filters else "learned"}
        model.set_params(**{key: value for key, value in settings.items() if hasattr(model, key)})
    model.random_state = seed
    with showing_progress():
        model.fit(dataset).save(output)
    tell(f"saved {output}")
    show(f"Out of fold, on the training images:\n{model.validation_}")


@app.command()
def predict(
    model: Model,
    inputs: Annotated[list[Path], Argument(metavar="INPUT...", help="Images, or folders of them.")],
    threshold: Threshold = None,
    as_json: Json = False,
    draw: Annotated[Path | None, Option(metavar="DIR", help="Save pictures here.")] = None,
    min_size: MinSize = None,
    max_size: MaxSize = None,
    overlap: Overlap = None,
    exhaustive: Exhaustive = False,
    threads: Threads = None,
) -> None:
    """Find objects in images, or classify them."""
    import partwise as pw
    from partwise.cli.inputs import detection_options, read_model
    from partwise.cli.predict import predict_files

    pw.set_threads(threads)
    loaded = read_model(model)
    options = detection_options(
        loaded,
        threshold=threshold,
        min_size=min_size,
        max_size=max_size,
        overlap=overlap,
        exhaustive=exhaustive or None,
    )
    failures = predict_files(loaded, inputs, as_json, draw, options)
    raise typer.Exit(2 if failures else 0)


@app.command()
def evaluate(
    model: Model,
    data: Data,
    as_json: Json = False,
    threshold: Threshold = None,
    min_size: MinSize = None,
    max_size: MaxSize = None,
    overlap: Overlap = None,
    exhaustive: Exhaustive = False,
    images: Images = None,
    split: Split = None,
    threads: Threads = None,
) -> None:
    """Score a model on labelled images."""
    import partwise as pw
    from partwise.cli.inputs import detection_options, read_data, read_model
    from partwise.data.load import TEST_SPLITS
    from partwise.progress import showing_progress

    pw.set_threads(threads)
    loaded, dataset = read_model(model), read_data(data, images, split, TEST_SPLITS)
    options = detection_options(
        loaded,
        threshold=threshold,
        min_size=min_size,
        max_size=max_size,
        overlap=overlap,
        exhaustive=exhaustive or None,
    )
    with showing_progress():
        result = loaded.evaluate(dataset, **options)
    show(json.dumps(result.to_record()) if as_json else result)


@app.command()
def demo(
    output: Annotated[Path, Option("--output", "-o", metavar="DIR", help="Where to write.")] = Path(
        "partwise-demo"
    ),
    threads: Threads = None,
) -> None:
    """Draw a small data set, train on it, and save pictures of the result."""
    import partwise as pw
    from partwise.cli.demo import run_demo

    pw.set_threads(threads)
    run_demo(output)


@app.command()
def info(
    model: Annotated[str | None, Argument(metavar="[MODEL]", help="A model to describe.")] = None,
) -> None:
    """Describe this installation, or a model."""
    from partwise.cli.info import describe_installation, describe_model
    from partwise.cli.inputs import read_model

    show(describe_installation() if model is None else describe_model(read_model(model)))
