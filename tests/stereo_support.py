"""Take depth from a pair as a user would: through its exported OpenCV file."""

import cv2
import numpy as np

from jigsaw_node.formats.export import export


def written(pixel_map, form, **options):
    return export(pixel_map, form, "out", **options)[0]["out"]


def opencv_file(pixel_map):
    flags = cv2.FILE_STORAGE_READ | cv2.FILE_STORAGE_MEMORY
    storage = cv2.FileStorage(written(pixel_map, "opencv").decode(), flags)
    keys = storage.root().keys()
    return {key: storage.getNode(key).mat() for key in keys if storage.getNode(key).isMap()}


def photograph_wall(truth, distance):
    """What each camera of a true map sees of a speckled wall that faces the first."""
    noise = np.random.default_rng(0).integers(0, 256, (400, 400), np.uint8)
    texture, frames = cv2.GaussianBlur(noise, None, 0.8), []
    for index, centre in enumerate(truth.camera_positions):
        rays = truth.rays[truth.rows(index)].reshape(*truth.cameras[index].source_size[::-1], 3)
        hits = centre[:2] + rays[..., :2] * (distance - centre[2]) / rays[..., 2:]
        frames.append(cv2.remap(texture, np.float32(hits * 50 + 200), None, cv2.INTER_CUBIC))
    return frames


def depths_through_opencv(pixel_map, frames):
    """Each matched pixel's depth, from the exported file alone. The map may be a learned one."""
    file, size, pictures = opencv_file(pixel_map), frames[0].shape[1::-1], []
    for frame, ending, number in zip(frames, ("", "_1"), "12", strict=True):
        lens = file["camera_matrix" + ending], file["distortion_coefficients" + ending]
        rectification = file["R" + number], file["P" + number]
        tables = cv2.initUndistortRectifyMap(*lens, *rectification, size, cv2.CV_32FC1)
        pictures.append(cv2.remap(frame, *tables, cv2.INTER_LINEAR))
    disparity = cv2.StereoSGBM_create(0, 32, 7, 400, 1600).compute(*pictures) / np.float32(16)
    points = cv2.reprojectImageTo3D(disparity, file["Q"])[disparity > 0]
    return (points @ file["R1"])[:, 2]
