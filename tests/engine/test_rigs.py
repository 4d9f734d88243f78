"""Several cameras, through `Calibrator`."""

from dataclasses import replace

import numpy as np
import pytest
from films import (
    BASELINE_M,
    DELAY_S,
    PAIR_SIZE,
    TINY,
    apart_deg,
    assert_true,
    bumped_films,
    feed,
    film,
    learn,
    pair_film,
    pair_map,
    states,
    watch,
)
from scipy.interpolate import RegularGridInterpolator
from scipy.spatial.transform import Rotation
from stereo_support import depths_through_opencv, photograph_wall

from jigsaw_node import Calibrator
from jigsaw_node.numerics.geometry import angles_deg
from jigsaw_node.scoring import ray_error_deg
from jigsaw_node.simulate import Scene, lens_rays


def mount(*angles):
    return Rotation.from_euler("YXZ", angles, degrees=True).as_matrix()


def test_a_pair_gets_its_mounting_baseline_and_delay():
    found = pair_map()
    assert_true(found, pair_film().rays, 0.25)
    assert found.camera_states == ("calibrated",) * 2 and found.metric
    assert apart_deg(found.camera_rotations[1], mount(2, -1, 1)) < 0.25
    assert found.camera_positions[1] == pytest.approx([BASELINE_M, 0, 0], abs=0.01)
    assert found.camera_delays_s == pytest.approx([0, DELAY_S], abs=0.003)


def test_depth_through_the_learned_pairs_opencv_file_is_within_two_percent_at_three_metres():
    centres = np.array([[0, 0, 0], [BASELINE_M, 0, 0]])
    truth = replace(pair_map(), rays=pair_film().rays, camera_positions=centres)
    depths = depths_through_opencv(pair_map(), photograph_wall(truth, 3))
    assert len(depths) > 0.6 * np.prod(PAIR_SIZE)
    assert np.median(abs(depths / 3 - 1)) < 0.02


def test_a_bumped_pair_is_noticed_and_measured_again():
    calibrator, after = Calibrator(resume=pair_map()), pair_film(yaw_deg=4.5, start=256)
    reports = watch(calibrator, *after.cameras, stamps=after.stamps)
    assert "mapped" in states(reports[:150])
    calibrator.finish()
    found = calibrator.pixel_map()
    assert_true(found, after.rays, 0.3)
    assert apart_deg(found.camera_rotations[1], mount(4.5, -1, 1)) < 0.3
    assert found.metric and found.camera_positions[1, 0] == pytest.approx(BASELINE_M, rel=0.02)


def test_cameras_back_to_back_follow_a_bump_and_go_on_without_one():
    before, after = bumped_films()
    calibrator = feed(Calibrator(), *before.cameras)
    first = calibrator.pixel_map()
    assert_true(first, before.rays, 0.25)
    bumped = feed(calibrator, *(camera[:384] for camera in after.cameras)).pixel_map()
    assert_true(bumped, after.rays, 0.3)
    assert bumped.valid.all() and angles_deg(bumped.rays, first.rays)[first.rows(0)].mean() < 0.2
    alone = feed(calibrator, [None] * 128, after.cameras[1][384:]).pixel_map()
    assert_true(alone, after.rays, 0.3)
    assert alone.epoch == first.epoch


def test_cameras_that_move_apart_are_each_calibrated_but_the_rig_is_not():
    other = film(lens="barrel", seed=1)
    calibrator = learn(*film().cameras, *other.cameras, names=["a", "b"])
    found = calibrator.pixel_map()
    assert (found.state, found.camera_states) == ("mapped", ("calibrated",) * 2)
    assert found.camera_related.sum() == 1 and "not related" in calibrator.report().advice
    assert [found.valid[found.rows(k)].any() for k in range(2)] == list(found.camera_related)
    assert ray_error_deg(found.camera_map(1).rays, other.rays) < 0.2


def test_a_rig_is_not_calibrated_while_one_camera_is_not():
    covered = np.zeros_like(film().cameras[0])
    report = learn(*film().cameras, covered, names=["open", "covered"]).report()
    assert report.state != "calibrated" and report.advice.startswith("covered")
    assert [camera.state for camera in report.cameras] == ["calibrated", "learning"]


def test_fixed_cameras_that_overlap_are_stitched_within_two_pixels():
    size, times = (96, 72), np.arange(400)
    rays = [lens_rays(size, 60) @ mount(*angles).T for angles in ((0, 0, 0), (35, 4, 0))]
    found = learn(*(list(Scene(0).watch(own, times)) for own in rays)).pixel_map()
    assert (found.state, found.rays) == ("mapped", None) and found.camera_related.all()
    focal, centre = size[0] / 2 / np.tan(np.radians(30)), (np.array(size) - 1) / 2
    in_first = rays[1][..., :2] / rays[1][..., 2:] * focal + centre
    first, second = (found.positions[found.rows(k)].reshape(*size[::-1], 2) for k in range(2))
    expected = RegularGridInterpolator(tuple(map(np.arange, size[::-1])), first, bounds_error=False)
    apart = np.linalg.norm(second - expected(in_first[..., ::-1]), axis=2)
    pixel = np.nanmedian(np.linalg.norm(np.diff(first, axis=1), axis=2))
    assert np.isfinite(apart).sum() > 1000 and np.nanmax(apart) < 2 * pixel


def test_scrambled_cameras_that_do_not_overlap_are_fused():
    truth = film(600, TINY, fov_deg=50, mounts=((-35, 0, 0), (35, -10, 20)))
    orders = [np.random.default_rng(k).permutation(len(truth.rays) // 2) for k in range(2)]
    lists = [
        c.reshape(600, -1, 3)[:, order] for c, order in zip(truth.cameras, orders, strict=True)
    ]
    found = learn(lists[0], lists[1][..., 1]).pixel_map()
    assert found.camera_related.all()
    assert ray_error_deg(found.rays, truth.rays[np.r_[orders[0], orders[1] + len(orders[0])]]) < 0.2
