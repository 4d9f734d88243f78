"""Measure a corner against the patch in which it was first seen."""

import numpy as np

from ..numerics.kernels import helper, kernel
from .flow import flow_at
from .sampling import pack, sample

# A patch's radius in pixels. More gains little.
RADIUS = 5
SIDE = 2 * RADIUS + 1
# A patch's pixels, padded to whole vectors.
AREA = -(-SIDE * SIDE // 64) * 64
# A track ends when its patch correlates less than this with the first.
MIN_LIKENESS = 0.8
_DOWN, _ACROSS = np.array(np.divmod(np.arange(AREA), SIDE), np.float32) - RADIUS


@kernel
def cut_patches(frame: np.ndarray, inside: np.ndarray, points: np.ndarray) -> np.ndarray:
    """(n, 4, AREA) float32 about whole `points`: 1 for a usable pixel, its value, its slopes."""
    patches = np.zeros((len(points), 4, AREA), np.float32)
    for n in range(len(points)):
        middle = np.float32(frame[int(points[n, 1]), int(points[n, 0])])
        for k in range(SIDE * SIDE):
            x, y = int(points[n, 0] + _ACROSS[k]), int(points[n, 1] + _DOWN[k])
            if not (0 < x < frame.shape[1] - 1 and 0 < y < frame.shape[0] - 1):
                continue
            if inside[y, x - 1] & inside[y, x + 1] & inside[y - 1, x] & inside[y + 1, x]:
                patches[n, 0, k], patches[n, 1, k] = 1, frame[y, x] - middle
                patches[n, 2, k] = (np.float32(frame[y, x + 1]) - frame[y, x - 1]) / 2
                patches[n, 3, k] = (np.float32(frame[y + 1, x]) - frame[y - 1, x]) / 2
    return patches


@kernel
def measure(
    frame: np.ndarray,
    inside: np.ndarray,
    flow: np.ndarray,
    guess: np.ndarray,
    patches: np.ndarray,
    warps: np.ndarray,
    points: np.ndarray,
) -> None:
    """Move `points` (n, 2) and `warps` (n, 2, 2) on to `frame`. A point that is lost becomes NaN.

    The search sets out from `guess`, or where that is NaN, from where the image's `flow` leads.
    """
    height, width = frame.shape
    squares = np.zeros(frame.shape, np.uint32)
    work = np.empty((2, AREA), np.float32), np.empty(AREA, np.uint32), np.empty(AREA, np.float32)
    pack(frame, inside, squares)
    for n in range(len(points)):
        if np.isnan(points[n, 0]):
            continue
        a, b, c, d = warps[n, 0, 0], warps[n, 0, 1], warps[n, 1, 0], warps[n, 1, 1]
        for axis in range(2):
            moved, by_x, by_y = flow_at(flow, axis, points[n, 0], points[n, 1], height, width)
            warps[n, axis, 0] += by_x * a + by_y * c
            warps[n, axis, 1] += by_x * b + by_y * d
            if np.isnan(guess[n, axis]):
                guess[n, axis] = points[n, axis] + moved
        x, y, likeness = _settle(squares, patches, warps, n, guess[n, 0], guess[n, 1], work)
        found = likeness > MIN_LIKENESS and abs(x - guess[n, 0]) + abs(y - guess[n, 1]) < 3
        found = found and 1 < x < width - 2 and 1 < y < height - 2
        if not (found and inside[int(y + 0.5), int(x + 0.5)]):
            x = y = np.nan
        points[n, 0], points[n, 1] = x, y


@helper
def _settle(
    squares: np.ndarray,
    patches: np.ndarray,
    warps: np.ndarray,
    n: int,
    x: float,
    y: float,
    work: tuple[np.ndarray, np.ndarray, np.ndarray],
) -> tuple[float, float, float]:
    """Where patch n fits best near (x, y), and its likeness there: 0 if it never rests."""
    place, words, seen = work
    warp = warps[n]
    for _ in range(6):
        for axis, start in enumerate((np.float32(x), np.float32(y))):
            across, down = np.float32(warp[axis, 0]), np.float32(warp[axis, 1])
            for k in range(AREA):
                place[axis, k] = start + across * _ACROSS[k] + down * _DOWN[k]
        sample(squares, place, words, seen)
        dx, dy, likeness = _shift(patches[n], seen)
        x -= warp[0, 0] * dx + warp[0, 1] * dy
        y -= warp[1, 0] * dx + warp[1, 1] * dy
        if not 0.02 < abs(dx) + abs(dy) < 4:
            break
    return x, y, likeness if abs(dx) + abs(dy) < 0.2 else 0.0


@helper
def _shift(patch: np.ndarray, seen: np.ndarray) -> tuple[float, float, float]:
    """One Gauss-Newton step of a patch towards what is `seen`, blind to gain and offset, and
    their likeness. In the sums, t is the patch, i the image, and x and y the patch's slopes."""
    zero, middle = np.float32(0), seen[SIDE * SIDE // 2]
    n = t = i = gx = gy = tt = ti = ii = xt = xi = yt = yi = xx = xy = yy = zero
    for k in range(len(seen)):
        used = patch[0, k] if seen[k] >= zero else zero
        value, other = used * patch[1, k], used * (seen[k] - middle)
        x, y = used * patch[2, k], used * patch[3, k]
        n, t, i, gx, gy = n + used, t + value, i + other, gx + x, gy + y
        tt, ti, ii = tt + value * value, ti + value * other, ii + other * other
        xt, xi, yt, yi = xt + x * value, xi + x * other, yt + y * value, yi + y * other
        xx, xy, yy = xx + x * x, xy + x * y, yy + y * y
    tiny = np.float32(1e-3)
    tt, ti, ii = tt - t * t / n + tiny, ti - t * i / n, ii - i * i / n + tiny
    xt, xi, yt, yi = xt - gx * t / n, xi - gx * i / n, yt - gy * t / n, yi - gy * i / n
    xx, yy = xx - gx * gx / n - xt * xt / tt, yy - gy * gy / n - yt * yt / tt
    xy -= gx * gy / n + xt * yt / tt
    gain, determinant = np.sqrt(tt / ii), xx * yy - xy * xy
    if not (n >= 0.45 * SIDE * SIDE and determinant > 0.01 * (xx + yy) ** 2):
        return 9.0, 9.0, 0.0
    miss_x, miss_y = gain * (xi - xt * ti / tt), gain * (yi - yt * ti / tt)
    dx, dy = (yy * miss_x - xy * miss_y) / determinant, (xx * miss_y - xy * miss_x) / determinant
    return float(dx), float(dy), float(ti / np.sqrt(tt * ii))
