"""Simulated lenses."""

from typing import Literal

import numpy as np

from ..numerics.geometry import from_equidistant, pixel_grid, unit

LensKind = Literal["pinhole", "barrel", "fisheye", "foveated"]

BARREL_K1, BARREL_K2 = -0.25, 0.06  # OpenCV's radial terms, as in a cheap wide lens.
BARREL_DECENTRING = (0.03, -0.02)  # Of the principal point, as a share of the width and height.
FOVEA_PITCH = 0.6  # Pixels are then three times as far apart at the side as in the middle.


def lens_intrinsics(
    size: tuple[int, int], fov_deg: float = 70, lens: LensKind = "pinhole", zoom: float = 1
) -> np.ndarray:
    """fx, fy, cx and cy in pixels. `zoom` multiplies the focal length."""
    half = np.radians(fov_deg / 2)
    edge = {
        "pinhole": np.tan(half),
        "barrel": _barrel(np.tan(half)),
        "fisheye": half,
        "foveated": FOVEA_PITCH * half,
    }[lens]
    focal, centre = zoom * size[0] / 2 / edge, (np.array(size) - 1) / 2
    if lens == "barrel":
        centre += np.multiply(BARREL_DECENTRING, size)
    return np.array([focal, focal, *centre])


def lens_rays(
    size: tuple[int, int], fov_deg: float = 70, lens: LensKind = "pinhole", zoom: float = 1
) -> np.ndarray:
    """(height, width, 3) unit rays. `fov_deg` spans the image from its left edge to its right."""
    intrinsics = lens_intrinsics(size, fov_deg, lens, zoom)
    plane = (pixel_grid(size) - intrinsics[2:]) / intrinsics[:2]
    radius = np.hypot(plane[..., :1], plane[..., 1:])
    if lens == "fisheye":
        return from_equidistant(plane)
    if lens == "foveated":
        outward = radius * intrinsics[0] / (size[0] / 2)
        return from_equidistant(plane * (1 + (1 / FOVEA_PITCH - 1) * outward**2))
    if lens == "barrel":
        straight = np.linspace(1e-9, 2 * radius.max(), 4096)
        plane *= np.interp(radius, _barrel(straight), straight / _barrel(straight))
    return unit(np.dstack([plane, np.ones(size[::-1])]))


def _barrel(radius: np.ndarray) -> np.ndarray:
    return radius * (1 + BARREL_K1 * radius**2 + BARREL_K2 * radius**4)
