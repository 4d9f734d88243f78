"""OpenCV's pinhole and fisheye lens models."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from ..numerics.geometry import from_equidistant, to_equidistant, unit

LensModel = Literal["pinhole", "fisheye"]

INTRINSICS = ("fx", "fy", "cx", "cy")
# Where each model keeps the coefficients of r^2, r^4, ... in its `distortion`.
RADIAL_TERMS = {"pinhole": (0, 1, 4), "fisheye": (0, 1, 2, 3)}
# How far from the axis each model is followed: tan(84 degrees), and straight behind.
_REACH = {"pinhole": 10.0, "fisheye": np.pi}


@dataclass(frozen=True, eq=False)
class Lens:
    """A camera's intrinsics in the coordinates of its full frame, and where it points.

    Attributes:
        model: `pinhole` as in `cv2.projectPoints`, or `fisheye` as in `cv2.fisheye`.
        size: (width, height) of the full frame.
        focal: (fx, fy) in pixels.
        centre: (cx, cy) in pixels. The centre of the first pixel is (0, 0).
        distortion: (k1, k2, p1, p2, k3) for a pinhole, (k1, k2, k3, k4) for a fisheye.
            A pinhole may go on with the (k4, k5, k6) of OpenCV's rational model.
        rotation: (3, 3) that takes a ray from the camera's axes to the map's.
        residual_deg: Mean angle between the lens and the map's rays, without the worst 2%.
    """

    model: LensModel
    size: tuple[int, int]
    focal: np.ndarray
    centre: np.ndarray
    distortion: np.ndarray
    rotation: np.ndarray
    residual_deg: float = 0.0

    @property
    def matrix(self) -> np.ndarray:
        """The (3, 3) camera matrix."""
        return camera_matrix(self.focal, self.centre)

    @property
    def intrinsics(self) -> np.ndarray:
        """fx, fy, cx and cy."""
        return np.concatenate([self.focal, self.centre])

    @property
    def fov_deg(self) -> tuple[float, float]:
        """From edge to edge through the principal point, across and down."""
        (cx, cy), (width, height) = self.centre, self.size
        edges = np.array([[-0.5, cy], [width - 0.5, cy], [cx, -0.5], [cx, height - 0.5]])
        left, right, top, bottom = np.degrees(np.arccos(self.unproject(edges)[:, 2]))
        return float(left + right), float(top + bottom)

    def project(self, rays: np.ndarray) -> np.ndarray:
        """(..., 2) pixels of (..., 3) rays in the camera's axes. See also `sees`."""
        ideal = self._ideal(np.asarray(rays, float))
        squared = ideal[..., :1] ** 2 + ideal[..., 1:] ** 2
        distorted = ideal * self._gain(squared) + self._tangential(ideal)
        return distorted * self.focal + self.centre

    def unproject(self, pixels: np.ndarray) -> np.ndarray:
        """(..., 3) unit rays in the camera's axes."""
        radii, distorted_radii = self._radial_curve
        distorted = (pixels - self.centre) / self.focal
        ideal = np.zeros_like(distorted)
        for _ in range(8 if self.model == "pinhole" and self.distortion[2:4].any() else 1):
            radial = distorted - self._tangential(ideal)
            radius = np.maximum(np.hypot(radial[..., :1], radial[..., 1:]), 1e-12)
            ideal = radial * np.interp(radius, distorted_radii, radii) / radius
        if self.model == "fisheye":
            return from_equidistant(ideal)
        return unit(np.concatenate([ideal, np.ones_like(ideal[..., :1])], -1))

    def sees(self, rays: np.ndarray) -> np.ndarray:
        """False for unit rays so far out that the polynomial has turned back into the frame."""
        limit = self._radial_curve[0][-1]
        return rays[..., 2] > np.cos(limit if self.model == "fisheye" else np.arctan(limit))

    def shows(self, rays: np.ndarray) -> np.ndarray:
        """True for unit rays that fall inside the frame."""
        pixels = self.project(rays) + 0.5
        return self.sees(rays) & np.all((pixels >= 0) & (pixels <= self.size), axis=-1)

    def reaches_corners(self) -> bool:
        """Whether the polynomial keeps rising until the frame's farthest corner."""
        corner = np.maximum(self.centre, self.size - self.centre) / self.focal
        return bool(self._radial_curve[1][-1] > np.hypot(*corner))

    def _ideal(self, rays: np.ndarray) -> np.ndarray:
        if self.model == "fisheye":
            return to_equidistant(rays)
        return rays[..., :2] / np.maximum(rays[..., 2:], 0.01)

    def _gain(self, squared: np.ndarray) -> np.ndarray:
        terms = self.distortion[list(RADIAL_TERMS[self.model])]
        gain = np.polyval([*terms[::-1], 1], squared)
        if len(self.distortion) > 5:
            gain /= np.polyval([*self.distortion[:4:-1], 1], squared)
        return gain

    def _tangential(self, ideal: np.ndarray) -> np.ndarray | float:
        if self.model == "fisheye" or not self.distortion[2:4].any():
            return 0.0
        terms = self.distortion[[3, 2]]
        squared = ideal[..., :1] ** 2 + ideal[..., 1:] ** 2
        return 2 * ideal * (ideal @ terms)[..., None] + squared * terms

    @cached_property
    def _radial_curve(self) -> tuple[np.ndarray, np.ndarray]:
        """Ideal against distorted radius, for as long as both rise."""
        radii = np.linspace(0, _REACH[self.model], 8192)
        distorted = radii * self._gain(radii**2)
        rising = np.logical_and.accumulate(np.diff(distorted, prepend=-1) > 0)
        return radii[rising], distorted[rising]


def camera_matrix(focal: np.ndarray, centre: np.ndarray) -> np.ndarray:
    """The (3, 3) matrix of (fx, fy) and (cx, cy)."""
    return np.array([[focal[0], 0, centre[0]], [0, focal[1], centre[1]], [0, 0, 1]], float)
