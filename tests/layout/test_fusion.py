"""Fixed cameras that watch things pass."""

from functools import cache

import numpy as np
import pytest
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from jigsaw_node.layout.fusion import fuse
from jigsaw_node.layout.history import History
from jigsaw_node.numerics.geometry import pixel_grid
from jigsaw_node.scoring import neighbours_percent
from jigsaw_node.simulate import Scene, lens_rays

SIZE = (96, 72)
GRID = pixel_grid(SIZE).reshape(-1, 2)


@cache
def camera(mount, lens="pinhole", seed=0, size=SIZE, first_tick=0):
    """Its window and its true rays. It misses every seventh frame from `first_tick`."""
    rays = lens_rays(size, 60, lens) @ Rotation.from_euler("YXZ", mount, degrees=True).as_matrix().T
    history = History(np.zeros((size[0] * size[1], 3), np.uint8))
    ticks = np.delete(np.arange(first_tick, 400), np.s_[::7])
    for tick, frame in zip(ticks, Scene(seed).watch(rays, ticks), strict=True):
        history.add(frame.reshape(-1, 3), tick)
    return history.window(), rays.reshape(-1, 3)


def fused(cameras, positions=None):
    windows = [window for window, _ in cameras]
    return fuse(windows, positions or [GRID] * len(cameras), np.random.default_rng(0))


def gaps(rays, positions, other_rays, other_positions):
    """How far apart the map puts pixels that look the same way, to within a quarter of a pixel."""
    angles, twin = KDTree(other_rays).query(rays)
    same = angles < np.linalg.norm(rays[1] - rays[0]) / 4
    assert same.sum() > 50
    return np.linalg.norm(positions[same] - other_positions[twin[same]], axis=1)


@pytest.mark.parametrize(
    "second",
    [((35, 4, 0), "pinhole", 0, SIZE, 3), ((-25, -10, 100), "barrel", 0, (160, 120), 0)],
)
def test_overlapping_cameras_become_one_map(second):
    cameras = camera((0, 0, 0)), camera(*second)
    own = [GRID, pixel_grid(second[3]).reshape(-1, 2) * [-3, 3]]
    found = fused(cameras, own)
    assert gaps(cameras[0][1], found[0], cameras[1][1], found[1]).max() < 2
    for positions, truth in zip(found, own, strict=True):
        assert neighbours_percent(positions, truth) > 99


def test_a_chain_is_joined_through_its_middle_and_keeps_its_holes():
    cameras = camera((0, 0, 0)), camera((70, 0, 0)), camera((35, 4, 0), "pinhole", 0, SIZE, 3)
    holed = np.where(GRID[:, :1] < 3, np.nan, GRID)
    found = fused(cameras, [holed, GRID, GRID])
    assert np.array_equal(np.isnan(found[0]), np.isnan(holed))
    assert gaps(cameras[1][1], found[1], cameras[2][1], found[2]).max() < 2


@pytest.mark.parametrize("second", [((70, 0, 0),), ((60, 0, 0),), ((20, 0, 0), "pinhole", 1)])
def test_cameras_that_share_no_view_are_not_joined(second):
    assert fused([camera((0, 0, 0)), camera(*second)]) is None


def test_a_shared_flicker_joins_nothing():
    rng = np.random.default_rng(0)
    windows, light = [], rng.uniform(0.5, 1, 200)
    for _ in range(2):
        still = rng.uniform(50, 250, (len(GRID), 1))
        history = History(still.astype(np.uint8))
        for tick, gain in enumerate(light):
            history.add(rng.normal(gain * still, 1).astype(np.uint8), tick)
        windows.append(history.window())
    assert fuse(windows, [GRID, GRID], rng) is None
