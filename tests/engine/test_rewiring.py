"""A learned layout follows a change, and is kept when there is none."""

import numpy as np
import pytest
from films import TINY, feed, film, states, tiny_film, unscrambled_map, watch
from scipy.ndimage import gaussian_filter

from jigsaw_node import Calibrator
from jigsaw_node.errors import ShapeChangedError
from jigsaw_node.numerics.geometry import angles_deg
from jigsaw_node.scoring import ray_error_deg


def watched(calibrator, frames):
    return states(watch(calibrator, frames))


@pytest.fixture
def running():
    """Resumed from a checkpoint, and far enough on to be watching its dyads."""
    return feed(Calibrator(resume=unscrambled_map(), scramble=1), tiny_film().cameras[0][400:560])


def test_a_resumed_map_is_served_at_once_and_keeps_its_frame(running):
    assert Calibrator(resume=unscrambled_map()).pixel_map() is unscrambled_map()
    assert watched(running, tiny_film().cameras[0][560:1000]) == {"calibrated"}
    found = running.pixel_map()
    assert (found.epoch, found.frames) == (0, 1000)
    assert angles_deg(found.rays, unscrambled_map().rays).mean() < 0.2


@pytest.mark.parametrize("share", [0.1, 1])
def test_rewired_pixels_are_noticed_and_healed(running, share):
    truth = tiny_film()
    order = np.arange(len(truth.rays))
    moved = np.random.default_rng(0).permutation(order)[: int(share * len(order))]
    order[moved] = np.roll(moved, 1)
    frames = truth.cameras[0][560:]
    assert "learning" in watched(
        running, frames.reshape(len(frames), -1, 3)[:, order].reshape(frames.shape)
    )
    found = running.pixel_map()
    assert (found.state, found.epoch) == ("calibrated", int(share == 1))
    assert found.valid.mean() > 0.99
    assert ray_error_deg(found.rays, truth.rays[order]) < 0.15


def test_a_pixel_that_dies_is_left_out_and_the_rest_stay_calibrated(running):
    frames = tiny_film().cameras[0][560:900].copy()
    frames[:, 10, 20] = 0
    assert watched(running, frames) == {"calibrated"}
    assert list(np.flatnonzero(~running.pixel_map().valid)) == [10 * frames.shape[2] + 20]


def test_a_swapped_lens_is_noticed_and_measured(running):
    feed(running, tiny_film().cameras[0][560:900])
    wider = film(900, TINY, fov_deg=90)
    assert watched(running, wider.cameras[0]) > {"calibrated"}
    assert ray_error_deg(running.pixel_map().rays, wider.rays) < 0.2


@pytest.mark.parametrize("event", ["still", "dark", "frozen", "covered and noisy"])
def test_a_camera_that_sees_nothing_new_loses_nothing(running, event):
    last, rng = tiny_film().cameras[0][559], np.random.default_rng(0)
    scene, noise = {
        "still": (last, 6),
        "dark": (6, 3),
        "frozen": (last, 0),
        "covered and noisy": (90, 35),
    }[event]
    before = running.pixel_map()
    frames = (
        rng.normal(scene, noise, last.shape).clip(0, 255).astype(np.uint8) for _ in range(900)
    )
    assert watched(running, frames) == {"calibrated"}
    assert running.pixel_map().rays is before.rays
    assert not running.report().moving


@pytest.mark.parametrize("moving_columns", [16, 48])
def test_a_fixed_camera_on_a_partly_moving_scene_in_changing_light_loses_nothing(moving_columns):
    frames, rng = tiny_film().cameras[0], np.random.default_rng(0)
    calibrator = feed(
        Calibrator(resume=unscrambled_map(), half_life=64, scramble=1), frames[400:560]
    )
    for t in range(900):
        scene = frames[559].astype(float)
        scene[:, :moving_columns] = gaussian_filter(rng.normal(128, 250, scene.shape), (2, 2, 0))[
            :, :moving_columns
        ]
        light = 0.85 + 0.15 * np.sin(t / 9)
        calibrator.update(rng.normal(scene * light, 2).clip(0, 255).astype(np.uint8))
    calibrator.finish()
    found = calibrator.pixel_map()
    assert (found.state, found.epoch) == ("calibrated", 0)
    assert found.valid.mean() > 0.97
    assert ray_error_deg(found.rays, unscrambled_map().rays) < 0.05


def test_a_frame_of_another_shape_is_refused_and_nothing_is_lost(running):
    frame = tiny_film().cameras[0][0]
    for wrong in (frame[:20], frame[..., 0], frame.astype(np.uint16), [frame, frame]):
        with pytest.raises(ShapeChangedError):
            running.update(wrong)
    with pytest.raises(ShapeChangedError):
        Calibrator(resume=unscrambled_map()).update(frame[:20])
    running.update(frame)
    assert running.pixel_map().state == "calibrated"
