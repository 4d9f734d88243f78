"""One camera whose layout must be learned, through `Calibrator`."""

import numpy as np
import pytest
from films import TINY, assert_true, feed, film, learn, tiny_film, unscrambled_map
from node_support import until

from jigsaw_node import Calibrator
from jigsaw_node.numerics.geometry import angles_deg, pixel_grid
from jigsaw_node.scoring import neighbours_percent, ray_error_deg, shape_percent


def test_scrambled_pixels_get_their_true_rays_upright():
    found, truth = unscrambled_map(), tiny_film()
    assert (found.state, found.epoch) == ("calibrated", 0)
    assert found.valid.all()
    assert ray_error_deg(found.rays, truth.rays) < min(0.15, 2 * found.error_deg)
    assert angles_deg(found.rays, truth.rays).mean() < 0.2


@pytest.mark.parametrize(
    ("options", "limit_deg"),
    [
        ({"seed": 1, "fov_deg": 45}, 0.12),
        ({"seed": 2, "fov_deg": 140, "lens": "fisheye"}, 0.4),
        ({"seed": 3, "lens": "foveated", "size": (96, 72)}, 0.2),
        ({"seed": 4, "handheld": True, "size": (128, 96), "frames": 600}, 0.5),
    ],
)
def test_the_error_that_is_claimed_is_near_the_true_one(options, limit_deg):
    truth = film(**{"frames": 400, "size": TINY} | options)
    found = learn(truth.cameras[0], scramble=2).pixel_map()
    assert found.state == "calibrated"
    error_deg = ray_error_deg(found.rays, truth.rays)
    assert error_deg < limit_deg
    assert error_deg / 2 < found.error_deg < 8 * error_deg


def test_scrambled_pixels_on_a_walk_are_calibrated():
    truth = film(400, (96, 72), motion="walk")
    assert_true(learn(truth.cameras[0], scramble=1).pixel_map(), truth.rays, 0.6)


def test_a_list_of_uneven_fibres_is_calibrated_and_its_dead_ones_are_left_out():
    rng, truth = np.random.default_rng(0), tiny_film()
    order = rng.permutation(len(truth.rays))
    alive = rng.random(len(order)) > 0.05
    light = truth.cameras[0][:400, ..., 1].reshape(400, -1)[:, order]
    signals = light * rng.uniform(50, 100, len(order)) * alive + rng.normal(0, 60, light.shape)
    signals[rng.random(signals.shape) < 0.001] = np.nan
    found = learn(signals).pixel_map()
    assert found.state == "calibrated"
    assert (found.valid == alive).mean() > 0.995
    assert np.isnan(found.positions[~found.valid]).all()
    assert ray_error_deg(found.rays, truth.rays[order]) < 0.25


def test_a_large_sensor_is_mapped_from_a_sample_of_its_signals():
    truth = film(150, (200, 150))
    found = feed(Calibrator(scramble=1), truth.cameras[0]).pixel_map()
    assert found.state == "mapped"
    assert found.valid.mean() > 0.99
    assert neighbours_percent(found.positions, truth.positions) > 85


def test_panning_alone_is_never_calibrated_and_says_what_to_do():
    calibrator = learn(film(400, TINY, motion="pan").cameras[0], start_from="nothing")
    assert calibrator.pixel_map().state != "calibrated"
    assert {"tilt", "roll"} <= set(calibrator.report().needs)
    assert all(word in calibrator.report().advice for word in ("tilt", "roll"))


def test_sliding_over_a_flat_picture_is_mapped_but_not_calibrated():
    picture, truth = film(1, (640, 480), fov_deg=110).cameras[0][0], tiny_film()
    t = np.arange(500)
    corners = np.c_[280 + 270 * np.sin(t / 97), 210 + 200 * np.sin(t / 53)].astype(int)
    frames = [picture[y : y + TINY[1], x : x + TINY[0]] for x, y in corners]
    found = learn(frames, start_from="nothing").pixel_map()
    assert (found.state, found.rays, found.error_deg) == ("mapped", None, None)
    assert neighbours_percent(found.positions, truth.positions) > 75


def test_a_still_or_flickering_camera_teaches_nothing():
    frames = (
        film(200, TINY, motion="still").cameras[0] * np.linspace(0.5, 1, 200)[:, None, None, None]
    )
    calibrator = learn(frames.astype(np.uint8))
    report = calibrator.report()
    assert (report.state, report.moving, report.frames, calibrator.revision) == (
        "learning",
        False,
        200,
        1,
    )


