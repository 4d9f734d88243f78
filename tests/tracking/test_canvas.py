"""How signals are drawn and placed, against SciPy or a known truth."""

import cv2
import numpy as np
import pytest
from scipy.ndimage import gaussian_filter, map_coordinates
from scipy.spatial import KDTree

from jigsaw_node.layout.history import History
from jigsaw_node.numerics.geometry import pixel_grid
from jigsaw_node.tracking.canvas import Canvas, look_up
from jigsaw_node.tracking.interpolation import taps
from jigsaw_node.tracking.painter import Painter
from jigsaw_node.tracking.placing import place


def remembered(frames, **options):
    history = History(frames[0][:, None], **options)
    for tick, frame in enumerate(frames):
        history.add(frame[:, None], tick)
    return history


def drawn(canvas, window):
    return Painter(canvas, window.history.brightness, window.slots).draw(window.slots)


def test_looking_up_is_bilinear_and_stops_at_the_rim():
    rng = np.random.default_rng(0)
    image, points = rng.random((9, 14, 2)), rng.uniform(-3, 17, (200, 2))
    for plane, found in zip(image.T, look_up(image, points).T, strict=True):
        exact = map_coordinates(plane, points.T, order=1, mode="nearest")
        assert np.allclose(found, exact, atol=2 / 64)  # Each axis is rounded by up to a 64th.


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
    assert np.array_equal(drawn(canvas, wrapped), drawn(canvas, whole))


def test_a_signal_climbs_to_where_its_values_were_seen():
    rng, grid = np.random.default_rng(0), pixel_grid((60, 50)).reshape(-1, 2)
    film = gaussian_filter(rng.normal(size=(128, 50, 60)), (0, 4, 4)) * 500 + 128
    frames = film.clip(0, 255).astype(np.uint8).reshape(128, -1)
    window, columns = remembered(frames).window(), np.arange(len(grid))
    canvas = Canvas(grid, columns, 3000)
    images, truth = drawn(canvas, window).reshape(128, -1), canvas.points.copy()
    canvas.points += rng.uniform(-2.5, 2.5, truth.shape).astype(np.float32)
    made = np.arange(128) % 5 > 0
    images[~made] = rng.integers(256, size=images[~made].shape)
    for places in place(canvas, window.history.brightness, window.slots, images, made, bold=True):
        assert np.median(np.hypot(*(places - truth).T)) < 0.1


def test_a_second_layer_of_signals_is_crowded_and_a_fovea_is_not():
    grid = pixel_grid((100, 100)).reshape(-1, 2) / 50 - 1
    positions = grid * np.exp(0.6 * np.hypot(*grid.T))[:, None]
    assert Canvas(positions, np.arange(len(grid)), 20_000).crowding().max() < 1.5
    patch = np.hypot(*(grid - 0.4).T) < 0.1
    positions[patch] *= [-1, 1]
    assert Canvas(positions, np.arange(len(grid)), 20_000).crowding()[patch].max() > 1.6


@pytest.mark.parametrize("uneven", [0, 0.3])
def test_gains_are_evened_only_if_they_differ(uneven):
    rng, grid = np.random.default_rng(0), pixel_grid((40, 40)).reshape(-1, 2)
    light = 100 + 20 * rng.standard_t(4, (200, len(grid))).clip(-4, 4)
    light[-1] = 170
    frames = (light * rng.uniform(1 - uneven, 1 + uneven, len(grid))).astype(np.uint8)
    canvas = Canvas(grid, np.arange(len(grid)), 1600)
    flat = drawn(canvas, remembered(frames).window())[-1][canvas.inside > 0]
    assert flat.std() < 1 + 25 * uneven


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
    for image in drawn(canvas, history.window())[:5]:
        assert np.std(plane @ np.linalg.lstsq(plane, image[core])[0] - image[core]) < 0.5
