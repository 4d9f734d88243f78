"""From a direction to a point of the picture: a radial core, and a spline for what it leaves.

Points are measured from the picture's middle, in half-diagonals. The core is the unified model,

    m = f (x, y) / (z + alpha (|X| - z)),

which is a pinhole for alpha = 0 and nearly equidistant for 0.6, times 1 + k2 P2 + k3 P3 + k4 P4.
Pn is the Jacobi polynomial of degree n in m^2. These are orthogonal over the picture to what f and
alpha do, so the parameters cannot stand in for each other, and the fit stays nearly linear.
The spline lies over the picture, and says how far each point is from where the core would put it.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..numerics.geometry import unit
from ..numerics.kernels import helper, kernel

# One camera's parameters. Focal length and aspect are logarithms. The readout is the delay, in
# seconds, for a half-diagonal along x and along y. Rotation, position and delay are in the rig.
FOCAL, ASPECT, CENTRE, ALPHA, RADIAL, READOUT = 0, 1, 2, 4, 5, 8
ROTATION, POSITION, DELAY, KNOTS = 10, 13, 16, 17


@dataclass(frozen=True)
class CameraModel:
    """For pictures of `size` (width, height), with a spline of `cells` along each side."""

    size: tuple[int, int]
    cells: int = 5

    @property
    def radius(self) -> float:
        return float(np.hypot(*self.size)) / 2

    @property
    def count(self) -> int:
        """Of the parameters."""
        return KNOTS + 2 * (self.cells + 3) ** 2

    @cached_property
    def grid(self) -> np.ndarray:
        """The spline's reach along x and y, and its cells."""
        return np.array([*np.divide(self.size, 2 * self.radius), self.cells])

    def normalised(self, pixels: np.ndarray) -> np.ndarray:
        return (pixels - (np.array(self.size) - 1) / 2) / self.radius

    def pixels(self, points: np.ndarray) -> np.ndarray:
        return points * self.radius + (np.array(self.size) - 1) / 2

    def plain(self, corner_deg: float, alpha: float) -> np.ndarray:
        """The parameters of a centred lens that sees so far from its axis in the corners."""
        parameters, angle = np.zeros(self.count), np.radians(corner_deg)
        parameters[FOCAL] = np.log((np.cos(angle) + alpha * (1 - np.cos(angle))) / np.sin(angle))
        parameters[ALPHA] = alpha
        return parameters

    def project(self, parameters: np.ndarray, rays: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The (n, 2) points of (n, 3) rays, NaN where there is none, and their (n, 2, 3 + count)
        derivatives by the ray and then the parameters."""
        points, slopes = np.empty((len(rays), 2)), np.zeros((len(rays), 2, 3 + self.count))
        lens = focal_lengths(parameters[None])[0]
        _project_all(lens, self.grid, np.ascontiguousarray(rays, float), points, slopes)
        return points, slopes

    def unproject(self, parameters: np.ndarray, points: np.ndarray) -> np.ndarray:
        """The (n, 3) unit rays of (n, 2) points, NaN where the lens does not reach."""
        rays = np.empty((len(points), 3))
        lens = focal_lengths(parameters[None])[0]
        _unproject_all(lens, self.grid, np.ascontiguousarray(points, float), rays)
        return unit(rays)


def focal_lengths(parameters: np.ndarray) -> np.ndarray:
    """(cameras, count) parameters as the kernels take them: with f and fy / fx, not their logs."""
    lenses = parameters.copy()
    lenses[:, :CENTRE] = np.exp(lenses[:, :CENTRE])
    return lenses


@helper
def _radial(lens: np.ndarray, s: float) -> tuple[float, float, float, float, float]:
    """At a squared radius `s`: the polynomial, twice its slope, and P2 to P4."""
    t = s - 0.5
    p2, p3, p4 = t * t - 1 / 20, t * (t * t - 3 / 28), t * t * (t * t - 1 / 6) + 1 / 336
    k2, k3, k4 = lens[RADIAL], lens[RADIAL + 1], lens[RADIAL + 2]
    slope = 2 * k2 * t + k3 * (3 * t * t - 3 / 28) + k4 * t * (4 * t * t - 1 / 3)
    return 1 + k2 * p2 + k3 * p3 + k4 * p4, 2 * slope, p2, p3, p4


@helper
def project(
    lens: np.ndarray, x: float, y: float, z: float, by_lens: np.ndarray, wanted: bool
) -> tuple[float, float, float, float, float, float, float, float]:
    """The core's point (u, v), then du and dv by x, y and z. u is NaN where there is no point.

    If `wanted`, writes the derivatives by the core's parameters to the two rows of `by_lens`.
    """
    focal, aspect, alpha = lens[FOCAL], lens[ASPECT], lens[ALPHA]
    length = np.sqrt(x * x + y * y + z * z)
    inverse = 1 / (z + alpha * (length - z))
    mx, my = focal * x * inverse, focal * y * inverse
    r2 = mx * mx + my * my
    gain, slope, p2, p3, p4 = _radial(lens, r2)
    outward = gain + r2 * slope
    bend = alpha / length
    dx, dy, dz = bend * x * outward, bend * y * outward, (1 - alpha + bend * z) * outward
    dx, dy = focal * slope * mx - dx, focal * slope * my - dy
    u, v, wide = mx * inverse, my * aspect * inverse, focal * gain * inverse
    if wanted:
        for axis, m in enumerate((mx, my * aspect)):
            row = by_lens[axis]
            row[FOCAL], row[ASPECT] = m * outward, axis * m * gain
            row[CENTRE], row[CENTRE + 1] = 1 - axis, axis
            row[ALPHA] = -m * outward * (length - z) * inverse
            row[RADIAL], row[RADIAL + 1], row[RADIAL + 2] = m * p2, m * p3, m * p4
    seen = inverse > 0 and r2 < 4 and outward > 0
    return (
        mx * gain + lens[CENTRE] if seen else np.nan,
        my * aspect * gain + lens[CENTRE + 1],
        wide + u * dx,
        u * dy,
        -u * dz,
        v * dx,
        wide * aspect + v * dy,
        -v * dz,
    )


@helper
def spline(
    lens: np.ndarray, grid: np.ndarray, u: float, v: float, by_lens: np.ndarray, wanted: bool
) -> tuple[float, float, float, float, float, float]:
    """The core's point for a point of the picture, then the inverse of that map's derivative.

    If `wanted`, writes each knot's weight to the two rows of `by_lens`, which must hold zeros.
    """
    cells = int(grid[2])
    left, across, across_slope = _basis(u, grid[0], cells)
    top, down, down_slope = _basis(v, grid[1], cells)
    uu, uv, vu, vv = 1.0, 0.0, 0.0, 1.0
    for j in range(4):
        for i in range(4):
            knot = np.uint64(KNOTS + 2 * ((top + j) * (cells + 3) + left + i))
            du, dv, weight = lens[knot], lens[knot + np.uint64(1)], across[i] * down[j]
            by_u, by_v = across_slope[i] * down[j], across[i] * down_slope[j]
            u, uu, uv = u - du * weight, uu - du * by_u, uv - du * by_v
            v, vu, vv = v - dv * weight, vu - dv * by_u, vv - dv * by_v
            if wanted:
                by_lens[0, knot] = by_lens[1, knot + np.uint64(1)] = weight
    inverse = 1 / max(uu * vv - uv * vu, 0.05)
    return u, v, vv * inverse, -uv * inverse, -vu * inverse, uu * inverse


@helper
def _basis(place: float, reach: float, cells: int) -> tuple[int, tuple, tuple]:
    """The first of the four knots that count at `place`, their weights, and those's slopes."""
    scale = cells / (2 * reach)
    free = (place + reach) * scale
    held = min(max(free, -0.5), cells + 0.5)
    first = min(max(int(held), 0), cells - 1)
    t, scale = held - first, scale * (held == free)
    s = 1 - t
    weights = s * s * s / 6, 2 / 3 + t * t * (t / 2 - 1), 2 / 3 + s * s * (s / 2 - 1), t * t * t / 6
    slopes = -s * s / 2, t * (1.5 * t - 2), -s * (1.5 * s - 2), t * t / 2
    return (
        first,
        weights,
        (slopes[0] * scale, slopes[1] * scale, slopes[2] * scale, slopes[3] * scale),
    )


@kernel
def _project_all(
    lens: np.ndarray, grid: np.ndarray, rays: np.ndarray, points: np.ndarray, slopes: np.ndarray
) -> None:
    for n in range(len(rays)):
        row = slopes[n]
        found = project(lens, rays[n, 0], rays[n, 1], rays[n, 2], row[:, 3:], True)
        points[n, 0] = points[n, 1] = np.nan
        if np.isnan(found[0]):
            continue
        u, v = found[0], found[1]
        for _ in range(20):  # Newton's method.
            x, y, uu, uv, vu, vv = spline(lens, grid, u, v, row, False)
            x, y = found[0] - x, found[1] - y
            share = 1 / max(1, 5 * (abs(x) + abs(y)))
            u, v = u + (uu * x + uv * y) * share, v + (vu * x + vv * y) * share
            if abs(x) + abs(y) < 1e-6:
                break
        points[n, 0], points[n, 1] = u, v
        _, _, uu, uv, vu, vv = spline(lens, grid, u, v, row[:, 3:], True)
        row[0, 0], row[0, 1], row[0, 2], row[1, 0], row[1, 1], row[1, 2] = found[2:]
        for k in range(row.shape[1]):
            row[0, k], row[1, k] = uu * row[0, k] + uv * row[1, k], vu * row[0, k] + vv * row[1, k]


@kernel
def _unproject_all(
    lens: np.ndarray, grid: np.ndarray, points: np.ndarray, rays: np.ndarray
) -> None:
    """Newton's method through the polynomial; the unified model has an inverse."""
    alpha, unused, bent = lens[ALPHA], np.empty((2, 0)), False
    for knot in range(KNOTS, len(lens)):
        bent |= lens[knot] != 0
    for n in range(len(points)):
        u, v = points[n, 0], points[n, 1]
        if bent:
            u, v, _, _, _, _ = spline(lens, grid, u, v, unused, False)
        u, v = u - lens[CENTRE], (v - lens[CENTRE + 1]) / lens[ASPECT]
        wanted = r = np.sqrt(u * u + v * v) + 1e-12
        for _ in range(20):
            gain, slope, _, _, _ = _radial(lens, r * r)
            excess = r * gain - wanted
            r -= excess / max(gain + r * r * slope, 0.1)
            if abs(excess) < 1e-6:
                break
        m2, scale = (r / lens[FOCAL]) ** 2, r / (wanted * lens[FOCAL])
        z = (1 - alpha * alpha * m2) / (alpha * np.sqrt(1 - (2 * alpha - 1) * m2) + 1 - alpha)
        rays[n, 0], rays[n, 1] = u * scale, v * scale
        rays[n, 2] = z if abs(excess) < 1e-3 else np.nan
