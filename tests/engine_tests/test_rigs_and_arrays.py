"""Several cameras, motors, and sensors that are no camera."""

import numpy as np
import pytest
from engine_support import SIZE, feed, film, learn, touches
from scipy.spatial.transform import Rotation

from jigsaw_node import Calibrator
from jigsaw_node.numerics.geometry import angles_deg
from jigsaw_node.scoring import neighbours_percent, ray_error_deg, shape_percent
from jigsaw_node.simulate import Scene, lens_rays


def test_scrambled_cameras_that_do_not_overlap_are_fused():
    truth = film(600, fov_deg=50, mounts=((-35, 0, 0), (35, -10, 20)))
    orders = [np.random.default_rng(k).permutation(len(truth.rays) // 2) for k in range(2)]
    lists = [
        c.reshape(600, -1, 3)[:, order] for c, order in zip(truth.cameras, orders, strict=True)
    ]
    found = learn(lists[0], lists[1][..., 1]).pixel_map()
    assert found.camera_related.all()
    assert ray_error_deg(found.rays, truth.rays[np.r_[orders[0], orders[1] + len(orders[0])]]) < 0.2


def test_a_rig_follows_a_bump_and_goes_on_without_a_camera():
    before, after = (film(1700, mounts=((0, 0, 0), (170, tilt, 0))) for tilt in (0, 8))
    calibrator = feed(Calibrator(), *(camera[:600] for camera in before.cameras))
    first = calibrator.pixel_map()
    assert ray_error_deg(first.rays, before.rays) < 0.25
    bumped = feed(calibrator, *(camera[600:1300] for camera in after.cameras)).pixel_map()
    assert bumped.valid.all()
    assert ray_error_deg(bumped.rays, after.rays) < 0.3
    assert angles_deg(bumped.rays, first.rays)[first.rows(0)].mean() < 0.2
    alone = feed(calibrator, [None] * 400, after.cameras[1][1300:]).pixel_map()
    assert (alone.state, alone.epoch) == ("calibrated", first.epoch)
    assert ray_error_deg(alone.rays, after.rays) < 0.3


def test_cameras_that_move_apart_are_reported_and_not_placed():
    calibrator = learn(
        film(1200).cameras[0][:400], film(seed=1, fov_deg=45).cameras[0], names=["a", "b"]
    )
    found = calibrator.pixel_map()
    assert found.camera_related.sum() == 1
    assert [found.valid[found.rows(k)].any() for k in range(2)] == list(found.camera_related)
    assert "not related" in calibrator.report().advice


def test_motor_commands_land_on_the_pixels_that_they_look_at():
    rng, scene, rays = np.random.default_rng(0), Scene(0), lens_rays(SIZE, 60)
    moves = Rotation.from_euler(
        "YX", [(p, t) for p in (-16, 0, 16) for t in (-12, 0, 12)], degrees=True
    )
    fovea, pose = SIZE[0] * SIZE[1] // 2 + SIZE[0] // 2, Rotation.identity()
    calibrator = Calibrator(fovea=fovea, scramble=3)
    for command in rng.integers(9, size=500):
        pose = pose * moves[command]
        calibrator.update(scene.photograph(rays, pose), 10 * command)
    calibrator.finish()
    found, rays = calibrator.pixel_map(), rays.reshape(-1, 3)
    assert list(found.motor_ids) == list(range(0, 90, 10))
    targets = (moves.apply(rays[fovea]) @ rays.T).argmax(1)
    assert [found.command_for(int(target)) for target in targets] == list(found.motor_ids)
    spacing = np.linalg.norm(found.positions[fovea] - found.positions[fovea + 1])
    assert (
        np.linalg.norm(found.motor_positions - found.positions[targets], axis=1).max()
        < 1.5 * spacing
    )


@pytest.mark.parametrize(
    ("shape", "limit"), [((40,), 1), ((4, 3), 6), ((14, 9), 3), ((7, 6, 5), 4)]
)
def test_lines_sheets_and_solids_are_recovered(shape, limit):
    rng = np.random.default_rng(len(shape))
    points = rng.permutation(np.indices(shape).reshape(len(shape), -1).T.astype(float))
    found = learn(touches(points, 6000, 2.0, rng), dims=len(shape)).pixel_map()
    assert (found.state, found.rays) == ("mapped", None)
    assert found.valid.all()
    assert shape_percent(found.positions, points) < limit


def test_two_sparse_binary_patches_become_one_skin():
    rng = np.random.default_rng(0)
    points = np.indices((16, 10)).reshape(2, -1).T + rng.normal(0, 0.1, (160, 2))
    touched = touches(points, 6000, 2.0, rng) > 0.4
    found = learn(touched[:, :80], touched[:, 80:]).pixel_map()
    assert found.state == "mapped"
    assert found.camera_related.all()
    assert neighbours_percent(found.positions, points) > 95


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("method", ["fast", "paper"])
def test_unrelated_signals_are_never_called_a_map(seed, method):
    rng = np.random.default_rng(seed)
    noise = rng.normal(
        size=(int(rng.integers(20, 900)), int(rng.choice([1, 3, 6, 12, 16, 30, 200])))
    )
    calibrator = learn(noise.cumsum(0) if seed % 2 else noise, dims=1 + seed % 3, method=method)
    assert calibrator.pixel_map().state == "learning"
