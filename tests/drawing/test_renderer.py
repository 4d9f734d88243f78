from dataclasses import replace

import cv2
import numpy as np
import pytest
import true_maps
from scipy import ndimage
from scipy.spatial.transform import Rotation
from true_maps import calibrated, camera, mapped, whole_frame

from jigsaw_node import InputError
from jigsaw_node.drawing.renderer import Renderer
from jigsaw_node.model.camera import Camera
from jigsaw_node.numerics.geometry import angles_deg, unit
from jigsaw_node.simulate import Scene, lens_rays

SIZE, COUNT = (96, 72), 96 * 72
GRID, RAYS = whole_frame(SIZE, 1), lens_rays(SIZE)
ORDER = np.random.default_rng(0).permutation(COUNT)


@pytest.fixture(scope="module")
def frame():
    return Scene().photograph(RAYS, Rotation.identity())


def scrambled(image):
    return image.reshape(COUNT, -1)[ORDER].reshape(image.shape)


def misses_deg(pixel_map, frames, view):
    """Draw frames whose values are their own rays: each pixel must then show its own direction."""
    picture = pixel_map.apply(frames, view)
    drawn = np.linalg.norm(picture, axis=-1) > 0
    assert np.array_equal(drawn, ndimage.binary_fill_holes(drawn)), "the picture has gaps"
    return angles_deg(unit(picture[drawn]), Renderer(pixel_map, view).viewport.rays()[drawn]), drawn


def test_a_scrambled_image_comes_back(frame):
    sensor = (camera(SIZE),)
    for pixel_map in (mapped(GRID[ORDER], sensor), calibrated(scrambled(RAYS), sensor)):
        assert cv2.absdiff(pixel_map.apply(scrambled(frame)), frame).mean() < 1


def test_a_plain_list_becomes_a_picture(frame):
    signals = scrambled(frame).reshape(COUNT, 3)
    picture = mapped(GRID[ORDER]).apply(signals[:, 1], size=SIZE)
    assert picture.shape == (72, 96) and cv2.absdiff(picture, frame[..., 1]).mean() < 1


@pytest.mark.parametrize("view", ["flat", "pinhole", "equirectangular"])
@pytest.mark.parametrize("is_list", [False, True])
@pytest.mark.parametrize(("lens", "fov_deg"), [("fisheye", 140), ("foveated", 70)])
def test_every_view_puts_every_ray_in_its_place(view, is_list, lens, fov_deg):
    rays = lens_rays(SIZE, fov_deg, lens)
    if is_list:
        rays = scrambled(rays).reshape(COUNT, 3)
    pixel_map = calibrated(rays, (Camera("list", COUNT) if is_list else camera(SIZE),))
    misses, drawn = misses_deg(pixel_map, pixel_map.rays.reshape(rays.shape), view)
    assert np.median(misses) < 0.2 * fov_deg / 96 and drawn.mean() > 0.4


def test_undistortion_uses_the_full_frame_and_leaves_no_border():
    pixel_map = true_maps.webcam()
    full = cv2.GaussianBlur(np.random.default_rng(0).uniform(50, 250, (480, 640)), None, 1)
    picture, viewport = pixel_map.apply(full), Renderer(pixel_map).viewport
    matrix, distortion = true_maps.WEBCAM
    expected = cv2.undistort(full, matrix, np.array(distortion), None, viewport.matrix)
    assert abs(picture - expected)[2:-2, 2:-2].mean() < 0.3 and picture.min() > 50
    assert pixel_map.apply(cv2.resize(full, (160, 120))).shape == (480, 640)


@pytest.mark.parametrize("is_calibrated", [False, True])
def test_dead_pixels_are_drawn_from_their_neighbours(is_calibrated):
    dead = np.random.default_rng(1).random((72, 96)) < 0.05
    dead[30:40, 30:42] = True
    positions = np.where(dead.reshape(-1, 1), np.nan, GRID)
    pixel_map = mapped(positions, (camera(SIZE),))
    if is_calibrated:
        pixel_map = true_maps.simulated(dead=dead.ravel())
    assert pixel_map.apply(np.where(dead, 0, 200).astype(np.uint8))[1:-1, 1:-1].min() == 200


def test_a_masked_border_stays_black_and_miswired_pixels_go_home(frame):
    rays, given = RAYS.copy(), frame.copy()
    for image in (rays, given):
        image[[30, 50], [10, 80]] = image[[50, 30], [80, 10]]
    picture = calibrated(rays, (camera(SIZE),), dead=np.r_[:960, -960:0]).apply(given)
    assert not picture[:9].any() and cv2.absdiff(picture, frame)[11:-11].max() <= 2


def test_a_jittered_and_warped_map_leaves_no_gaps():
    jitter = np.random.default_rng(0).normal(0, 0.7, GRID.shape)
    picture = mapped(GRID + 5 * np.sin(GRID[:, ::-1] / 15) + jitter).apply(np.ones(COUNT))
    drawn = picture > 0
    assert np.array_equal(drawn, ndimage.binary_fill_holes(drawn)) and drawn.mean() > 0.7
    assert picture[drawn] == pytest.approx(1)


@pytest.mark.parametrize("yaws", [(-20, 20), (-70, 70), (0, 90, 180, 270)])
def test_a_rig_is_stitched(yaws):
    pixel_map = true_maps.rig([(yaw, 0, yaw / 20) for yaw in yaws], fov_deg=95)[0]
    frames = list(pixel_map.rays.reshape(-1, 72, 96, 3))
    misses, drawn = misses_deg(pixel_map, frames, None)
    assert np.quantile(misses, 0.9) < 0.1 and drawn.mean() > 0.5
    assert 0 < pixel_map.apply([None, *frames[1:]]).any(-1).sum() < drawn.sum()


@pytest.mark.parametrize("view", [None, "flat", "equirectangular"])
def test_a_rigs_picture_faces_the_middle_whatever_the_maps_axes(view):
    centred, rays, _ = true_maps.rig([(150, 0, 0), (190, 0, 0)])
    turned = replace(centred, rays=np.float32(rays).reshape(-1, 3))
    frames = [np.full((72, 96), level, np.uint8) for level in (100, 200)]
    assert cv2.absdiff(turned.apply(frames, view), centred.apply(frames, view)).mean() < 1


@pytest.mark.parametrize("dtype", [bool, np.int8, np.uint16, np.int64, np.float16, ">f4"])
def test_any_real_type_is_drawn(dtype):
    assert mapped(GRID).apply(np.ones((COUNT, 2), dtype), size=SIZE) == pytest.approx(1)


@pytest.mark.parametrize(
    "positions",
    [np.full((20, 2), np.nan), np.zeros((20, 2)), np.eye(20), [[1, 2]], GRID[:20] * 1e20],
)
def test_a_degenerate_map_still_gives_a_picture(positions):
    assert mapped(positions).apply(np.ones(len(positions))).ndim == 2


def test_what_cannot_be_drawn_is_refused(frame):
    flat = mapped(GRID, (camera(SIZE),))
    for attempt, reason in [
        (lambda: flat.apply(frame[:50]), "96x50"),
        (lambda: true_maps.simulated().apply(frame[:50]), "96x50"),
        (lambda: flat.apply([frame, frame]), "each of its 1"),
        (lambda: flat.apply(frame, "pinhole"), "needs a calibrated map"),
        (lambda: flat.apply(frame, size=(99999, 2)), "limits"),
        (lambda: mapped(GRID[:, :1]).apply(GRID[:, 0]), "2 dimensions"),
    ]:
        with pytest.raises(InputError, match=reason):
            attempt()
