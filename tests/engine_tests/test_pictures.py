"""How process 4 draws, tracks and places, against SciPy or a known truth."""

import cv2
import numba
import numpy as np
import pytest
from scipy.ndimage import gaussian_filter, map_coordinates
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from jigsaw_node.layout.history import History
from jigsaw_node.motion.canvas import Canvas, look_up
from jigsaw_node.motion.flow import FROM_REST, STILL, fit_flow, turn_flows
from jigsaw_node.motion.foretelling import predict
from jigsaw_node.motion.interpolation import taps
from jigsaw_node.motion.painter import Painter
from jigsaw_node.motion.placing import Witnesses
from jigsaw_node.motion.sampling import pack, sample
from jigsaw_node.motion.tracking import track
from jigsaw_node.numerics.geometry import from_equidistant, pixel_grid, to_equidistant


def remembered(frames, **options):
    history = History(frames[0][:, None], **options)
    for tick, frame in enumerate(frames):
        history.add(frame[:, None], tick)
    return history


@numba.njit
def sampled(frame, inside, place):
    squares, values = np.zeros(frame.shape, np.uint32), np.empty(place.shape[1], np.float32)
    pack(frame, inside, squares)
    sample(squares, place.copy(), np.empty(len(values), np.uint32), values)
    return values


@pytest.mark.parametrize("seed", range(4))
def test_samples_are_bilinear_and_never_come_from_outside(seed):
    rng = np.random.default_rng(seed)
    height, width = rng.integers(20, 90, 2)
    frame = rng.integers(1, 256, (height, width), np.uint8)
    inside = np.ones_like(frame)
    inside[:, :7] = 0
    x, y = place = rng.uniform(-5, [[width + 5], [height + 5]], (2, 777)).astype(np.float32)
    place[:, :3] = [np.nan, np.inf, -1e30]
    within = (x >= 7) & (x < width - 1) & (y >= 0) & (y < height - 1)
    values = sampled(frame, inside, place)
    assert (values[~within] == -1).all()
    expected = map_coordinates(frame, [y[within], x[within]], float, order=1)
    assert np.allclose(values[within], expected, atol=1e-2)


def test_looking_up_is_bilinear_and_stops_at_the_rim():
    rng = np.random.default_rng(0)
    image, points = rng.random((9, 14, 2)), rng.uniform(-3, 17, (200, 2))
    for plane, found in zip(image.T, look_up(image, points).T, strict=True):
        assert np.allclose(
            found, map_coordinates(plane, points.T, order=1, mode="nearest"), atol=3e-3
        )


def test_a_turn_gives_its_own_flow_whatever_is_unseen():
    before = np.random.default_rng(0).uniform(-1, 1, (60, 2))
    turn = Rotation.from_rotvec([0.05, -0.08, 0.1])
    after = to_equidistant(turn.apply(from_equidistant(before * 0.5))) / 0.5
    seen = np.where(np.arange(60)[:, None] < 20, [before, after], np.nan)
    (flow,) = turn_flows(seen[:1], seen[1:], np.ones(2), 0.5)
    moved = [np.polynomial.polynomial.polyval2d(*before.T, axis) for axis in flow]
    assert np.abs(np.transpose(moved) - (after - before)).max() < 1e-4


@pytest.mark.parametrize("share", [1, 0.2])
def test_each_pixel_is_drawn_from_the_points_nearest_to_it(share):
    rng, pixels = np.random.default_rng(0), pixel_grid((50, 40)).reshape(-1, 2)
    used = rng.random(len(pixels)) < share
    points = pixels[used] + rng.uniform(-0.5, 0.5, (used.sum(), 2))
    owner = np.where(used, used.cumsum() - 1, -1).astype(np.int32).reshape(40, 50)
    nearest, weights = taps(points, owner)
    assert (nearest == KDTree(points).query(pixels, nearest.shape[1])[1]).mean() > 0.99
    assert np.allclose(weights.sum(1), 1, atol=1e-4)


def test_frames_are_drawn_alike_where_the_ring_wraps():
    frames = np.random.default_rng(0).integers(256, size=(150, 900), dtype=np.uint8)
    wrapped, whole = remembered(frames, max_frames=100).window(), remembered(frames).window(50)
    canvas = Canvas(pixel_grid((30, 30)).reshape(-1, 2), np.arange(900), 900)
    painter = Painter(canvas, whole)
    assert np.array_equal(painter.draw(wrapped), painter.draw(whole))


def test_a_signal_climbs_to_where_its_values_were_seen():
    rng, grid = np.random.default_rng(0), pixel_grid((60, 50)).reshape(-1, 2)
    film = gaussian_filter(rng.normal(size=(128, 50, 60)), (0, 4, 4)) * 500 + 128
    frames = film.clip(0, 255).astype(np.uint8).reshape(128, -1)
    window, columns = remembered(frames).window(), np.arange(len(grid))
    canvas = Canvas(grid, columns, 3000)
    drawn, truth = Painter(canvas, window).draw(window).reshape(128, -1), canvas.points.copy()
    canvas.points += rng.uniform(-2.5, 2.5, truth.shape).astype(np.float32)
    made = np.arange(128) % 5 > 0
    drawn[~made] = rng.integers(256, size=drawn[~made].shape)
    one, other = Witnesses(window, rng.permutation(columns)).place(canvas, drawn, made, bold=True)
    for places in (one, other):
        assert np.median(np.hypot(*(places - truth).T)) < 0.1


def test_a_flow_is_found_among_outliers():
    rng = np.random.default_rng(0)
    before = rng.uniform(-1, 1, (100, 2))
    after = before + [0.1, -0.05] + np.c_[0.02 * before[:, 1], 0.01 * before[:, 0] ** 2]
    after[:20] += rng.normal(0, 0.2, (20, 2))
    flow, miss = fit_flow(before, after, STILL, FROM_REST, 1e-4)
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
    tracks = track(film, np.ones(film.shape[1:], np.uint8), np.arange(len(film)))
    points = np.where(tracks.born[..., None] == 0, tracks.points, np.nan)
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
    predicted = np.empty_like(film[:20])
    which = np.arange(10, 30)
    assert predict(spoilt, inside, tracks, 0.05, False, False, which, predicted).all()
    assert np.abs(predicted[:, 20, 30] - film[which, 20, 30].astype(int)).mean() < 4


def test_the_canvas_draws_a_ramp_exactly_from_uneven_signals():
    rng = np.random.default_rng(0)
    positions = rng.uniform(0, 1, (6000, 2)) * [1.3, 1]
    frames = (positions @ rng.normal(size=(2, 40))).T[..., None]
    history = History(frames[0])
    for tick, frame in enumerate(np.concatenate([frames, frames[:1] * 0 + [[[9]], [[-9]]]])):
        history.add(frame, tick)
    canvas = Canvas(positions, np.arange(6000), 5000)
    core = cv2.erode(canvas.inside, np.ones((5, 5))) > 0
    plane = np.c_[np.argwhere(core), np.ones(core.sum())]
    for image in Painter(canvas, history.window()).draw(history.window(0, 5)):
        assert np.std(plane @ np.linalg.lstsq(plane, image[core])[0] - image[core]) < 0.5
