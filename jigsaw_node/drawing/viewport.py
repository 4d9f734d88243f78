"""The picture to be drawn: its size, and what each of its pixels looks at."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from scipy.spatial import KDTree

from ..errors import InputError
from ..model.lens import Lens, camera_matrix
from ..numerics.geometry import from_equidistant, pixel_grid, to_equidistant, unit
from . import View

MAX_SIDE = 16_384  # Half of what cv2.remap can address.
MAX_PIXELS = 40_000_000  # More than 8K video; preparing takes about 150 bytes for each.
PINHOLE_EXTENT = np.tan(np.radians(62))  # Farther out, a pinhole picture is mostly its own edges.
SMALL_SIDE = 256  # A few hundred signals still make a picture large enough to look at.


@dataclass(frozen=True, eq=False)
class Viewport:
    """Pixel (x, y) shows the point ((x, y) - centre) / scale of the view's plane.

    `rotation` takes a ray from the picture's axes to the map's.
    """

    view: View
    size: tuple[int, int]
    scale: np.ndarray
    centre: np.ndarray
    rotation: np.ndarray = field(default_factory=lambda: np.eye(3))

    @property
    def matrix(self) -> np.ndarray:
        """The camera matrix of a pinhole view."""
        return camera_matrix(self.scale, self.centre)

    def points(self) -> np.ndarray:
        """(height, width, 2) places on the view's plane."""
        return (pixel_grid(self.size) - self.centre) / self.scale

    def rays(self) -> np.ndarray:
        """(height, width, 3) unit rays in the map's axes."""
        points = self.points()
        x, y = points[..., 0], points[..., 1]
        if self.view == "flat":
            rays = from_equidistant(points)
        elif self.view == "pinhole":
            rays = unit(np.dstack([points, np.ones_like(x)]))
        else:
            rays = np.dstack([np.cos(y) * np.sin(x[:1]), np.sin(y), np.cos(y) * np.cos(x[:1])])
        return rays @ self.rotation.T

    def resized(self, size: tuple[int, int]) -> "Viewport":
        """The same view at the largest scale at which all of it fits in `size`."""
        if not (min(size) > 0 and max(size) <= MAX_SIDE and size[0] * size[1] <= MAX_PIXELS):
            raise InputError(
                f"cannot draw {size[0]}x{size[1]} pixels: the limits are 1 to {MAX_SIDE:,} a side"
                f" and {MAX_PIXELS:,} in all"
            )
        zoom = np.divide(size, self.size).min()
        centre = (self.centre - (np.array(self.size) - 1) / 2) * zoom + (np.array(size) - 1) / 2
        return replace(self, size=size, scale=self.scale * zoom, centre=centre)


def undistorted_viewport(lens: Lens) -> Viewport:
    """The lens without its distortion, zoomed in only as far as leaves no blank border."""
    viewport = Viewport("pinhole", lens.size, lens.focal, lens.centre, lens.rotation)
    return filled_viewport(viewport, [lens], lens.centre) or viewport


def filled_viewport(start: Viewport, lenses: Sequence[Lens], fixed: np.ndarray) -> Viewport | None:
    """Zoom a pinhole view about the pixel `fixed` until every lens fills it, at most twofold."""
    width, height = start.size
    along = np.linspace(0, 1, 65)[:, None]
    sides = [along * [width - 1, 0] + [0, y] for y in (0, height - 1)]
    sides += [along * [0, height - 1] + [x, 0] for x in (0, width - 1)]
    border = np.concatenate(sides)
    for zoom in np.arange(1, 2, 0.002):
        scale, centre = zoom * start.scale, fixed + zoom * (start.centre - fixed)
        rays = unit(np.c_[(border - centre) / scale, np.ones(len(border))]) @ start.rotation.T
        if all(lens.shows(rays @ lens.rotation).all() for lens in lenses):
            return replace(start, scale=scale, centre=centre)
    return None


def viewport_around(points: np.ndarray, view: View, step: float) -> Viewport:
    """The viewport that holds (N, 2) points of the view's plane, with pixels `step` apart."""
    # Far strays must not shrink the picture, but a true edge is kept whole.
    low, high = np.quantile(points, [0.002, 0.998], axis=0)
    slack = (0.1 if len(points) > 1000 else 1) * (high - low)
    near = points[np.all((points >= low - slack) & (points <= high + slack), axis=1)]
    low, high = near.min(0), near.max(0)
    span = high - low + step
    # Clumps can make the step tiny; the picture stays in proportion to the number of signals.
    step = max(step, np.sqrt(span.prod() / min(64 * len(points), MAX_PIXELS / 2)))
    step = max(step, span.max() / (MAX_SIDE - 1))
    size = np.maximum(np.rint(span / step), 1)
    centre = (size - 1) / 2 - (low + high) / 2 / step
    return Viewport(view, (int(size[0]), int(size[1])), np.full(2, 1 / step), centre)


def on_plane(rays: np.ndarray, view: View) -> np.ndarray:
    """(N, 2) places of rays on a view's plane. A pinhole's plane ends at `PINHOLE_EXTENT`."""
    x, y, z = rays.T
    if view == "flat":
        return to_equidistant(rays)
    if view == "pinhole":
        return (rays[:, :2] / np.maximum(z, 1e-6)[:, None]).clip(-PINHOLE_EXTENT, PINHOLE_EXTENT)
    return np.stack([np.arctan2(x, z), np.arctan2(y, np.hypot(x, z))], 1)


def spacings(tree: KDTree) -> np.ndarray:
    """The side of the square that a signal has to itself, for an even sample of the signals."""
    if tree.n < 2:
        return np.ones(1)
    sample = tree.data[np.random.default_rng(0).integers(tree.n, size=1000)]
    # On a square grid, the 5th to 12th nearest are 1.71 steps away on average.
    distances = tree.query(sample, np.arange(2, min(tree.n, 13) + 1))[0][:, -8:]
    found = distances.mean(1) / 1.707
    return np.maximum(found, 1e-6 * (np.max(tree.maxes - tree.mins) or 1e6))
