"""Following a change, and keeping what was learned when there is none."""

import time

import numpy as np
import pytest
from engine_support import calibrated_map, feed, film
from scipy.ndimage import gaussian_filter

from jigsaw_node import Calibrator, InputError
from jigsaw_node.errors import ShapeChangedError
from jigsaw_node.numerics.geometry import angles_deg
from jigsaw_node.scoring import ray_error_deg


def watched(calibrator, frames):
    states = set()
    for frame in frames:
        calibrator.update(frame)
        states.add(calibrator.report().state)
    return states


@pytest.fixture
def running():
    """Resumed from a checkpoint, and far enough on to be watching its dyads."""
    return feed(Calibrator(resume=calibrated_map()), film(1200).cameras[0][400:560])


def test_a_resumed_map_is_served_at_once_and_keeps_its_frame(running):
    assert Calibrator(resume=calibrated_map()).pixel_map() is calibrated_map()
    assert watched(running, film(1200).cameras[0][560:1000]) == {"calibrated"}
    found = running.pixel_map()
    assert (found.epoch, found.frames) == (0, 1000)
    assert angles_deg(found.rays, calibrated_map().rays).mean() < 0.2


@pytest.mark.parametrize("share", [0.1, 1])
def test_rewired_pixels_are_noticed_and_healed(running, share):
    truth = film(1200)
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
    frames = film(1200).cameras[0][560:900].copy()
    frames[:, 10, 20] = 0
    assert watched(running, frames) == {"calibrated"}
    assert list(np.flatnonzero(~running.pixel_map().valid)) == [10 * frames.shape[2] + 20]


@pytest.mark.parametrize("swapped_at", [900, 1200])
def test_a_swapped_lens_is_noticed_and_measured(running, swapped_at):
    feed(running, film(1200).cameras[0][560:swapped_at])
    wider = film(900, fov_deg=90)
    assert watched(running, wider.cameras[0]) > {"calibrated"}
    assert ray_error_deg(running.pixel_map().rays, wider.rays) < 0.2


@pytest.mark.parametrize("event", ["still", "dark", "frozen", "covered and noisy"])
def test_a_camera_that_sees_nothing_new_loses_nothing(running, event):
    last, rng = film(1200).cameras[0][559], np.random.default_rng(0)
    scene, noise = {
        "still": (last, 6),
        "dark": (6, 3),
        "frozen": (last, 0),
        "covered and noisy": (90, 35),
    }[event]
    before = running.pixel_map()
    frames = (
        rng.normal(scene, noise, last.shape).clip(0, 255).astype(np.uint8) for _ in range(1500)
    )
    assert watched(running, frames) == {"calibrated"}
    assert running.pixel_map().rays is before.rays
    assert not running.report().moving


@pytest.mark.parametrize("moving_columns", [16, 48])
def test_a_fixed_camera_on_a_partly_moving_scene_in_changing_light_loses_nothing(moving_columns):
    frames, rng = film(1200).cameras[0], np.random.default_rng(0)
    calibrator = feed(Calibrator(resume=calibrated_map(), half_life=64), frames[400:560])
    for t in range(1500):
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
    assert ray_error_deg(found.rays, calibrated_map().rays) < 0.05


def test_a_frame_of_another_shape_is_refused_and_nothing_is_lost(running):
    frame = film(1200).cameras[0][0]
    for wrong in (frame[:20], frame[..., 0], frame.astype(np.uint16), [frame, frame]):
        with pytest.raises(ShapeChangedError):
            running.update(wrong)
    with pytest.raises(ShapeChangedError):
        Calibrator(resume=calibrated_map()).update(frame[:20])
    running.update(frame)
    assert running.pixel_map().state == "calibrated"


def test_the_background_solver_maps_while_frames_go_on():
    calibrator = feed(Calibrator(background=True), film(1200).cameras[0][:400])
    while calibrator.report().state == "learning":
        time.sleep(0.02)
        calibrator.update(film(1200).cameras[0][399])
    calibrator.finish()
    calibrator.close()
    assert ray_error_deg(calibrator.pixel_map().rays, film(1200).rays) < 0.2


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"dims": 0}, "dims"),
        ({"half_life": float("nan")}, "half-life"),
        ({"method": "slow"}, "method"),
        ({"fovea": 20}, "fovea"),
        ({"start_from": "grid"}, "not an image"),
        ({"start_from": np.zeros((5, 2))}, "shape"),
        ({"start_from": np.zeros((20, 2))}, "distinct"),
        ({"signal_names": ["one"]}, "names"),
        ({"size": (4, 4)}, "list of signals"),
    ],
)
def test_bad_options_name_their_cause(options, cause):
    with pytest.raises(InputError, match=cause):
        Calibrator(**options).update(np.zeros(20))
