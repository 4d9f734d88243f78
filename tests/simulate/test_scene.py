import cv2
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from jigsaw_node.numerics.geometry import angles_deg, pixel_grid
from jigsaw_node.scoring import neighbours_percent, ray_error_deg, shape_percent
from jigsaw_node.simulate import Scene, lens_rays, record, trajectory


def test_a_seed_repeats_its_recording():
    first, again = (record((32, 24), 5, handheld=True).cameras[0] for _ in range(2))
    assert first.shape == (5, 24, 32, 3) and first.dtype == np.uint8
    assert np.array_equal(first, again)


@pytest.mark.parametrize("lens", ["pinhole", "fisheye", "foveated"])
def test_the_field_of_view_is_as_asked(lens):
    rays = lens_rays((2001, 3), 100, lens)
    assert angles_deg(rays[1, 0], rays[1, -1]) == pytest.approx(100, abs=0.1)


def test_a_turn_moves_the_image_as_geometry_says():
    size, focal = (160, 120), 80 / np.tan(np.radians(35))
    matrix = np.array([[focal, 0, 79.5], [0, focal, 59.5], [0, 0, 1]])
    turn = Rotation.from_euler("YXZ", [6, 4, 10], degrees=True)
    before, after = (Scene().photograph(lens_rays(size), p) for p in (Rotation.identity(), turn))
    expected = cv2.warpPerspective(after, matrix @ turn.as_matrix() @ np.linalg.inv(matrix), size)
    assert cv2.absdiff(expected, before)[30:-30, 30:-30].mean() < 7
    assert cv2.absdiff(after, before).mean() > 25


def test_correlation_falls_smoothly_with_distance():
    rows = record((96, 8), 400).cameras[0][:, 4, :, 1]
    curve = [np.diagonal(np.corrcoef(rows.T), apart).mean() for apart in (1, 2, 4, 8, 16, 32)]
    assert curve[0] > 0.7 and curve[-1] < 0.4 and np.all(np.diff(curve) < 0)


def test_a_handheld_camera_shears_and_evens_out_its_exposure():
    poses = Rotation.from_euler("Y", [[-8], [0], [8]], degrees=True)
    still = poses[[1, 1, 1]]
    moving, resting = (list(Scene().film(lens_rays((128, 96)), p, True))[1] for p in (poses, still))
    difference = cv2.absdiff(moving, resting).mean((1, 2))
    assert difference[46:50].mean() < difference[-10:].mean() / 3
    spreads = [record((32, 24), 300, handheld=h).cameras[0].mean((1, 2, 3)).std() for h in (0, 1)]
    assert spreads[1] < 0.8 * spreads[0]


def test_motions_use_their_own_axes():
    for motion, axes in [("wave", [1, 1, 1]), ("pan", [1, 0, 0]), ("still", [0, 0, 0])]:
        assert list(trajectory(200, motion).as_euler("YXZ").std(0) > 0.05) == axes


def test_scores_forgive_a_turn_and_a_mirror_and_nothing_else():
    truth = pixel_grid((40, 30)).reshape(-1, 2)
    moved = 3 * truth @ [[0.6, 0.8], [0.8, -0.6]] + 5
    moved[7] = np.nan
    assert shape_percent(moved, truth) < 1e-6 and neighbours_percent(moved, truth) == 100
    shuffled = np.random.default_rng(0).permutation(truth)
    assert shape_percent(shuffled, truth) == pytest.approx(28.9, abs=0.1)
    assert neighbours_percent(shuffled, truth) < 3
    rays, wider = (lens_rays((41, 1), fov, "fisheye")[0] for fov in (41, 82))
    assert ray_error_deg(rays[:, ::-1], rays) < 1e-6
    assert ray_error_deg(wider, rays) == pytest.approx(np.abs(np.arange(-20, 21)).mean())
