from dataclasses import replace

import numpy as np
import pytest
import true_maps
from scipy.spatial.transform import Rotation
from true_maps import calibrated, camera, opencv_rays, whole_frame

from jigsaw_node import InputError, PixelMap
from jigsaw_node.model.lens_fit import fit_lens
from jigsaw_node.model.lens_keys import with_lenses
from jigsaw_node.numerics.geometry import angles_deg, from_equidistant, procrustes, unit
from jigsaw_node.scoring import ray_error_deg
from jigsaw_node.simulate import lens_rays

PIXELS, SENSOR = whole_frame((640, 480)), camera((80, 60), (640, 480))
# The angle from the axis at a distance from the centre, in focal lengths, and the reverse.
CURVES = {
    "pinhole": (np.arctan, np.tan),
    "stereographic": (lambda r: 2 * np.arctan(r / 2), lambda a: 2 * np.tan(a / 2)),
    "equidistant": (lambda r: r, lambda a: a),
    "equisolid": (lambda r: 2 * np.arcsin(r / 2), lambda a: 2 * np.sin(a / 2)),
}


@pytest.mark.parametrize("aspect", [1, 1.5])
@pytest.mark.parametrize(
    ("curve", "fov_deg"),
    [("pinhole", fov) for fov in (10, 40, 70, 100, 130)]
    + [(curve, fov) for curve in list(CURVES)[1:] for fov in (40, 70, 90, 110, 150, 215)],
)
def test_the_intrinsics_of_a_smooth_radial_lens_are_unbiased(curve, fov_deg, aspect):
    angle, radius = CURVES[curve]
    edge = radius(np.radians(fov_deg / 2))
    focal, centre = np.array([1, aspect]) * 320 / edge, [335, 228]
    plane = (SENSOR.source_pixels() - centre) / focal
    distance = np.linalg.norm(plane, axis=1, keepdims=True)
    if fov_deg > 180:
        distance[distance > edge] = np.nan  # Outside the image circle.
    rotation = Rotation.random(random_state=fov_deg).as_matrix()
    lens = fit_lens(SENSOR, from_equidistant(plane * angle(distance) / distance) @ rotation.T, 0.15)
    assert lens.focal == pytest.approx(focal, rel=0.001)
    assert lens.centre == pytest.approx(centre, abs=0.2)
    assert lens.rotation == pytest.approx(rotation, abs=5e-4) and lens.residual_deg < 0.03
    if curve == "pinhole" or fov_deg <= 70:
        assert lens.model == "pinhole" and not lens.distortion[2:4].any()


@pytest.mark.parametrize("seed", range(8))
def test_any_ordinary_lens_is_found_in_any_pose_despite_strays(seed):
    rng = np.random.default_rng(seed)
    focal = rng.uniform(480, 900)
    matrix = [[focal, 0, rng.normal(320, 12)], [0, focal, rng.normal(240, 12)], [0, 0, 1]]
    distortion = [rng.uniform(-0.15, 0.1), rng.uniform(0, 0.05), *rng.normal(0, 0.001, 2)]
    sensor, turn = camera((80, 60), (640, 480)), Rotation.random(random_state=seed)
    rays = turn.apply(opencv_rays(sensor.source_pixels(), matrix, distortion))
    strays = rng.choice(len(rays), 48, replace=False)
    rays[strays] = np.roll(rays[strays], 1, axis=0)
    lens = calibrated(rays, (sensor,), noise_deg=0.05, dead=rng.random(4800) < 0.05).lens()
    found = opencv_rays(PIXELS, lens.matrix, lens.distortion, lens.model == "fisheye")
    assert ray_error_deg(found, opencv_rays(PIXELS, matrix, distortion)) < 0.02
    assert lens.residual_deg == pytest.approx(0.05, rel=0.2)


def test_a_map_with_a_smooth_error_and_no_corners_gives_a_lens_that_is_sound_in_them():
    sensor = camera((80, 60), (640, 480))
    rays = lens_rays((80, 60)).reshape(-1, 3)
    rays = unit(rays + np.radians(0.1) * np.sin(7 * rays[:, [1, 0, 2]] + 1))
    masked = np.hypot(*(sensor.source_pixels() - [320, 240]).T) > 300
    lens = replace(calibrated(rays, (sensor,), dead=masked), error_deg=0.1).lens()
    found = opencv_rays(PIXELS, lens.matrix, lens.distortion, lens.model == "fisheye")
    truth = lens_rays((640, 480))[::8, ::8].reshape(-1, 3)
    assert ray_error_deg(found, truth) < 0.1
    assert angles_deg(found @ procrustes(found, truth).T, truth).max() < 0.5


