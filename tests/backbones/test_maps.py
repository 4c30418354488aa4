"""From a network's outputs to the channels of each level."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

import twins
from partwise import _core
from partwise.backbones import backbone as backbones
from partwise.backbones.maps import backbone_maps
from partwise.models.embedding import Embedding
from partwise.models.types import FeatureSpec
from support import coarse_colour, texture


@given(st.integers(1, 9), st.integers(1, 9), st.integers(-2, 4), st.booleans())
def test_backbone_channels_equal_their_plain_twin(instruction_set, rows, columns, level, hog):
    image, cells = (
        texture(96, 128),
        np.random.default_rng(rows).integers(0, 128, (rows, columns, 8), np.uint8),
    )
    spec = FeatureSpec(8, 2, 1, border=True, backbone_channels=8, hog=hog)
    (ours,) = _core.feature_maps((image, [cells]), spec, [level], spec.channels)
    steps = spec.unit(level) * np.array([rows / 96, columns / 128])
    np.testing.assert_allclose(
        ours[..., -8:], twins.resample_cells(cells, ours.shape[:2], steps) / 127, atol=1e-5
    )
    if hog:
        plain = _core.feature_maps(image, FeatureSpec(8, 2, 1, border=True), [level], 32)[0]
        np.testing.assert_array_equal(ours[..., :32], plain)


def test_each_level_reads_the_map_of_its_own_scale():
    maps = [np.full((32 >> n, 32 >> n, 12), 10 * (n + 1), np.uint8) for n in range(3)]
    spec = FeatureSpec(8, 1, 1, border=True, backbone_channels=8, hog=False)
    levels = _core.feature_maps((texture(256, 256), maps), spec, range(-1, 5), 8)
    assert [round(127 * cells.mean()) for cells in levels] == [10, 10, 10, 20, 30, 30]


@given(st.lists(st.tuples(st.integers(1, 9), st.integers(1, 9)), min_size=1, max_size=3))
def test_fusing_equals_its_plain_twin(instruction_set, shapes):
    rng, offsets = np.random.default_rng(0), np.linspace(20, 100, 20)
    maps = [rng.normal(0, 20, (*shape, 20)).astype(np.float32) for shape in shapes]
    shifts = rng.uniform(0, 0.5, len(maps))
    plain = offsets + sum(
        twins.resample_cells(own, (5, 7), np.divide(own.shape[:2], (5, 7)), (shift, shift))
        for own, shift in zip(maps, shifts, strict=True)
    )
    fused = _core.fuse_maps(maps, shifts, offsets, 7, 5).reshape(5, 7, 20)
    np.testing.assert_allclose(fused, plain.clip(0, 127), atol=0.501)


def test_tiles_give_the_map_of_the_whole():
    network, image = backbones.open_network(coarse_colour), texture(1280, 2400)
    basis = np.eye(4, 3, dtype=np.float32)
    embedding = Embedding(network.identity, 64, False, np.full(3, 128, np.float32), basis, 1.0)
    (maps,) = backbone_maps(network, image, [embedding], (2400, 1280))
    assert [len(own) for own in maps] == [80, 40, 20, 10]
    np.testing.assert_allclose(
        maps[0][..., :3], (coarse_colour(image) - 64).clip(0, 127), atol=0.51
    )
