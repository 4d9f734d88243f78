"""The fits of process 4, each against a known truth."""

import numba
import numpy as np
import pytest
from scipy.ndimage import gaussian_filter
from scipy.spatial.transform import Rotation

from jigsaw_node.motion.blocks import BLOCK, add_squares
from jigsaw_node.motion.clip import cut_clips
from jigsaw_node.motion.fitting import fit_turning
from jigsaw_node.motion.mounts import latest_mount
from jigsaw_node.motion.moving import fit_moving, try_moving
from jigsaw_node.motion.path import Equations, Path
from jigsaw_node.motion.tracking import Tracks
from jigsaw_node.motion.warp import WarpGrid
from jigsaw_node.numerics.geometry import from_equidistant, to_equidistant
from jigsaw_node.scoring import ray_error_deg
from jigsaw_node.simulate import trajectory

GRID, SPREAD = WarpGrid((4, 4), (1.1, 1.1)), 0.6


def true_rays(seen):
    return from_equidistant(SPREAD * seen * (1 - 0.08 * (seen**2).sum(1, keepdims=True)))


def sighted_clips(lever, seed, count=3, frames=90):
    """Exact tracks, with a little noise, through the lens of `true_rays`."""
    rng, clips = np.random.default_rng(seed), []
    radii = np.linspace(0, 1.7, 2000)
    angles = SPREAD * radii * (1 - 0.08 * radii**2)
    for poses in np.split(trajectory(count * frames, seed=seed).as_matrix(), count):
        points = rng.normal(size=(1500, 3))
        points *= rng.uniform(0.6, 2, (1500, 1)) / np.linalg.norm(points, axis=1, keepdims=True)
        sway = gaussian_filter(rng.normal(size=(frames, 3)), (15, 0)) * 3
        flat = to_equidistant((points - lever * (poses[:, :, 2] + sway)[:, None]) @ poses)
        angle = np.linalg.norm(flat, axis=2, keepdims=True)
        seen = flat / angle * np.interp(angle, angles, radii) + rng.normal(0, 3e-4, flat.shape)
        seen[np.abs(seen).max(2) > 1] = np.nan
        clips += cut_clips(
            Tracks(seen, np.zeros(seen.shape[:2], int), np.arange(frames)), 1, np.zeros(2)
        )
    return clips


def moving_fit(clips, lens):
    return fit_moving(try_moving(clips, GRID, lens, [], 0.01, False), "all")


def lens_error_deg(bundle):
    seen = np.random.default_rng(0).uniform(-1, 1, (500, 2))
    return ray_error_deg(
        from_equidistant(GRID.ideal(bundle.lens, seen) * bundle.lens[0]), true_rays(seen)
    )


def test_the_gradient_is_the_slope_of_the_cost():
    (clip,), rng = sighted_clips(0.05, 0, count=1), np.random.default_rng(1)
    fit = moving_fit([clip], GRID.start(SPREAD))
    path, lens = fit.paths[0], fit.lens + rng.normal(0, 0.002, GRID.size)

    def settled(path, lens):
        for _ in range(6):
            equations = Equations.of(clip, path, GRID, lens, 0.05, True)
            path = equations.path
        return equations

    here = settled(path, lens)
    for _ in range(4):
        step = rng.normal(0, 1e-6, len(here.normal) - 1)
        ahead, behind = (
            settled(here.path.stepped(s[: here.unknowns]), lens + s[here.unknowns :]).cost
            for s in (step, -step)
        )
        assert (ahead - behind) / 2 == pytest.approx(here.normal[:-1, -1] @ step, rel=0.02)


@pytest.mark.parametrize("seed", range(2))
def test_turns_give_the_lens_and_its_field_of_view(seed):
    bundle = fit_turning(sighted_clips(0, seed), GRID, GRID.start(0.45), 0.02).settled(5)
    assert lens_error_deg(bundle) < 0.03


@pytest.mark.parametrize("seed", range(2))
def test_allowing_for_parallax_removes_its_bias(seed):
    clips = sighted_clips(0.06, seed)
    turning = fit_turning(clips, GRID, GRID.start(0.5), 0.02)
    moving = moving_fit(clips, turning.lens).settled(10)
    assert lens_error_deg(moving) < 0.1 < 0.4 < lens_error_deg(turning)


