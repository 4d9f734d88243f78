"""Measure each corner against the patch in which it was first seen, so that tracks do not drift.

The alignment is affine and inverse compositional (Baker and Matthews), with a gain and an offset.
A warp is (2, 3): it takes a sample's (u, v, 1) to its pixel.
"""

from typing import NamedTuple

import numpy as np

from ..numerics.kernels import helper, kernel
from .flow import flow_at
from .sampling import sample

SIDE = 16
AREA = SIDE * SIDE
_V, _U = np.array(np.divmod(np.arange(AREA), SIDE), np.float32) - (SIDE - 1) / 2
_WINDOW = np.exp(-(_U**2 + _V**2) / (2 * (SIDE / 3) ** 2)).astype(np.float32)
_WINDOW_SUM = float(_WINDOW.sum())
# A corner is lost when its patch correlates less than this with the first.
MIN_CORRELATION = 0.8
# Grey levels of noise, and the change of shape between frames that the image's flow may miss.
# Their ratio holds a patch's shape where its texture cannot.
NOISE, SHAPE_SIGMA = 2.0, 0.015
# How far that shape may then stray over a whole track.
STRAY_SIGMA = 0.15


class Patches(NamedTuple):
    """Row n of each array belongs to corner n.

    Attributes:
        samples: (n, 4, AREA) float32 weight, value, and slopes along u and v.
        inverses: (n, 6, 6) inverse Hessian over x's (u, v, 1), then y's.
        warps: (n, 2, 3) in the latest frame.
        anchors: (n, 2, 3) the covariance of the patch's best-fixed point, beside its (u, v). That
            point is what is tracked: the tip of a wedge, say, or the middle of a disc.
    """

    samples: np.ndarray
    inverses: np.ndarray
    warps: np.ndarray
    anchors: np.ndarray

    @classmethod
    def empty(cls, count: int) -> "Patches":
        samples = np.zeros((count, 4, AREA), np.float32)
        return cls(samples, np.zeros((count, 6, 6)), *np.zeros((2, count, 2, 3)))

    def cut(self, image: np.ndarray, rows: np.ndarray, points: np.ndarray, pitch: float) -> None:
        """Start `rows` anew at (n, 2) `points` of a packed image, `pitch` pixels to a sample."""
        self.warps[rows, :, :2], self.warps[rows, :, 2] = pitch * np.eye(2), points
        basis = np.empty((len(rows), 8, AREA), np.float32)
        _cut(image, rows, self.warps, self.samples, basis)
        hessians = (basis @ basis.swapaxes(1, 2)).astype(float)
        self.inverses[rows] = _inverse(hessians, SHAPE_SIGMA)
        loose = _inverse(hessians, STRAY_SIGMA).reshape(-1, 2, 3, 2, 3)
        trace = loose[:, 0, :, 0] + loose[:, 1, :, 1]
        best = np.ones((len(rows), 3))
        best[:, :2] = -np.linalg.solve(trace[:, :2, :2], trace[:, :2, 2:])[..., 0]
        best = best.clip(-SIDE / 2, SIDE / 2)
        self.anchors[rows, :, :2] = np.einsum("nk,nikjl,nl->nij", best, loose, best)
        self.anchors[rows, :, 2] = best[:, :2]


def _inverse(hessians: np.ndarray, shape_sigma: float) -> np.ndarray:
    shape = (NOISE / shape_sigma) ** 2
    return np.linalg.inv(hessians + np.diag([shape, shape, 1, shape, shape, 1, 1, 1]))[:, :6, :6]


