"""A smooth picture of how the whole image moved between two frames.

A flow is (2, 5, 5): for each axis, the coefficients of x ** i * y ** j, where places and moves
are in image radii about the centre.
"""

import numpy as np

from ..numerics.geometry import from_equidistant, pixel_grid, procrustes, to_equidistant
from ..numerics.kernels import helper, kernel

TERMS = 5
# How far each degree of the polynomial is expected to stray, in image radii: from nothing, up to
# the quadratic, and from the flow of a pure turn.
FROM_REST = np.array([1.0, 0.2, 0.02])
FROM_TURN = np.array([0.1, 0.02, 0.002, 0.0004, 0.0001])
STILL = np.zeros((2, TERMS, TERMS))
REWEIGHINGS = 7


def image_frame(shape: tuple[int, ...]) -> tuple[np.ndarray, float]:
    """The centre (x, y) and the radius, in pixels, of an image of (..., height, width)."""
    return (np.array([shape[-1], shape[-2]]) - 1) / 2, float(np.sqrt(shape[-1] * shape[-2]) / 2)


@helper
def flow_at(
    flow: np.ndarray, axis: int, x: float, y: float, height: int, width: int
) -> tuple[float, float, float]:
    """A quadratic flow's move in pixels along `axis`, at pixel (x, y), and its two slopes."""
    f, radius = flow[axis], np.sqrt(height * width) / 2
    u, v = (x - (width - 1) / 2) / radius, (y - (height - 1) / 2) / radius
    moved = f[0, 0] + u * (f[1, 0] + f[2, 0] * u + f[1, 1] * v) + v * (f[0, 1] + f[0, 2] * v)
    by_x, by_y = f[1, 0] + 2 * f[2, 0] * u + f[1, 1] * v, f[0, 1] + 2 * f[0, 2] * v + f[1, 1] * u
    return radius * moved, by_x, by_y


@kernel
def carried(flow: np.ndarray, points: np.ndarray, height: int, width: int) -> np.ndarray:
    """Where a quadratic flow takes the (n, 2) pixels `points`."""
    moved = points.copy()
    for n in range(len(points)):
        for axis in range(2):
            moved[n, axis] += flow_at(flow, axis, points[n, 0], points[n, 1], height, width)[0]
    return moved


def turn_flows(
    before: np.ndarray, after: np.ndarray, extent: np.ndarray, inverse_focal: float
) -> np.ndarray:
    """For each of (pairs, n, 2) places, NaN if unseen, the flow of the turn that fits them best.

    The image reaches `extent` (x, y) radii from its centre. A radius is `inverse_focal` radians.
    """
    one, other = (
        np.nan_to_num(from_equidistant(places * inverse_focal)) for places in (before, after)
    )
    turns = procrustes(other, one)
    nodes = (pixel_grid((9, 9)).reshape(-1, 2) / 4 - 1) * extent
    x, y = nodes.T
    moves = to_equidistant(from_equidistant(nodes * inverse_focal) @ turns) / inverse_focal - nodes
    flows = np.linalg.pinv(np.polynomial.polynomial.polyvander2d(x, y, [TERMS - 1] * 2)) @ moves
    return np.ascontiguousarray(flows.swapaxes(1, 2)).reshape(-1, *STILL.shape)


@kernel
def fit_flow(
    before: np.ndarray, after: np.ndarray, start: np.ndarray, expected: np.ndarray, noise: float
) -> tuple[np.ndarray, np.ndarray]:
    """Fit after - before robustly, where both (n, 2) float64 are known. Where no point says
    otherwise it is the flow `start`. Returns the flow, and each point's residual or NaN."""
    degree = len(expected) - 1
    terms = (degree + 1) * (degree + 2) // 2
    # Each term of the polynomial at each point, then the point's move along x and y.
    columns, prior = np.zeros((terms + 2, len(before))), np.empty(terms)
    weight, residual = np.empty(len(before)), np.empty(len(before))
    system, weighed = np.empty((terms, terms + 2)), np.empty(len(before))
    _tabulate(before, after, start, degree, columns)
    for n in range(len(before)):
        weight[n] = columns[0, n]
    scale, flow = 0.1 * expected[0], start.copy()
    for term in range(terms):
        prior[term] = expected[sum(_powers(term))] ** -2
    for _ in range(REWEIGHINGS):
        _solve(columns, weight, prior, scale, weighed, system)
        scale = _reweigh(columns, system, noise, weighed, residual, weight)
    for term in range(terms):
        i, j = _powers(term)
        flow[0, i, j] += system[term, terms]
        flow[1, i, j] += system[term, terms + 1]
    for n in range(len(residual)):
        residual[n] = residual[n] if columns[0, n] else np.nan
    return flow, residual


