"""Weights that draw a regular grid from scattered points.

Each pixel takes a plane fitted to its nearest points. Unlike a weighted mean, that leaves no fixed
pattern in the picture where the points are uneven.
"""

import numpy as np
from scipy import ndimage

from ..numerics.kernels import helper, kernel
from ..numerics.threads import over_rows

TAPS = 7
# Farther than this from any point, a pixel makes do with those around the closest.
OUTSIDE = 4


def taps(points: np.ndarray, owner: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each pixel, row by row, TAPS of the (n, 2) `points` and their weights.

    `owner` is an int32 image of the one point that lies in each pixel, or -1.
    """
    closest = ndimage.distance_transform_edt(owner < 0, return_distances=False, return_indices=True)
    found = np.zeros((owner.size, TAPS), np.uint32), np.zeros((owner.size, TAPS), np.float32)
    over_rows(_taps, owner.size, points, owner, closest, *found)
    return found


@kernel
def _taps(
    start: int,
    stop: int,
    points: np.ndarray,
    owner: np.ndarray,
    closest: np.ndarray,
    nearest: np.ndarray,
    weights: np.ndarray,
) -> None:
    """Write rows of `nearest` and `weights`. `closest` holds each pixel's nearest owned (y, x)."""
    squares, offsets = np.empty(TAPS), np.empty((3, TAPS))
    for n in range(start, stop):
        y, x = divmod(n, owner.shape[1])
        middle = np.int64(closest[1, y, x]), np.int64(closest[0, y, x])
        if max(abs(middle[0] - x), abs(middle[1] - y)) <= OUTSIDE:
            middle = x, y
        _nearest(points, owner, (x, y), middle, nearest[n], squares)
        _weigh(points, (x, y), nearest[n], squares, offsets, weights[n])


@helper
def _nearest(
    points: np.ndarray,
    owner: np.ndarray,
    pixel: tuple[int, int],
    middle: tuple[int, int],
    nearest: np.ndarray,
    squares: np.ndarray,
) -> None:
    """Search ever wider frames of pixels about `middle` until there are enough points. Writes
    those nearest to `pixel`, nearest first, and their squared distances."""
    height, width = owner.shape
    squares.fill(np.inf)
    for reach in range(max(height, width)):
        for y in range(max(middle[1] - reach, 0), min(middle[1] + reach + 1, height)):
            step = 1 if abs(y - middle[1]) == reach else 2 * reach
            for x in range(middle[0] - reach, middle[0] + reach + 1, step):
                point = owner[y, x] if 0 <= x < width else -1
                if point >= 0:
                    square = (points[point, 0] - pixel[0]) ** 2 + (points[point, 1] - pixel[1]) ** 2
                    k = TAPS - 1
                    if square < squares[k]:
                        while k > 0 and square < squares[k - 1]:
                            squares[k], nearest[k] = squares[k - 1], nearest[k - 1]
                            k -= 1
                        squares[k], nearest[k] = square, point
        if squares[-1] <= ((reach + 0.5) ** 2 if middle == pixel else 1e30):
            return


@helper
def _weigh(
    points: np.ndarray,
    pixel: tuple[int, int],
    nearest: np.ndarray,
    squares: np.ndarray,
    offsets: np.ndarray,
    weights: np.ndarray,
) -> None:
    x, y, weight = offsets[0], offsets[1], offsets[2]
    width = 0.42 * np.sqrt(squares[3])
    total = mean_x = mean_y = 0.0
    for k in range(TAPS):
        weight[k] = np.exp(np.float32((squares[0] - squares[k]) / (2 * width**2)))
        x[k] = (points[nearest[k], 0] - pixel[0]) / width
        y[k] = (points[nearest[k], 1] - pixel[1]) / width
        total, mean_x, mean_y = (
            total + weight[k],
            mean_x + weight[k] * x[k],
            mean_y + weight[k] * y[k],
        )
    mean_x, mean_y = mean_x / total, mean_y / total
    # The ridge grows outside the points, where a plane would run wild.
    xx = yy = 0.01 + 0.1 * (mean_x**2 + mean_y**2) ** 2
    xy = 0.0
    for k in range(TAPS):
        x[k], y[k], weight[k] = x[k] - mean_x, y[k] - mean_y, weight[k] / total
        xx, xy, yy = (
            xx + weight[k] * x[k] ** 2,
            xy + weight[k] * x[k] * y[k],
            yy + weight[k] * y[k] ** 2,
        )
    determinant = xx * yy - xy**2
    along_x, along_y = (
        (yy * mean_x - xy * mean_y) / determinant,
        (xx * mean_y - xy * mean_x) / determinant,
    )
    for k in range(TAPS):
        weights[k] = weight[k] * (1 - x[k] * along_x - y[k] * along_y)
