"""A smooth picture of how the whole image moved between two frames."""

import numpy as np

from ..core.kernels import kernel
from ..geometry import best_turn, from_equidistant, pixel_grid, to_equidistant

DEGREE = 4
# How far each degree of the polynomial is expected to stray, in image radii: from nothing, up to
# the quadratic, and from the flow of a pure turn.
FROM_REST = np.array([1.0, 0.2, 0.02])
FROM_TURN = np.array([0.1, 0.02, 0.002, 0.0004, 0.0001])


class TurnedFlow:
    """Flows that are a turn of the camera wherever no corner says otherwise.

    The image reaches `extent` (x, y) radii from its centre, and a radius spans `spread` radians.
    """

    def __init__(self, extent: np.ndarray, spread: float) -> None:
        self._spread = spread
        self._nodes = (pixel_grid((9, 9)).reshape(-1, 2) / 4 - 1) * extent
        self._rays = from_equidistant(self._nodes * spread)
        self._solve = np.linalg.pinv(_powers(self._nodes))

    def fit(self, before: np.ndarray, after: np.ndarray, noise: float) -> np.ndarray:
        """Coefficients, as from `fit_flow`."""
        turn = best_turn(
            from_equidistant(before * self._spread), from_equidistant(after * self._spread)
        )
        turned = self._solve @ (to_equidistant(self._rays @ turn.T) / self._spread - self._nodes)
        rest = fit_flow(before, after - _powers(before) @ turned, FROM_TURN, noise)[0]
        return rest + turned.T.reshape(rest.shape)


def _powers(points: np.ndarray) -> np.ndarray:
    x, y = (np.vander(axis, DEGREE + 1, increasing=True) for axis in points.T)
    return (x[:, :, None] * y[:, None]).reshape(len(points), -1)


@kernel
def fit_flow(
    before: np.ndarray, after: np.ndarray, expected: np.ndarray, noise: float
) -> tuple[np.ndarray, np.ndarray]:
    """Fit after - before, both (n, 2) float64 in image radii about the centre, robustly.

    Returns (2, 5, 5) coefficients of x ** i * y ** j, and each point's miss.
    """
    degree = len(expected) - 1
    count, terms = len(before), (degree + 1) * (degree + 2) // 2
    basis, prior = np.empty((terms, count)), np.empty(terms)
    term = 0
    for i in range(degree + 1):
        for j in range(degree + 1 - i):
            prior[term] = expected[i + j] ** -2
            for n in range(count):
                basis[term, n] = before[n, 0] ** i * before[n, 1] ** j
            term += 1
    weight, miss = np.ones(count), np.zeros(count)
    system = np.empty((terms, terms + 2))
    scale = 0.1 * expected[0]
    for _ in range(7):
        for row in range(terms):
            for column in range(terms + 2):
                total = prior[row] * scale**2 if row == column else 0.0
                if column < terms:
                    for n in range(count):
                        total += weight[n] * basis[row, n] * basis[column, n]
                else:
                    for n in range(count):
                        moved = after[n, column - terms] - before[n, column - terms]
                        total += weight[n] * basis[row, n] * moved
                system[row, column] = total
        for pivot in range(terms):
            for row in range(terms):
                factor = system[row, pivot] / system[pivot, pivot] if row != pivot else 0.0
                for column in range(terms + 2):
                    system[row, column] -= factor * system[pivot, column]
        for row in range(terms):
            for axis in range(2):
                system[row, terms + axis] /= system[row, row]
        logs = 0.0
        for n in range(count):
            x, y = after[n, 0] - before[n, 0], after[n, 1] - before[n, 1]
            for row in range(terms):
                x -= system[row, terms] * basis[row, n]
                y -= system[row, terms + 1] * basis[row, n]
            miss[n] = np.sqrt(x * x + y * y)
            logs += np.log(miss[n] + noise)
        scale = np.exp(logs / max(count, 1))
        for n in range(count):
            weight[n] = 1 / (1 + (miss[n] / (2 * scale)) ** 2) ** 2
    flow = np.zeros((2, 5, 5))
    term = 0
    for i in range(degree + 1):
        for j in range(degree + 1 - i):
            flow[0, i, j], flow[1, i, j] = system[term, terms], system[term, terms + 1]
            term += 1
    return flow, miss


def image_frame(shape: tuple[int, ...]) -> tuple[np.ndarray, float]:
    """The centre (x, y) and the radius, in pixels, of an image of (..., height, width)."""
    return (np.array([shape[-1], shape[-2]]) - 1) / 2, float(np.sqrt(shape[-1] * shape[-2]) / 2)