@pytest.mark.parametrize(("fov_deg", "lens"), [(5, "pinhole"), (120, "pinhole"), (220, "fisheye")])
def test_extreme_lenses_keep_their_model_and_field_of_view(fov_deg, lens):
    found = true_maps.simulated(fov_deg=fov_deg, lens=lens, noise_deg=0.02).lens()
    assert found.model == lens and found.fov_deg[0] == pytest.approx(fov_deg, rel=0.005)
    assert found.centre == pytest.approx([47.5, 35.5], abs=1)


def stereo_with_lenses():
    plain, _, turns = true_maps.rig([(0, 0, 10), (30, 0, 0)], (48, 36))
    first = plain.lens().rotation
    plain = replace(
        plain,
        camera_positions=np.array([[0, 0, 0], first[:, 0]]),
        camera_position_sigmas=np.array([[0, 0, 0], [0.01, np.inf, 0.01]]),
        imu_rotation=first,
    )
    rays = [plain.rays[plain.rows(index)] for index in range(2)]
    return with_lenses(plain, rays, [0.01, 0.02], [np.arange(4.0), None]), turns


def test_a_map_with_lenses_is_in_its_first_cameras_axes():
    stored, turns = stereo_with_lenses()
    found = PixelMap.from_arrays(stored.to_arrays())
    assert found.rays[:1728] == pytest.approx(lens_rays((48, 36), 60).reshape(-1, 3), abs=1e-4)
    assert found.lens_rotations == pytest.approx((turns[0].inv() * turns).as_matrix(), abs=1e-4)
    assert found.camera_positions[1] == pytest.approx([1, 0, 0], abs=1e-4)
    assert np.isinf(found.camera_position_sigmas[1]).tolist() == [False, True, False]
    assert found.imu_rotation == pytest.approx(np.eye(3), abs=1e-4)
    assert found.lens_sigmas[0, 3] == 3 and found.camera_error_deg(1) == 0.02
    assert found.fov_deg[0] == pytest.approx(60, abs=0.01)


def test_a_finished_camera_of_an_unfinished_rig_has_its_lens_and_the_other_the_advice():
    rig = true_maps.mapped(np.zeros((9600, 2)), (SENSOR, SENSOR), advice="turn a corner")
    rig = with_lenses(rig, [None, lens_rays((80, 60)).reshape(-1, 3)], [None, 0.1], [None, None])
    assert rig.lens(1).fov_deg[0] == pytest.approx(70, abs=0.01) and rig.fov_deg is None
    with pytest.raises(InputError, match="turn a corner"):
        rig.lens(0)


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("lens_intrinsics", np.zeros((2, 4))),
        ("lens_distortions", np.full((2, 5), np.nan)),
        ("lens_rotations", np.ones((2, 3, 3))),
        ("lens_sigmas", -np.ones((2, 4))),
        ("lens_models", ["pinhole", "zoom"]),
        ("imu_rotation", -np.eye(3)),
        ("camera_positions", np.full((2, 3), np.inf)),
    ],
)
def test_unsound_calibration_keys_are_refused_by_name(key, value):
    with pytest.raises(InputError, match=key):
        PixelMap.from_arrays(stereo_with_lenses()[0].to_arrays() | {key: value})


@pytest.mark.parametrize("is_scrambled", [False, True])
def test_stray_rays_do_not_widen_the_field_of_view(is_scrambled):
    rays = lens_rays((80, 60)).reshape(-1, 3)
    rays[30:40] = Rotation.from_euler("x", 9, degrees=True).apply(rays[30:40])
    if is_scrambled:
        rays = np.random.default_rng(0).permutation(rays)
    assert calibrated(rays, (SENSOR,)).fov_deg == pytest.approx((70, 55.4), abs=1)


@pytest.mark.filterwarnings("error")
def test_rays_that_are_no_lens_are_refused_cleanly():
    rng = np.random.default_rng(0)
    for _ in range(30):
        rays = rng.normal(size=(4800, 3)) * rng.choice([0, 1e-6, 0.01, 1], 3) + [0, 0, 1]
        with pytest.raises(InputError, match="no pinhole or fisheye"):
            fit_lens(SENSOR, unit(rays), rng.choice([0, 0.1, 20]))
