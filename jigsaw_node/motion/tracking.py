"""Follow corners through a clip, without the drift of frame-to-frame tracking.

Lucas-Kanade says roughly where each corner went. Its place is then measured against the patch in
which it was first seen, turned and stretched as the whole image has been since.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from ..core.kernels import kernel
from .flow import FROM_REST, fit_flow, image_frame

# Larger canvases are tracked at half their size, which is as accurate and quicker.
MAX_PIXELS = 110_000
# Corners followed at once, and their patches' radius in pixels. More of either gains little.
CORNERS, RADIUS = 130, 5
SIDE = 2 * RADIUS + 1
# A track ends when its patch correlates less than this with the first.
MIN_LIKENESS = 0.8
# A weaker corner than this, by OpenCV's least eigenvalue, is the sensor's noise.
MIN_STRENGTH = 1.5e-4
# This many radii from the image's flow, Lucas-Kanade has more likely failed than found parallax.
STRAY = 0.06
# With fewer corners than this carried over, the picture has been lost.
MIN_CORNERS = 8
_LUCAS_KANADE = {"winSize": (11, 11), "maxLevel": 3, "criteria": (3, 8, 0.05)}


@dataclass(frozen=True)
class Tracks:
    """`points[t, n]` is track n's (x, y) in frame t, NaN where it was not seen."""

    points: np.ndarray
    ticks: np.ndarray

    def shared(self, one: int, other: int) -> tuple[np.ndarray, np.ndarray]:
        both = np.isfinite(self.points[one, :, 0] + self.points[other, :, 0])
        return self.points[one, both], self.points[other, both]

    def steps(self) -> np.ndarray:
        """How far the image moved into each frame, NaN where tracking was lost."""
        moved = np.linalg.norm(np.diff(self.points, axis=0), axis=2)
        count = np.isfinite(moved).sum(1)
        steps = np.nansum(moved, 1) / np.where(count >= MIN_CORNERS, count, np.nan)
        return np.concatenate([[np.nan], steps])


def track(frames: np.ndarray, inside: np.ndarray, ticks: np.ndarray) -> Tracks:
    """`frames` is (time, height, width) uint8, and `inside` is 1 where they show the scene."""
    if inside.size > MAX_PIXELS:
        halved = np.array([cv2.pyrDown(frame) for frame in frames])
        inner = cv2.erode(inside, np.ones((3, 3), np.uint8))[::2, ::2].copy()
        return Tracks(2 * track(halved, inner, ticks).points, ticks)
    centre, radius = image_frame(frames.shape)
    core = cv2.erode(inside, np.ones((5, 5), np.uint8))
    ids, points = np.empty(0, int), np.empty((0, 2))
    patches, warps = np.empty((0, SIDE + 2, SIDE + 2), np.float32), np.empty((0, 2, 2))
    flow, seen, born, last, searched = np.zeros((2, 5, 5)), [], 0, frames[0], -9
    for t, frame in enumerate(frames):
        if len(ids):
            drift = flow[:, 0, 0] * radius
            flow, guess = _lucas_kanade(last, frame, points, drift, centre, radius)
            alive = _measure(frame, inside, flow, centre, radius, guess, patches, warps, points)
            ids, points, patches, warps = (part[alive] for part in (ids, points, patches, warps))
        if len(ids) < 0.85 * CORNERS and (t - searched >= 3 or len(ids) < 0.3 * CORNERS):
            searched = t
            fresh = _corners(frame, core, points, 1.1 * radius / np.sqrt(CORNERS))
            ids, born = np.concatenate([ids, born + np.arange(len(fresh))]), born + len(fresh)
            points = np.concatenate([points, fresh])
            patches = np.concatenate([patches, _patches(frame, inside, fresh)])
            warps = np.concatenate([warps, np.broadcast_to(np.eye(2), (len(fresh), 2, 2))])
        seen.append((ids, points.copy()))
        last = frame
    table = np.full((len(frames), born, 2), np.nan)
    for row, (ids, points) in zip(table, seen, strict=True):
        row[ids] = points
    return Tracks(table[:, np.isfinite(table[..., 0]).sum(0) >= 2], ticks)