def test_noise_is_not_a_map():
    noise = np.random.default_rng(0).integers(0, 256, (300, *TINY[::-1]), dtype=np.uint8)
    assert learn(noise).pixel_map().state == "learning"


def test_the_same_seed_gives_the_same_map():
    again = learn(tiny_film().cameras[0][:400], scramble=1).pixel_map()
    assert np.array_equal(again.rays, unscrambled_map().rays)


def test_successive_maps_keep_one_frame():
    truth, calibrator, maps = tiny_film(), Calibrator(), {}
    order = np.random.default_rng(0).permutation(len(truth.rays))
    for frame in truth.cameras[0][:600]:
        calibrator.update(frame.reshape(-1, 3)[order])
        maps[calibrator.revision] = calibrator.pixel_map()
    usable = [found for found in maps.values() if found.state != "learning"]
    assert {found.state for found in usable} == {"mapped", "calibrated"}
    for found in usable:
        assert found.epoch == 0
        assert np.nanmean(np.linalg.norm(found.positions - usable[-1].positions, axis=1)) < 0.12


def test_the_grid_is_a_start_that_the_signals_may_overrule():
    truth = tiny_film()
    order = np.random.default_rng(0).permutation(len(truth.rays))
    frames = truth.cameras[0][:400].reshape(400, -1, 3)[:, order].reshape(400, *TINY[::-1], 3)
    calibrator = feed(Calibrator(start_from="grid"), frames[:40])
    assert calibrator.pixel_map().state == "learning"
    assert calibrator.report().cameras[0].ordered is False
    feed(calibrator, frames[40:]).finish()
    assert ray_error_deg(calibrator.pixel_map().rays, truth.rays[order]) < 0.15


def test_the_printed_method_learns_too_but_slowly():
    truth = film(1200, (32, 24))
    early, late = (
        learn(np.tile(truth.cameras[0][:count], (4, 1, 1, 1)), method="paper").pixel_map()
        for count in (20, 1200)
    )
    scores = [neighbours_percent(found.positions, truth.positions) for found in (early, late)]
    assert scores[1] > 2 * scores[0]
    for found, score in zip((early, late), scores, strict=True):
        assert found.state == "learning" or score > 75


@pytest.mark.parametrize("flaw", ["flap", "crack"])
def test_a_torn_map_is_mended_before_it_is_called_calibrated(flaw):
    truth, layout = tiny_film(), pixel_grid(TINY).reshape(-1, 2)
    if flaw == "crack":
        layout[:, 0] += np.sign(layout[:, 0] - 31.5) * layout[:, 1] / 4
    else:
        reach = 16
        flap = (layout < reach).all(1)
        layout[flap] = 0.7 * reach - layout[flap]
    calibrator = Calibrator(start_from=layout)
    for frame in truth.cameras[0][:900].reshape(900, -1, 3):  # As a list, which has no grid.
        revision = calibrator.revision
        calibrator.update(frame)
        found = calibrator.pixel_map()
        if calibrator.revision != revision and found.state == "calibrated":
            assert ray_error_deg(found.rays, truth.rays) < 3 * found.error_deg < 1.5
    assert found.state == "calibrated"
    assert found.valid.mean() > 0.97


@pytest.mark.parametrize(
    "options", [{"start_from": "nothing"}, {"start_from": "grid", "scramble": 1}]
)
def test_the_true_order_can_be_kept_from_the_engine(options):
    frames = tiny_film().cameras[0][:40]
    assert feed(Calibrator(), frames).report().state == "mapped"
    blind = feed(Calibrator(**options), frames)
    assert (blind.report().state, blind.report().cameras[0].ordered) == ("learning", False)
    assert not blind.pixel_map().valid.any()


def test_each_step_of_a_solve_is_served_as_soon_as_it_is_made():
    truth, calibrator, maps = tiny_film(), Calibrator(scramble=1), {}
    for frame in truth.cameras[0][:290]:
        calibrator.update(frame)
        maps.setdefault(calibrator.revision, calibrator.pixel_map())
    steps = [found for found in maps.values() if found.frames >= 256]
    errors = [shape_percent(found.positions, truth.positions) for found in steps]
    assert len(steps) >= 3 and errors[-1] < errors[0] / 2


def test_a_solve_in_the_background_runs_to_its_end_though_no_more_frames_come():
    frames, calibrator = tiny_film().cameras[0][:400], Calibrator(scramble=1, background=True)
    with calibrator._solving:  # So that the solver meets all the frames at once.
        feed(calibrator, frames)
    until(lambda: calibrator.report().state == "calibrated")
    calibrator.close()
    assert ray_error_deg(calibrator.pixel_map().rays, tiny_film().rays) < 0.3