def test_the_same_parallax_costs_the_same_in_any_field_of_view():
    """A lens that slides gives the same tracks in a view half as wide, if it slides half as far."""
    rng, frames = np.random.default_rng(0), 90
    slide, nearness = (
        gaussian_filter(rng.normal(size=(frames, 2)), (8, 0)) * 2,
        rng.random(200) + 0.5,
    )
    seen = rng.uniform(-0.6, 0.6, (200, 2)) - slide[:, None] * nearness[:, None]
    tracks = Tracks(seen, np.zeros(seen.shape[:2], int), np.arange(frames))
    (clip,), costs = cut_clips(tracks, 1, np.zeros(2)), []
    for spread in (0.01, 0.02):
        moves = np.pad(np.diff(slide[clip.ticks], axis=0) * spread, ((0, 0), (0, 1)))
        path = Path(0 * moves, moves, np.c_[seen[0], nearness], np.zeros(len(clip.seen)))
        costs.append(Equations.of(clip, path, GRID, GRID.start(spread), 0.002, False).cost)
    assert costs[0] == pytest.approx(costs[1], rel=0.01)


@pytest.mark.parametrize("seed", range(3))
def test_a_path_with_near_and_far_swapped_is_found_out(seed):
    clips, lens = sighted_clips(0.06, seed), GRID.start(SPREAD)
    swapped = [
        Path.guess(clip, SPREAD).set_moving(clip, -0.3, (0, 0), []).trail(clip) for clip in clips
    ]
    assert lens_error_deg(fit_moving(try_moving(clips, GRID, lens, swapped, 1, False), "all")) < 0.1


@numba.njit
def squares(rows, columns, count, weight, normal):
    add_squares(rows, columns, count, weight, normal)


@pytest.mark.parametrize("seed", range(4))
def test_blocks_add_up_to_the_dense_product(seed):
    rng = np.random.default_rng(seed)
    size, count = int(rng.integers(60, 90)), 5
    widths = rng.integers(1, BLOCK + 1, count)
    columns = np.cumsum([0, *widths[:-1]]) + np.sort(rng.integers(0, size - 40, count))
    columns[-1] = size - widths[-1]
    rows, dense, normal = np.zeros((3, BLOCK * count)), np.zeros((3, size)), np.zeros((size, size))
    for k, (column, width) in enumerate(zip(columns, widths, strict=True)):
        values = rng.normal(size=(3, width))
        rows[:, BLOCK * k : BLOCK * k + width] = dense[:, column : column + width] = values
    squares(rows, columns, count, 0.7, normal)
    assert np.allclose(np.triu(normal)[:-1], np.triu(0.7 * dense.T @ dense)[:-1])


def turn_pairs(mounts, axes=(1, 1, 1)):
    rng = np.random.default_rng(0)
    turns = rng.normal(0, 0.2, (len(mounts), 3)) * axes
    return np.c_[
        np.arange(len(turns)), turns, mounts.inv().apply(turns) + rng.normal(0, 5e-4, turns.shape)
    ]


def test_a_mount_rests_on_the_turns_since_the_last_bump():
    mounts = Rotation.from_euler("YX", [[40, 5]] * 60 + [[46, 5]] * 28, degrees=True)
    rotation, error_deg, used = latest_mount(turn_pairs(mounts))
    assert (
        np.degrees((Rotation.from_matrix(rotation) * mounts[-1].inv()).magnitude())
        < 2 * error_deg
        < 0.3
    )
    assert len(used) <= 32


def test_turns_about_one_axis_give_no_mount():
    mounts = Rotation.from_euler("YX", [[40, 5]] * 80, degrees=True)
    assert latest_mount(turn_pairs(mounts, (0, 1, 0)))[1] > 5


def test_a_trail_in_mirrored_axes_turns_mirrored_rays():
    (clip,) = sighted_clips(0, 0, count=1)
    trail, mirror = Path.guess(clip, SPREAD).trail(clip), np.diag([1.0, -1, 1])
    ray = np.array([0.3, 0.4, 0.8])
    turned = Rotation.from_rotvec(trail.in_axes(mirror).turns).apply(mirror @ ray)
    assert np.allclose(turned, Rotation.from_rotvec(trail.turns).apply(ray) @ mirror)