@helper
def _powers(term: int) -> tuple[int, int]:
    """The powers of x and y in a term, the terms being in order of degree."""
    degree = int((np.sqrt(8 * term + 1.5) - 1) / 2)
    j = term - degree * (degree + 1) // 2
    return degree - j, j


@helper
def _tabulate(
    before: np.ndarray, after: np.ndarray, start: np.ndarray, degree: int, columns: np.ndarray
) -> None:
    for n in range(len(before)):
        x, y = before[n, 0], before[n, 1]
        if np.isnan(x + after[n, 0]):
            continue
        columns[0, n], term = 1, 1
        for order in range(1, degree + 1):
            for j in range(order + 1):
                columns[term, n] = (
                    columns[term - order, n] * x if j < order else columns[term - order - 1, n] * y
                )
                term += 1
        for axis in range(2):
            moved = 0.0
            for i in range(TERMS - 1, -1, -1):
                f = start[axis, i]
                moved = moved * x + f[0] + y * (f[1] + y * (f[2] + y * (f[3] + y * f[4])))
            columns[term + axis, n] = after[n, axis] - before[n, axis] - moved


@helper
def _solve(
    columns: np.ndarray,
    weight: np.ndarray,
    prior: np.ndarray,
    scale: float,
    weighed: np.ndarray,
    system: np.ndarray,
) -> None:
    """Weighted least squares. The last two columns of `system` receive the coefficients."""
    terms = len(system)
    for row in range(terms):
        for n in range(len(weight)):
            weighed[n] = weight[n] * columns[row, n]
        for column in range(row, terms + 2):
            total = prior[row] * scale**2 if row == column else 0.0
            for n in range(len(weight)):
                total += weighed[n] * columns[column, n]
            system[row, column] = total
    for pivot in range(terms):
        for row in range(pivot + 1, terms):
            factor = system[pivot, row] / system[pivot, pivot]
            for column in range(np.uint64(row), np.uint64(terms + 2)):
                system[row, column] -= factor * system[pivot, column]
    for row in range(terms - 1, -1, -1):
        for axis in range(terms, terms + 2):
            for later in range(row + 1, terms):
                system[row, axis] -= system[row, later] * system[later, axis]
            system[row, axis] /= system[row, row]


@helper
def _reweigh(
    columns: np.ndarray,
    system: np.ndarray,
    noise: float,
    left: np.ndarray,
    residual: np.ndarray,
    weight: np.ndarray,
) -> float:
    """Write each point's `residual` and `weight`. Returns the residuals' geometric mean."""
    terms = len(system)
    for axis in range(terms, terms + 2):
        for n in range(len(residual)):
            left[n] = columns[axis, n]
        for term in range(terms):
            for n in range(len(residual)):
                left[n] -= system[term, axis] * columns[term, n]
        for n in range(len(residual)):
            residual[n] = left[n] if axis == terms else np.sqrt(residual[n] ** 2 + left[n] ** 2)
    logs = count = 0.0
    for first in range(0, len(residual), 16):  # One logarithm serves many points.
        product = 1.0
        for n in range(first, min(first + 16, len(residual))):
            product, count = product * (1 + residual[n] / noise), count + columns[0, n]
        logs += np.log(product)
    scale = noise * np.exp(logs / max(count, 1))
    for n in range(len(residual)):
        weight[n] = columns[0, n] / (1 + (residual[n] / (2 * scale)) ** 2) ** 2
    return scale
