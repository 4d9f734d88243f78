"""A plan of a rig: where its cameras are, and where they look."""

import cv2
import numpy as np

from ..pixel_map import PixelMap
from .pictures import GREEN, GREY, SIDE, write


def draw_plan(pixel_map: PixelMap) -> tuple[np.ndarray, str] | None:
    """The picture and a note on it, or None until two cameras with lenses are related."""
    rotations = pixel_map.camera_rotations
    shown = np.flatnonzero(np.isfinite(rotations[:, 0, 0])).tolist()
    if len(shown) < 2:
        return None
    known = pixel_map.known_positions()
    positions = np.full((len(shown), 3), np.nan) if known is None else known[shown]
    offsets = np.nan_to_num(positions) @ pixel_map.lens(shown[0]).rotation
    across, down, _ = np.ptp(offsets, axis=0)
    is_from_side = down > across
    picture_from_rig = np.array([[0, 0, 1], [0, 1, 0]] if is_from_side else [[1, 0, 0], [0, 0, -1]])

    picture = np.zeros((SIDE * 3 // 4, SIDE, 3), np.uint8)
    points = offsets @ picture_from_rig.T
    points -= (points.min(0) + points.max(0)) / 2
    points *= 1 / (np.max(np.ptp(points, axis=0) / [0.5 * SIDE, 0.3 * SIDE]) or 1)
    points += np.divide(picture.shape[1::-1], 2)
    labels = []
    for index, point in zip(shown, points, strict=True):
        half = np.radians(pixel_map.lens(index).fov_deg[int(is_from_side)]) / 2
        angles = np.linspace(-half, half, 33)  # The middle one is the optical axis.
        fan = np.zeros((len(angles), 3))
        fan[:, int(is_from_side)], fan[:, 2] = np.sin(angles), np.cos(angles)
        arc = point + SIDE / 5 * fan @ rotations[index].T @ picture_from_rig.T
        cv2.line(picture, points[0].astype(int), point.astype(int), GREY, 2, cv2.LINE_AA)
        cv2.polylines(picture, [np.array([point, *arc], np.int32)], True, GREEN, 2, cv2.LINE_AA)
        cv2.circle(picture, point.astype(int), 7, GREEN, -1, cv2.LINE_AA)
        labels.append((str(index), (point + 2 * arc[len(arc) // 2]) / 3))
    for label in labels:
        write(picture, *label)

    note = "from the right" if is_from_side else "from above"
    if known is None:
        return picture, f"{note}; directions only"
    return picture, f"{note}; open axes are drawn as 0" if np.isnan(positions).any() else note
