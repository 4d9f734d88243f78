"""Maps built from a known truth, to test what is done with a map apart from how it is learned."""

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from jigsaw_node import PixelMap
from jigsaw_node.model.camera import Camera
from jigsaw_node.model.lens_keys import with_lenses
from jigsaw_node.numerics.geometry import pixel_grid, to_equidistant, unit
from jigsaw_node.simulate import lens_rays

WEBCAM = np.array([[520.0, 0, 314], [0, 517, 251], [0, 0, 1]]), [0.22, -0.8, -0.004, 0.003, 0.95]


def camera(size, source=None, name="cam"):
    return Camera(name, size[0] * size[1], source or size, size)


def calibrated(rays, cameras, noise_deg=0.0, dead=None, **fields):
    """A map of these rays, turned so that their mean is straight ahead."""
    rays = np.reshape(rays, (-1, 3))
    rays = Rotation.align_vectors([0, 0, 1], rays.mean(0))[0].apply(rays)
    noise = np.random.default_rng(0).normal(0, np.radians(noise_deg) / 1.25, rays.shape)
    rays = unit(rays + noise).astype(np.float32)
    if dead is not None:
        rays[dead] = np.nan
    valid, error_deg = np.isfinite(rays[:, 0]), max(noise_deg, 0.01)
    places = to_equidistant(rays)
    return PixelMap("calibrated", valid, places, cameras, rays=rays, error_deg=error_deg, **fields)


def mapped(positions, cameras=None, state="mapped", **fields):
    positions = np.asarray(positions, np.float32).reshape(-1, np.shape(positions)[-1])
    cameras = cameras or (Camera("list", len(positions)),)
    return PixelMap(state, np.isfinite(positions[:, 0]), positions, cameras, **fields)


def simulated(size=(96, 72), fov_deg=70, lens="pinhole", **options):
    return calibrated(lens_rays(size, fov_deg, lens), (camera(size),), **options)


def rig(mounts, size=(96, 72), fov_deg=60, **options):
    """The map, each camera's (H, W, 3) rays in the world, and the mounts as rotations."""
    turns = Rotation.from_euler("YXZ", mounts, degrees=True)
    rays = [lens_rays(size, fov_deg) @ turn.T for turn in turns.as_matrix()]
    cameras = tuple(camera(size, name=f"cam{index}") for index in range(len(mounts)))
    return calibrated(rays, cameras, **options), rays, turns


def opencv_rays(pixels, matrix, distortion, fisheye=False):
    """OpenCV's own reading of a calibration."""
    undistort = cv2.fisheye.undistortPoints if fisheye else cv2.undistortPoints
    points = np.reshape(pixels, (-1, 1, 2)).astype(float)
    plane = undistort(points, np.reshape(matrix, (3, 3)), np.array(distortion, float))[:, 0]
    return unit(np.c_[plane, np.ones(len(plane))])


def webcam(working=(160, 120), **options):
    """A binned 640x480 camera with an off-centre axis and all five kinds of distortion."""
    sensor = camera(working, (640, 480), "/dev/video0")
    return calibrated(opencv_rays(sensor.source_pixels(), *WEBCAM), (sensor,), **options)


def whole_frame(size, step=8):
    return pixel_grid(size)[::step, ::step].reshape(-1, 2)


def with_stored_lenses(pixel_map, sigmas=(0.5, 0.6, 0.7, 0.8)):
    """As the engine publishes it: with the lens keys, and in the first camera's axes."""
    indices = range(len(pixel_map.cameras))
    rays = [pixel_map.rays[pixel_map.rows(index)] for index in indices]
    return with_lenses(pixel_map, rays, [pixel_map.error_deg] * len(rays), [sigmas] * len(rays))


def stereo(size=(96, 72), position=(0.12, 0.003, -0.004), mount=(2, -1, 1.5), fisheye=False):
    """A metric pair of unlike, distorted lenses, with a delay between them and an IMU."""
    sensors, rays = (camera(size, name="left"), camera(size, name="right")), []
    rotations = Rotation.from_euler("YXZ", [(0, 0, 0), mount], degrees=True).as_matrix()
    for index, sensor in enumerate(sensors):
        focal = size[0] * (0.5 if fisheye else 0.8) * (1 + 0.02 * index)
        matrix = [[focal, 0, size[0] * (0.49 + 0.02 * index)], [0, focal, size[1] / 2], [0, 0, 1]]
        distortion = [0.05, -0.01, 0, 0] if fisheye else [-0.15, 0.04, 0, 0]
        own = opencv_rays(sensor.source_pixels(), matrix, distortion, fisheye)
        rays.append(own @ rotations[index].T)
    rays = np.concatenate(rays, dtype=np.float32)
    return with_stored_lenses(
        PixelMap(
            "calibrated",
            np.ones(len(rays), bool),
            to_equidistant(rays),
            sensors,
            rays=rays,
            error_deg=0.02,
            camera_positions=np.array([(0, 0, 0), position], float),
            metric=True,
            camera_delays_s=np.array([0, 0.004]),
            imu_rotation=Rotation.from_euler("xz", [90, 30], degrees=True).as_matrix(),
            imu_delay_s=0.01,
        )
    )
