"""Filter responses and distances beside PyTorch, faiss and scikit-learn; a large training set."""

import faiss
import numpy as np
import torch
from sklearn.metrics import pairwise_distances
from threadpoolctl import threadpool_info, threadpool_limits

import partwise as pw
from common import classify, header, parser_for, row, seconds
from partwise import _core
from partwise.classification.patches import at_shorter_side

BLOCKS, SAMPLES, VALUES, CLASSES = 177, 1500, 252, 15


def responses(bank: pw.ObjectBank, images: list) -> None:
    """Ours includes HOG and pooling; PyTorch's is conv2d alone, with equal filters batched."""
    images = [at_shorter_side(image, 400) for image in images]
    filters, levels = bank.bank_.filters, range(6)
    ours = _core.FilterBank(bank.bank_.features, filters)
    shapes = {weights.shape for weights in filters}
    groups = [
        torch.tensor(np.array([w for w in filters if w.shape == shape])).permute(0, 3, 1, 2)
        for shape in shapes
    ]
    maps = [
        cells
        for image in images
        for cells in _core.feature_maps(image, bank.bank_.features, levels, 32)
    ]

    def convolve(layout: torch.memory_format) -> float:
        inputs = [
            torch.tensor(cells[None]).permute(0, 3, 1, 2).contiguous(memory_format=layout)
            for cells in maps
        ]
        weights = [group.contiguous(memory_format=layout) for group in groups]
        return seconds(
            lambda: [
                torch.conv2d(x, w, padding=(w.shape[2] // 2, w.shape[3] // 2)) is None
                for x in inputs
                for w in weights
            ]
        )

    theirs = min(convolve(layout) for layout in [torch.contiguous_format, torch.channels_last] * 2)
    own = min(seconds(lambda: [ours.pool(image, levels) for image in images]) for _ in range(2))
    row(
        "Responses of an image, ms",
        f"{1000 * own / len(images):.1f}",
        f"{1000 * theirs / len(images):.1f} (PyTorch)",
        f"{theirs / own:.1f}",
    )


def distances(metric: str, peer_blocks: int) -> None:
    """The peers' time is measured on `peer_blocks` blocks and scaled to all."""
    queries, references = np.random.default_rng(0).standard_normal(
        (2, BLOCKS, SAMPLES, VALUES), np.float32
    )
    fitted = pw.ObjectToClass(metric=metric).fit(
        references.swapaxes(0, 1), np.arange(SAMPLES) // (SAMPLES // CLASSES)
    )
    kind = faiss.METRIC_L1 if metric == "manhattan" else faiss.METRIC_L2
    options = {"squared": True} if metric == "euclidean" else {}
    peers = {
        "faiss": lambda q, r: (
            faiss.pairwise_distances(q, r, kind).reshape(SAMPLES, CLASSES, -1).min(axis=2)
        ),
        "faiss knn": lambda q, r: [faiss.knn(q, own, 1, kind) for own in np.split(r, CLASSES)],
        "scikit-learn": lambda q, r: (
            pairwise_distances(q, r, metric, **options).reshape(SAMPLES, CLASSES, -1).min(axis=2)
        ),
    }
    theirs, name = min(
        (
            seconds(
                lambda run=run: list(
                    map(run, queries[:peer_blocks], references[:peer_blocks], strict=True)
                )
            )
            * BLOCKS
            / peer_blocks,
            name,
        )
        for name, run in peers.items()
    )
    own = seconds(lambda: fitted.transform(queries.swapaxes(0, 1)))
    row(f"Distances, {metric}, s", f"{own:.2f}", f"{theirs:.2f} ({name})", f"{theirs / own:.1f}")


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument(
        "--copies", type=int, default=0, help="also train on scene15 this many times over"
    )
    arguments = parser.parse_args()
    scenes = arguments.material / "data/scene15"
    print(
        "BLAS kernels:",
        [pool.get("architecture") for pool in threadpool_info() if pool["user_api"] == "blas"],
    )
    pw.set_threads(1)
    torch.set_num_threads(1)
    header("One thread", "Partwise", "Fastest peer", "Ratio")
    with threadpool_limits(1):
        responses(
            pw.ObjectBank(arguments.material / "models/object-bank.zip").fit([]),
            pw.load_dataset(scenes).images[::200],
        )
        distances("euclidean", BLOCKS)
        distances("manhattan", 4)
    if arguments.copies:
        header("Copies of scene15", "Accuracy", "Training, s", "Peak memory, MB", "File, MB")
        row(arguments.copies, *classify(pw.ObjectToClassClassifier(), scenes, arguments.copies))


if __name__ == "__main__":
    main()