def _lucas_kanade(
    last: np.ndarray,
    now: np.ndarray,
    points: np.ndarray,
    drift: np.ndarray,
    centre: np.ndarray,
    radius: float,
) -> tuple[np.ndarray, np.ndarray]:
    """The image's flow, and where each point went (NaN if that is not to be believed)."""
    start, guess = (np.float32(p) for p in (points, points + drift))
    flags = cv2.OPTFLOW_USE_INITIAL_FLOW
    found, ok, _ = cv2.calcOpticalFlowPyrLK(last, now, start, guess, flags=flags, **_LUCAS_KANADE)
    found, ok = found.astype(float), ok[:, 0] > 0
    flow, miss = fit_flow(
        (points[ok] - centre) / radius, (found[ok] - centre) / radius, FROM_REST, 0.2 / radius
    )
    ok[ok] = miss < STRAY
    found[~ok] = np.nan
    return flow, found


def _corners(frame: np.ndarray, core: np.ndarray, taken: np.ndarray, gap: float) -> np.ndarray:
    """The best corner of each empty cell of a grid, so that dull regions get their share."""
    strength = cv2.cornerMinEigenVal(frame, 5)
    free = np.ones_like(core)
    free[tuple(np.rint(taken[:, ::-1]).astype(int).T)] = 0
    side = int(gap * 1.5)
    strength *= cv2.erode(free, np.ones((2 * int(0.6 * gap) + 1,) * 2, np.uint8)) & core
    rows, columns = -(-np.array(frame.shape) // side)
    padded = np.zeros((rows * side, columns * side), np.float32)
    padded[: frame.shape[0], : frame.shape[1]] = strength
    cells = padded.reshape(rows, side, columns, side).swapaxes(1, 2).reshape(rows * columns, -1)
    best = cells.argmax(1)
    value = cells[np.arange(len(cells)), best]
    value[(taken[:, 1] // side * columns + taken[:, 0] // side).astype(int)] *= 0.1
    chosen = np.argsort(-value, kind="stable")[: CORNERS - len(taken)]
    chosen = chosen[value[chosen] > MIN_STRENGTH]
    x, y = (
        chosen % columns * side + best[chosen] % side,
        chosen // columns * side + best[chosen] // side,
    )
    return np.column_stack([x, y]).astype(float)


def _patches(frame: np.ndarray, inside: np.ndarray, points: np.ndarray) -> np.ndarray:
    steps = np.arange(-RADIUS - 1, RADIUS + 2)
    x, y = (
        np.clip(points[:, axis, None].astype(int) + steps, 0, frame.shape[1 - axis] - 1)
        for axis in (0, 1)
    )
    where = (y[:, :, None], x[:, None, :])
    return np.where(inside[where], frame[where], np.float32(np.nan))


@kernel
def _measure(
    frame: np.ndarray,
    inside: np.ndarray,
    flow: np.ndarray,
    centre: np.ndarray,
    radius: float,
    guess: np.ndarray,
    patches: np.ndarray,
    warps: np.ndarray,
    points: np.ndarray,
) -> np.ndarray:
    """Move `points` (n, 2) and `warps` (n, 2, 2) on to `frame`. Returns which were found."""
    alive = np.zeros(len(points), np.bool_)
    for n in range(len(points)):
        u, v = (points[n, 0] - centre[0]) / radius, (points[n, 1] - centre[1]) / radius
        warp = warps[n]
        a, b, c, d = warp[0, 0], warp[0, 1], warp[1, 0], warp[1, 1]
        for axis in range(2):
            f = flow[axis]
            by_u = f[1, 0] + 2 * f[2, 0] * u + f[1, 1] * v
            by_v = f[0, 1] + 2 * f[0, 2] * v + f[1, 1] * u
            warp[axis, 0] += by_u * a + by_v * c
            warp[axis, 1] += by_u * b + by_v * d
            if np.isnan(guess[n, axis]):
                moved = (
                    f[0, 0]
                    + u * (f[1, 0] + f[2, 0] * u + f[1, 1] * v)
                    + v * (f[0, 1] + f[0, 2] * v)
                )
                guess[n, axis] = points[n, axis] + radius * moved
        x, y = guess[n, 0], guess[n, 1]
        for _ in range(6):
            dx, dy, likeness = _shift(frame, inside, patches[n], warp, x, y)
            x -= warp[0, 0] * dx + warp[0, 1] * dy
            y -= warp[1, 0] * dx + warp[1, 1] * dy
            if not 0.02 < abs(dx) + abs(dy) < 4:
                break
        points[n, 0], points[n, 1] = x, y
        if abs(x - guess[n, 0]) + abs(y - guess[n, 1]) < 3 and abs(dx) + abs(dy) < 0.2:
            within = 1 < x < frame.shape[1] - 2 and 1 < y < frame.shape[0] - 2
            alive[n] = within and inside[int(y + 0.5), int(x + 0.5)] and likeness > MIN_LIKENESS
    return alive


@kernel
def _shift(
    frame: np.ndarray, inside: np.ndarray, patch: np.ndarray, warp: np.ndarray, x: float, y: float
) -> tuple[float, float, float]:
    """One Gauss-Newton step of the patch at (x, y), blind to gain and offset, and its likeness."""
    n = t = i = gx = gy = tt = ti = ii = xt = xi = yt = yi = xx = xy = yy = 0.0
    for row in range(1, SIDE + 1):
        for column in range(1, SIDE + 1):
            across, down = column - 1 - RADIUS, row - 1 - RADIUS
            u = x + warp[0, 0] * across + warp[0, 1] * down
            v = y + warp[1, 0] * across + warp[1, 1] * down
            value = patch[row, column]
            slope_x = (patch[row, column + 1] - patch[row, column - 1]) * 0.5
            slope_y = (patch[row + 1, column] - patch[row - 1, column]) * 0.5
            if not (0 <= u < frame.shape[1] - 1 and 0 <= v < frame.shape[0] - 1):
                continue
            left, top, one = np.uint32(u), np.uint32(v), np.uint32(1)
            if (
                np.isnan(slope_x + slope_y + value)
                or not inside[top, left] & inside[top + one, left + one]
            ):
                continue
            u, v = u - left, v - top
            upper = (1 - u) * frame[top, left] + u * frame[top, left + one]
            lower = (1 - u) * frame[top + one, left] + u * frame[top + one, left + one]
            seen = upper + v * (lower - upper)
            n, t, i, gx, gy = n + 1, t + value, i + seen, gx + slope_x, gy + slope_y
            tt, ti, ii = tt + value * value, ti + value * seen, ii + seen * seen
            xt, xi, yt, yi = (
                xt + slope_x * value,
                xi + slope_x * seen,
                yt + slope_y * value,
                yi + slope_y * seen,
            )
            xx, xy, yy = xx + slope_x * slope_x, xy + slope_x * slope_y, yy + slope_y * slope_y
    if n < 0.45 * SIDE * SIDE:
        return 9.0, 9.0, 0.0
    tt, ti, ii = tt - t * t / n + 1e-9, ti - t * i / n, ii - i * i / n + 1e-9
    xt, xi, yt, yi = xt - gx * t / n, xi - gx * i / n, yt - gy * t / n, yi - gy * i / n
    xx, yy = xx - gx * gx / n - xt * xt / tt, yy - gy * gy / n - yt * yt / tt
    xy -= gx * gy / n + xt * yt / tt
    gain = np.sqrt(tt / ii)
    miss_x, miss_y = gain * (xi - xt * ti / tt), gain * (yi - yt * ti / tt)
    determinant = xx * yy - xy * xy
    if not determinant > 0.01 * (xx + yy) ** 2:
        return 9.0, 9.0, 0.0
    likeness = ti / np.sqrt(tt * ii)
    return (
        (yy * miss_x - xy * miss_y) / determinant,
        (xx * miss_y - xy * miss_x) / determinant,
        likeness,
    )
