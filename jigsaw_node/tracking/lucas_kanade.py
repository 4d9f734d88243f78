"""Roughly where each point went from one frame to the next, on one level of a pyramid."""

import numpy as np

from ..numerics.kernels import helper, kernel
from .sampling import sample

SIDE = 8
_DOWN, _ACROSS = np.array(np.divmod(np.arange(SIDE * SIDE), SIDE), np.float32) - (SIDE - 1) / 2
# Grey levels a pixel. A window with less slope than this leaves its point where it was expected.
_FLAT = np.float32(SIDE * SIDE * 1.0**2)


@kernel
def follow(
    before: np.ndarray, after: np.ndarray, scale: float, points: np.ndarray, moved: np.ndarray
) -> None:
    """Improve `moved`, the (n, 2) places in `after` of `points` in `before`. NaN rows stay.

    The images are packed as by `sampling.pack`, and each of their pixels spans `scale` of those
    in which the places are given.
    """
    area = SIDE * SIDE
    place, words = np.empty((2, area), np.float32), np.empty(area, np.uint32)
    window, seen = np.empty((4, area), np.float32), np.empty(area, np.float32)
    for n in range(len(points)):
        if np.isnan(moved[n, 0]):
            continue
        x, y = points[n, 0] / scale, points[n, 1] / scale
        # Four half-pixel shifts give the window and both of its slopes.
        for k in range(4):
            _cut(before, x + k % 2 - 0.5, y + k // 2 - 0.5, place, words, window[k])
        _differentiate(window)
        x, y = moved[n, 0] / scale, moved[n, 1] / scale
        for _ in range(6):
            _cut(after, x, y, place, words, seen)
            dx, dy = _step(window, seen)
            x, y = x - dx, y - dy
            if abs(dx) + abs(dy) < 0.15:
                break
        moved[n, 0], moved[n, 1] = x * scale, y * scale


@helper
def _cut(
    image: np.ndarray, x: float, y: float, place: np.ndarray, words: np.ndarray, out: np.ndarray
) -> None:
    for k in range(len(out)):
        place[0, k], place[1, k] = np.float32(x) + _ACROSS[k], np.float32(y) + _DOWN[k]
    sample(image, place, words, out)


@helper
def _differentiate(window: np.ndarray) -> None:
    """Turn four shifted windows into: 1 where usable, the value, and its slopes along x and y."""
    half = np.float32(0.5)
    for k in range(window.shape[1]):
        a, b, c, d = window[0, k], window[1, k], window[2, k], window[3, k]
        window[0, k] = np.float32((a >= 0) & (b >= 0) & (c >= 0) & (d >= 0))
        window[1, k] = (a + b + c + d) * half * half
        window[2, k], window[3, k] = (b + d - a - c) * half, (c + d - a - b) * half


@helper
def _step(window: np.ndarray, seen: np.ndarray) -> tuple[float, float]:
    """One Gauss-Newton step, blind to a change of brightness."""
    zero = np.float32(0)
    n = e = gx = gy = xe = ye = xx = xy = yy = zero
    for k in range(len(seen)):
        used = window[0, k] if seen[k] >= zero else zero
        error, x, y = used * (seen[k] - window[1, k]), used * window[2, k], used * window[3, k]
        n, e, gx, gy = n + used, e + error, gx + x, gy + y
        xe, ye, xx, xy, yy = xe + x * error, ye + y * error, xx + x * x, xy + x * y, yy + y * y
    if n < SIDE * SIDE // 4:
        return 0.0, 0.0
    xe, ye, xy = xe - gx * e / n, ye - gy * e / n, xy - gx * gy / n
    xx, yy = xx - gx * gx / n + _FLAT, yy - gy * gy / n + _FLAT
    determinant = xx * yy - xy * xy
    dx, dy = (yy * xe - xy * ye) / determinant, (xx * ye - xy * xe) / determinant
    return min(max(float(dx), -2.0), 2.0), min(max(float(dy), -2.0), 2.0)
