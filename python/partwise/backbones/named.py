"""The backbones that have names of their own, and run without PyTorch."""

from dataclasses import dataclass
from pathlib import Path

from safetensors.numpy import load_file

from partwise.backbones.network import Habits, Network
from partwise.backbones.weights import checksum, download
from partwise.errors import PartwiseError, needing_extra
from partwise.models.embedding import IMAGENET_DEVIATION, IMAGENET_MEAN, Identity

_WEIGHTS = "model.safetensors"


@dataclass(frozen=True)
class Published:
    repository: str
    revision: str
    checksum: str
    stride: int
    habits: Habits


NAMED = {
    "mobilenet": Published(
        "timm/mobilenetv3_large_100.ra_in1k",
        "96f46a1c52932f27492dff66c72378eb99b443a7",
        "f425af34cc1cead2b5d6211f789a1f30b94835dc32f9c0fcc5a916e4fd2dde85",
        stride=32,
        habits=Habits(
            tile=24,
            object_pixels=(40, 120),
            image_side=288,
            from_corner=True,
            for_objects=(0.7, 1, 1, 1),
            for_scenes=(0, 0, 1, 1),
        ),
    ),
    "dinov2": Published(
        "facebook/dinov2-small",
        "ed25f3a31f01632728cabb09d1542f84ab7b0056",
        "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1",
        stride=14,
        habits=Habits(),
    ),
}


def name_of_copy(folder: Path) -> str | None:
    """Of the backbone whose weights the folder holds."""
    found = checksum(folder.glob(_WEIGHTS))
    return next((name for name, one in NAMED.items() if one.checksum == found), None)


def weights_of(name: str) -> Path:
    """Their folder, by the cache's documented layout: its own lookup takes 0.2 s to import."""
    from huggingface_hub.constants import HF_HUB_CACHE

    repository, revision = NAMED[name].repository, NAMED[name].revision
    cached = Path(HF_HUB_CACHE, f"models--{repository.replace('/', '--')}", "snapshots", revision)
    if (cached / _WEIGHTS).is_file():
        return cached
    return download(repository, revision, [_WEIGHTS], own=True)


def open_named(name: str, copy: Path | None = None) -> Network:
    published = NAMED[name]
    with needing_extra("onnx", f"the backbone {name}"):
        from partwise.backbones import graphs
        from partwise.backbones.runtime import GraphNetwork

        folder = copy or weights_of(name)
    if name_of_copy(folder) != name:
        raise PartwiseError(
            f"{folder}: lacks the weights of {name}, or has other weights; it needs {_WEIGHTS} "
            f"of {published.repository} at revision {published.revision}"
        )
    identity = Identity(
        str(copy.resolve()) if copy else name,
        None if copy else published.revision,
        published.checksum,
        IMAGENET_MEAN,
        IMAGENET_DEVIATION,
        graph=name,
    )
    graph = getattr(graphs, name)(load_file(folder / _WEIGHTS))
    return GraphNetwork(graph, identity, published.stride, published.habits)