@kernel
def _cut(
    image: np.ndarray, rows: np.ndarray, warps: np.ndarray, samples: np.ndarray, basis: np.ndarray
) -> None:
    """Write samples[rows], and the float32 `basis`: the weighted Jacobian of each patch."""
    place, words = np.empty((2, AREA), np.float32), np.empty(AREA, np.uint32)
    seen = np.empty((5, AREA), np.float32)
    for n in range(len(rows)):
        patch, warp = samples[rows[n]], warps[rows[n]]
        for k, (u, v) in enumerate(((0, 0), (-1, 0), (1, 0), (0, -1), (0, 1))):
            _resample(image, warp, u / 2, v / 2, place, words, seen[k])
        middle = seen[0, AREA // 2 + SIDE // 2]
        for k in range(AREA):
            usable = min(seen[1, k], seen[2, k], seen[3, k], seen[4, k], seen[0, k]) >= 0
            weight = _WINDOW[k] if usable else np.float32(0)
            value, x, y = seen[0, k] - middle, seen[2, k] - seen[1, k], seen[4, k] - seen[3, k]
            patch[0, k], patch[1, k], patch[2, k], patch[3, k] = weight, value, x, y
            root = np.sqrt(weight)
            x, y = x * root, y * root
            basis[n, 0, k], basis[n, 1, k], basis[n, 2, k] = x * _U[k], x * _V[k], x
            basis[n, 3, k], basis[n, 4, k], basis[n, 5, k] = y * _U[k], y * _V[k], y
            basis[n, 6, k], basis[n, 7, k] = value * root, root


@kernel
def align(
    image: np.ndarray, patches: Patches, flow: np.ndarray, guesses: np.ndarray, found: np.ndarray
) -> None:
    """For each corner whose (n, 2) guess is not NaN and whose patch fits the packed `image` near
    there, move its warp on, and write its row of `found`: x, y, and their covariance xx, xy, yy.

    Shapes are first changed as the image's `flow` says.
    """
    place, words = np.empty((2, AREA), np.float32), np.empty(AREA, np.uint32)
    seen, warp, step = np.empty(AREA, np.float32), np.empty((2, 3)), np.empty((2, 6))
    height, width = image.shape
    for n in range(len(guesses)):
        if np.isnan(guesses[n, 0]):
            continue
        last, anchor = patches.warps[n], patches.anchors[n]
        for axis in range(2):
            _, by_x, by_y = flow_at(flow, axis, last[0, 2], last[1, 2], height, width)
            for k in range(2):
                warp[axis, k] = last[axis, k] + by_x * last[0, k] + by_y * last[1, k]
            warp[axis, 2] = guesses[n, axis]
        correlation = variance = moved = 0.0
        for attempt in range(8):
            _resample(image, warp, 0.0, 0.0, place, words, seen)
            correlation, variance = _gradient(patches.samples[n], seen, step[0])
            moved = _compose(warp, patches.inverses[n], step)
            if not 0.03 < moved < 5 or (attempt > 1 and correlation < 0.6):
                break
        if correlation > MIN_CORRELATION and moved < 0.2:
            for axis in range(2):
                found[n, axis] = (
                    warp[axis, 2] + warp[axis, 0] * anchor[0, 2] + warp[axis, 1] * anchor[1, 2]
                )
                for k in range(3):
                    last[axis, k] = warp[axis, k]
            for k, (i, j) in enumerate(((0, 0), (0, 1), (1, 1))):
                x = warp[j, 0] * anchor[0, 0] + warp[j, 1] * anchor[0, 1]
                y = warp[j, 0] * anchor[0, 1] + warp[j, 1] * anchor[1, 1]
                found[n, 2 + k] = variance * (warp[i, 0] * x + warp[i, 1] * y)


@helper
def _resample(
    image: np.ndarray,
    warp: np.ndarray,
    u: float,
    v: float,
    place: np.ndarray,
    words: np.ndarray,
    seen: np.ndarray,
) -> None:
    for axis in range(2):
        across, down = np.float32(warp[axis, 0]), np.float32(warp[axis, 1])
        start = np.float32(warp[axis, 2] + across * u + down * v)
        for k in range(AREA):
            place[axis, k] = start + across * _U[k] + down * _V[k]
    sample(image, place, words, seen)


@helper
def _gradient(patch: np.ndarray, seen: np.ndarray, gradient: np.ndarray) -> tuple[float, float]:
    """Write the (6,) gradient of the squared difference, at the patch's own gain and offset.
    Returns their correlation, and the variance of that difference."""
    zero, middle = np.float32(0), seen[AREA // 2 + SIDE // 2]
    n = t = i = tt = ti = ii = zero
    for k in range(AREA):
        weight = patch[0, k] if seen[k] >= zero else zero
        value, other = patch[1, k], seen[k] - middle
        n, t, i = n + weight, t + weight * value, i + weight * other
        tt, ti = tt + weight * value * value, ti + weight * value * other
        ii += weight * other * other
    tt, ti, ii = tt - t * t / n, ti - t * i / n, ii - i * i / n
    if not (n > 0.6 * _WINDOW_SUM and middle >= 0 and ti > 0):
        gradient[:] = 0
        return 0.0, 0.0
    gain = tt / ti
    offset = gain * (i / n + middle) - t / n
    a = b = c = d = e = f = zero
    for k in range(AREA):
        weight = patch[0, k] if seen[k] >= zero else zero
        error = weight * (gain * seen[k] - offset - patch[1, k])
        x, y = error * patch[2, k], error * patch[3, k]
        a, b, c, d, e, f = a + x * _U[k], b + x * _V[k], c + x, d + y * _U[k], e + y * _V[k], f + y
    gradient[0], gradient[1], gradient[2], gradient[3], gradient[4], gradient[5] = a, b, c, d, e, f
    return ti / np.sqrt(tt * ii), float((gain * gain * ii - tt) / n) + NOISE**2 / 4


@helper
def _compose(warp: np.ndarray, inverse: np.ndarray, step: np.ndarray) -> float:
    """Undo the step that the gradient step[0] asks for. Returns how far the middle moved."""
    s = step[1]
    for i in range(6):
        s[i] = 0
        for j in range(6):
            s[i] += inverse[i, j] * step[0, j]
    for axis in range(2):
        across, down = warp[axis, 0], warp[axis, 1]
        for k in range(3):
            warp[axis, k] -= across * s[k] + down * s[3 + k]
    return abs(s[2]) + abs(s[5])
