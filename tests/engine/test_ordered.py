"""One camera whose pixels are in order, under the motions that cameras really have."""

import numpy as np
import pytest
from films import SIZE, assert_true, feed, film, learn, states, watch, waved

from jigsaw_node import Calibrator
from jigsaw_node.formats import read_calibration
from jigsaw_node.formats.export import export
from jigsaw_node.numerics.geometry import angles_deg, from_equidistant, pixel_grid, unit
from jigsaw_node.simulate import Movement, Scene
from jigsaw_node.simulate.movement import FPS
from jigsaw_node.simulate.scene import READOUT_FRAMES


def test_a_waved_camera_gets_its_rays_in_its_own_axes():
    found, report = waved().pixel_map(), waved().report()
    assert_true(found, film().rays, 0.1)
    assert found.valid.all() and angles_deg(found.rays, film().rays).mean() < 0.15
    assert found.ray_errors_deg.mean() == pytest.approx(found.error_deg, rel=1e-3)
    assert (report.cameras[0].ordered, report.progress, found.advice) == (True, 1, None)


def test_the_intrinsics_are_true_within_their_sigmas():
    found = waved().pixel_map()
    assert found.lens_models == ("pinhole",) and found.readouts_s[0] == 0
    assert (abs(found.lens_intrinsics - film().intrinsics) < 3 * found.lens_sigmas).all()
    assert found.lens_sigmas.max() < 1


def test_the_field_of_view_is_the_same_in_report_map_and_export(tmp_path):
    found = waved().pixel_map()
    files, summary = export(found, "ros", "lens.yaml")
    (tmp_path / "lens.yaml").write_bytes(files["lens.yaml"])
    assert waved().report().fov_deg == found.fov_deg == pytest.approx((70, 55.4), abs=0.4)
    assert read_calibration(tmp_path / "lens.yaml").fov_deg == pytest.approx(
        found.fov_deg, abs=0.01
    )
    assert "{:.1f} x {:.1f}".format(*found.fov_deg) in "\n".join(summary)


@pytest.mark.parametrize(
    ("options", "limit_deg"),
    [
        ({"motion": "walk"}, 0.25),
        ({"motion": "drive", "frames": 320, "seed": 1}, 0.4),
        ({"motion": "circle", "seed": 2}, 0.4),
        ({"motion": "pan"}, 0.3),
        ({"motion": "walk", "tremor": 1, "handheld": True, "seed": 3}, 0.4),
        ({"lens": "barrel", "seed": 1}, 0.15),
        ({"lens": "fisheye", "fov_deg": 140, "seed": 2}, 0.3),
    ],
    ids=["walk", "drive", "circle", "pan", "tremor", "barrel", "fisheye"],
)
def test_any_motion_with_turns_calibrates(options, limit_deg):
    truth = film(**options)
    assert_true(learn(*truth.cameras, stamps=truth.stamps).pixel_map(), truth.rays, limit_deg)


def test_a_lens_whose_sides_are_stretched_is_fitted_to_its_edges():
    size = (160, 90)
    plane = (pixel_grid(size) - (np.array(size) - 1) / 2) / (size[0] / 2)
    plane[..., 0] = np.sin(1.1 * plane[..., 0]) / 1.1
    rays, poses = from_equidistant(1.15 * plane), Movement().rotations(np.arange(320))
    found = learn(list(Scene(0).film(rays, poses))).pixel_map()
    assert_true(found, rays.reshape(-1, 3), 0.15)
    errors_deg = angles_deg(found.rays, rays.reshape(-1, 3)).reshape(size[::-1])
    assert errors_deg[:, [0, -1]].mean() < 0.5


def test_pixels_that_are_far_from_square_are_not_taken_for_a_shake():
    plane = (pixel_grid(SIZE) - (np.array(SIZE) - 1) / 2) / (SIZE[0] / 2) * [0.7, 0.5]
    rays = unit(np.dstack([plane, np.ones(SIZE[::-1])]))
    found = learn(list(Scene(0).film(rays, Movement().rotations(np.arange(256))))).pixel_map()
    assert_true(found, rays.reshape(-1, 3), 0.15)
    assert found.lens().focal[1] / found.lens().focal[0] == pytest.approx(1.4, rel=0.01)


@pytest.mark.parametrize("stamped", [True, False])
def test_dropped_frames_under_a_rolling_shutter_do_no_harm(stamped):
    truth = film(handheld=True, dropped=0.15, seed=4)
    found = learn(*truth.cameras, stamps=truth.stamps if stamped else None).pixel_map()
    assert_true(found, truth.rays, 0.25)
    assert found.readouts_s[0] == pytest.approx(READOUT_FRAMES / FPS, rel=0.2)


def test_a_camera_that_only_slides_is_never_calibrated_and_is_told_to_turn():
    calibrator = Calibrator()
    assert "calibrated" not in states(watch(calibrator, *film(motion="slide").cameras))
    calibrator.finish()
    found, report = calibrator.pixel_map(), calibrator.report()
    assert (found.state, found.rays, report.verified_at) == ("mapped", None, None)
    assert "turn" in report.advice and "pan" in report.needs and found.advice == report.advice


def test_two_pictures_in_one_frame_are_not_one_camera():
    truth = film(100, mounts=((0, 0, 0), (10, 0, 0)))
    calibrator = learn(np.concatenate(truth.cameras, axis=2))
    assert calibrator.report().state == "learning"
    assert "--split 2x1" in calibrator.report().advice


def test_what_is_masked_is_neither_tracked_nor_placed():
    frames, mask = film().cameras[0].copy(), np.ones(SIZE[::-1], np.uint8)
    frames[:, 48:], mask[48:] = film(motion="walk").cameras[0][:, 48:], 0
    calibrator = learn(frames, mask=mask)
    found, (corners,) = calibrator.pixel_map(), calibrator.corners()
    assert_true(found, film().rays, 0.15)
    assert np.array_equal(found.valid, mask.ravel() > 0)
    assert len(corners) > 20 and corners[:, 1].max() < 48


def test_the_readout_is_the_whole_frames_whatever_is_masked():
    truth, mask = film(handheld=True, dropped=0.15, seed=4), np.ones(SIZE[::-1], np.uint8)
    mask[48:] = 0
    found = learn(*truth.cameras, stamps=truth.stamps, mask=mask).pixel_map()
    assert found.readouts_s[0] == pytest.approx(READOUT_FRAMES / FPS, rel=0.2)


def test_deep_frames_with_a_fixed_pattern_calibrate():
    pattern = np.random.default_rng(0).normal(0, 60, SIZE[::-1])
    frames = (5000 + 10.0 * film().cameras[0][..., 1] + pattern).astype(np.uint16)
    assert_true(learn(frames).pixel_map(), film().rays, 0.2)


def test_a_binned_camera_has_its_lens_in_the_full_frames_pixels():
    found = learn(*film().cameras, size=(64, 48)).pixel_map()
    assert len(found.rays) == 64 * 48
    assert found.lens_intrinsics == pytest.approx(film().intrinsics, abs=1)


def test_a_few_frames_confirm_the_grid():
    calibrator = feed(Calibrator(), film().cameras[0][:3])
    assert (calibrator.report().state, calibrator.report().cameras[0].ordered) == ("learning", None)
    feed(calibrator, film().cameras[0][3:20])
    assert (calibrator.report().state, calibrator.report().cameras[0].ordered) == ("mapped", True)
