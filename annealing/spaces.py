"""The point sets that a map joins. Each is an (N, D) float64 array."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import KDTree

from .errors import InputError

MIN_POINTS = 3  # Two points have one map, and no rank correlation.
MAX_SOLVED = 2_500  # A 50x50 square. Annealing holds N x N matrices.
MAX_SCORED = 4_200_000  # The largest pixel map.
MAX_VALUES = 50_000_000  # In any one array; checked before a mapped file is read.
MAX_COORDINATE = 1e30  # Squares of sums of squared distances stay finite.
COINCIDENT = 1e-12  # Of the whole extent: a smaller gap is rounding error.


def grid(width: int, height: int) -> np.ndarray:
    """The (x, y) of each cell at unit spacing. Cell `width * row + column` is (column, row)."""
    if min(width, height) < 1:
        raise InputError(f"a grid's sides must be at least 1, not {width}x{height}")
    check_count(width * height, MAX_SCORED)
    rows, columns = np.divmod(np.arange(width * height), width)
    return np.column_stack([columns, rows]).astype(float)


def line(count: int) -> np.ndarray:
    """`count` places in a row, at unit spacing."""
    return grid(count, 1)[:, :1]


def check_count(count: int, limit: int) -> None:
    if count > limit:
        raise InputError(f"too many points: {count:,}, and the limit is {limit:,}")
    if count < MIN_POINTS:
        raise InputError(f"too few points: {count}, and a map needs {MIN_POINTS}")


def real_array(values: ArrayLike, name: str) -> np.ndarray:
    """`values` as contiguous float64, all finite."""
    try:
        array = np.asarray(values)
    except ValueError:
        raise InputError(f"{name} has rows of different lengths") from None
    if array.dtype.kind not in "buif":
        raise InputError(f"{name} must hold real numbers only")
    if array.size > MAX_VALUES:
        raise InputError(f"{name} has too many numbers: the limit is {MAX_VALUES:,}")
    if not np.isfinite(array).all():
        raise InputError(f"{name} holds NaN or infinity")
    return np.ascontiguousarray(array, dtype=float)


def as_points(values: ArrayLike, name: str, limit: int = MAX_SCORED) -> np.ndarray:
    """Check coordinates and return them as (N, D). A flat list is points on a line."""
    points = real_array(values, name)
    if points.ndim > 2 or points.size == 0:
        raise InputError(f"{name} must have one row a point, but its shape is {points.shape}")
    check_count(len(points), limit)
    points = points.reshape(len(points), -1)
    extent = np.ptp(points, axis=0).max()
    if extent == 0:
        raise InputError(f"all points of {name} coincide")
    if np.abs(points).max() > MAX_COORDINATE or extent < 1 / MAX_COORDINATE:
        raise InputError(
            f"rescale {name}: its size is not within {1 / MAX_COORDINATE:g} to {MAX_COORDINATE:g}"
        )
    return points


def distinct_points(values: ArrayLike, name: str, limit: int = MAX_SCORED) -> np.ndarray:
    """As `as_points`, and no two in one place."""
    points = as_points(values, name, limit)
    by_place = np.lexsort(points.T)
    # Exact repeats go first, because a tree takes quadratic time over a heap of them.
    repeats = np.flatnonzero(~np.diff(points[by_place], axis=0).any(axis=1))
    clashes = np.column_stack([by_place[repeats], by_place[repeats + 1]])
    if not len(clashes):
        gaps, nearest = KDTree(points).query(points, 2)
        clashes = nearest[gaps[:, 1] <= COINCIDENT * np.ptp(points, axis=0).max()]
    if len(clashes):
        first, second = sorted(clashes[0])
        raise InputError(f"points {first} and {second} of {name} coincide (counting from 0)")
    return points


def spacing(points: np.ndarray) -> float:
    """The median distance from a point to the nearest other."""
    return float(np.median(KDTree(points).query(points, 2)[0][:, 1]))


def as_order(values: ArrayLike, count: int) -> np.ndarray:
    """Check that `values` lists each of `count` points once."""
    order = real_array(values, "the order")
    if order.shape != (count,):
        raise InputError(f"the order must be a list of {count} points, not of shape {order.shape}")
    missing = np.setdiff1d(np.arange(count), order)
    if len(missing):
        raise InputError(
            f"the order must hold each of 0 to {count - 1} once, but {missing[0]} is missing"
        )
    return order.astype(np.intp)
