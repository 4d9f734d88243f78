"""The parts of process 4, each against a known truth."""

import cv2
import numpy as np
import pytest
from scipy.ndimage import gaussian_filter
from scipy.spatial.transform import Rotation

from jigsaw_node.core.history import History
from jigsaw_node.geometry import from_equidistant, to_equidistant
from jigsaw_node.motion import placing
from jigsaw_node.motion.bundle import fit_moving, fit_turning
from jigsaw_node.motion.canvas import Canvas
from jigsaw_node.motion.clip import cut_clips
from jigsaw_node.motion.flow import FROM_REST, fit_flow
from jigsaw_node.motion.mounts import latest_mount
from jigsaw_node.motion.path import Equations, Path
from jigsaw_node.motion.tracking import Tracks, track
from jigsaw_node.motion.warp import WarpGrid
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
        clips += cut_clips(Tracks(seen, np.arange(frames)), 1, np.zeros(2))
    return clips


def lens_error_deg(bundle):
    seen = np.random.default_rng(0).uniform(-1, 1, (500, 2))
    return ray_error_deg(
        from_equidistant(GRID.ideal(bundle.lens, seen) * bundle.lens[0]), true_rays(seen)
    )


def test_the_gradient_is_the_slope_of_the_cost():
    (clip,), rng = sighted_clips(0.05, 0, count=1), np.random.default_rng(1)
    fit = fit_moving([clip], GRID, GRID.start(SPREAD), [], 0.01)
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
    moving = fit_moving(clips, GRID, turning.lens, [], 0.01).settled(10)
    assert lens_error_deg(moving) < 0.1 < 0.4 < lens_error_deg(turning)


def test_a_flow_is_found_among_outliers():
    rng = np.random.default_rng(0)
    before = rng.uniform(-1, 1, (100, 2))
    after = before + [0.1, -0.05] + np.c_[0.02 * before[:, 1], 0.01 * before[:, 0] ** 2]
    after[:20] += rng.normal(0, 0.2, (20, 2))
    flow, miss = fit_flow(before, after, FROM_REST, 1e-4)
    assert (flow[0, 0, 0], flow[0, 0, 1], flow[1, 2, 0]) == pytest.approx(
        (0.1, 0.02, 0.01), abs=5e-4
    )
    assert miss[20:].max() < 1e-3 < miss[:20].min()


def spinning_texture(frames=40):
    texture = gaussian_filter(np.random.default_rng(0).normal(size=(400, 400)), 2) * 300 + 128
    warps = [
        cv2.getRotationMatrix2D((200, 200), 1.2 * t, 1) - [[0, 0, 140 + 1.5 * t], [0, 0, 150]]
        for t in range(frames)
    ]
    film = [cv2.warpAffine(texture, warp, (120, 100), flags=cv2.INTER_CUBIC) for warp in warps]
    return np.clip(film, 0, 255).astype(np.uint8), np.array(warps)


def test_tracks_do_not_drift_while_the_image_turns():
    film, warps = spinning_texture()
    points = track(film, np.ones(film.shape[1:], np.uint8), np.arange(len(film))).points
    on_texture = np.einsum(
        "tij,tnj->tni", np.linalg.inv(warps[:, :, :2]), points - warps[:, None, :, 2]
    )
    whole = np.isfinite(on_texture).all((0, 2))
    assert whole.sum() > 15
    assert np.median(np.linalg.norm(on_texture[-1] - on_texture[0], axis=1)[whole]) < 0.08


def test_other_frames_foretell_a_frame_even_where_its_own_pixels_are_wrong():
    film, _ = spinning_texture()
    inside, spoilt = np.ones(film.shape[1:], np.uint8), film.copy()
    spoilt[:, 20, 30] = 0
    tracks = track(film, inside, np.arange(len(film)))
    predicted, which = placing.predict(spoilt, inside, tracks, 0.05, 20, False, False)
    assert len(which) == 20
    assert np.abs(predicted[:, 20, 30] - film[which, 20, 30].astype(int)).mean() < 4


def test_the_canvas_draws_a_ramp_exactly_from_uneven_signals():
    rng = np.random.default_rng(0)
    positions = rng.uniform(0, 1, (6000, 2)) * [1.3, 1]
    frames = (positions @ rng.normal(size=(2, 40))).T[..., None]
    history = History(frames[0])
    for tick, frame in enumerate(np.concatenate([frames, frames[:1] * 0 + [[[9]], [[-9]]]])):
        history.add(frame, tick)
    canvas = Canvas(positions, np.arange(6000), 5000, history.window())
    core = cv2.erode(canvas.inside, np.ones((5, 5))) > 0
    plane = np.c_[np.argwhere(core), np.ones(core.sum())]
    for image in canvas.draw(history.window(0, 5)):
        assert np.std(plane @ np.linalg.lstsq(plane, image[core])[0] - image[core]) < 0.5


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
