"""Draw frames as ordinary images, through the current map."""

from itertools import pairwise

import cv2
import numpy as np
from scipy import sparse

from ..numerics.kernels import kernel
from ..numerics.statistics import SPOT_CHECKS
from .canvas import Canvas
from .interpolation import taps

# Fixed gains that differ by more than this between neighbours would hold the tracker still.
ROUGH_GAIN = 0.04
# Frames drawn at once: enough to vectorise over, few enough to stay in the cache.
BATCH = 32


class Painter:
    """Signals are pooled in their pixels, and each pixel is drawn from the nearest pools.

    Frames are rows of `ring`. Those in `slots` tell each signal's gain.
    """

    def __init__(self, canvas: Canvas, ring: np.ndarray, slots: np.ndarray) -> None:
        self._shape, self._ring = canvas.inside.shape, ring
        self._mean, gain, offset = _levels(canvas, ring, slots)
        used = canvas.count > 0
        pools = np.where(used, np.cumsum(used) - 1, -1).astype(np.int32)
        pool, share = pools[canvas.cell], 1 / canvas.count[canvas.cell]
        weights, shape = (gain * share).astype(np.float32), (used.sum(), ring.shape[1])
        sums = sparse.csr_array((weights, (pool, canvas.columns)), shape)
        self._pools = sums.indptr.astype(np.uint32), sums.indices.astype(np.uint32), sums.data
        self._offset = np.bincount(pool, offset * share).astype(np.float32)
        centres = np.column_stack([np.bincount(pool, axis * share) for axis in canvas.points.T])
        self._taps = taps(centres, pools.reshape(self._shape))

    def draw(self, slots: np.ndarray) -> np.ndarray:
        """(time, height, width) uint8 brightness. Outside the sensor its rim is drawn outwards."""
        frames = np.empty((len(slots), len(self._taps[0])), np.uint8)
        pooled = np.empty((len(self._offset), BATCH), np.float32)
        drawn, ring = np.empty((frames.shape[1], BATCH), np.uint8), self._ring
        values = np.empty((ring.shape[1], BATCH), ring.dtype)
        for start in range(0, len(slots), BATCH):
            some = slots[start : start + BATCH]
            _by_signal(ring, some, values)
            if ring.dtype != np.uint8:
                np.copyto(values, self._mean[:, None], where=~np.isfinite(values))
            _pool(values, *self._pools, self._offset, pooled)
            _spread(pooled, *self._taps, drawn)
            cv2.transpose(drawn[:, : len(some)], frames[start : start + BATCH])
        return frames.reshape(-1, *self._shape)


def _levels(
    canvas: Canvas, ring: np.ndarray, slots: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Every signal's mean; and a gain and an offset for each of the canvas's, such that the picture
    is even and fills eight bits."""
    slots, columns = slots[:: max(len(slots) // SPOT_CHECKS, 1)], canvas.columns
    sample = ring[np.ix_(slots, columns[:: max(len(columns) // 1000, 1)])]
    low, high = np.percentile(sample[np.isfinite(sample)], [0.05, 99.95]).tolist()
    moments = [_moments(ring, half, low) for half in np.array_split(slots, 2)]
    means, variances = np.swapaxes(moments, 0, 1)
    every_mean, unit = means.mean(0), high - low + 1e-30
    mean, variances = every_mean[columns] - low, variances[:, columns] / unit**2 + 1e-5
    spread = np.log(variances.mean(0) + means[:, columns].var(0) / unit**2) / 2
    chance = np.log(variances[0] / variances[1]) / 4
    usual_spread, usual_mean, usual_chance = canvas.blur(np.c_[spread, mean, chance], 4).T
    # What each signal happened to see makes them differ too, but not alike in both halves.
    rough, by_chance = (
        1.48 * np.median(np.abs(x[::7])) for x in (usual_spread - spread, usual_chance - chance)
    )
    if rough < np.hypot(ROUGH_GAIN, 1.5 * by_chance):
        usual_spread, usual_mean = spread, mean
    gain = np.exp(usual_spread - spread) * (255 / unit)
    return every_mean, gain, usual_mean * (255 / unit) - gain * (mean + low)


def _moments(ring: np.ndarray, slots: np.ndarray, low: float) -> tuple[np.ndarray, np.ndarray]:
    """The mean and the variance of each signal's finite values, few of which are under `low`."""
    total, squares, count = np.zeros((3, 1, ring.shape[1]), np.float32)
    floating = ring.dtype != np.uint8
    for slot in slots:
        frame = ring[slot : slot + 1]
        if floating:
            known = np.isfinite(frame)
            frame, count = np.where(known, frame - low, 0), count - ~known
        cv2.accumulate(frame, total)
        cv2.accumulateSquare(frame, squares)
    mean, square = (x[0] / np.maximum(count[0] + len(slots), 1) for x in (total, squares))
    return mean + low * floating, np.maximum(square - mean**2, 0)


def _by_signal(ring: np.ndarray, slots: np.ndarray, values: np.ndarray) -> None:
    """Write the frames in `slots` to the first columns of `values`, a run of slots at a time."""
    breaks = [0, *np.flatnonzero(np.diff(slots) != 1) + 1, len(slots)]
    for first, last in pairwise(breaks):
        cv2.transpose(ring[slots[first] : slots[last - 1] + 1], values[:, first:last])


@kernel
def _pool(
    values: np.ndarray,
    starts: np.ndarray,
    signals: np.ndarray,
    weights: np.ndarray,
    offset: np.ndarray,
    pooled: np.ndarray,
) -> None:
    """Write the float32 `pooled`: `offset`, plus a sparse matrix by rows times `values`."""
    for n in range(len(pooled)):
        level = offset[n]
        for t in range(pooled.shape[1]):
            pooled[n, t] = level
        for k in range(starts[n], starts[n + 1]):
            signal, weight = signals[k], weights[k]
            for t in range(pooled.shape[1]):
                pooled[n, t] += weight * np.float32(values[signal, t])


@kernel
def _spread(
    pooled: np.ndarray, nearest: np.ndarray, weights: np.ndarray, drawn: np.ndarray
) -> None:
    """Write each uint8 row of `drawn` as the weighted sum of its `nearest` rows of `pooled`."""
    for n in range(len(drawn)):
        a, b, c, d, e, f, g = nearest[n]
        p, q, r, s, u, v, w = weights[n]
        for t in range(drawn.shape[1]):
            total = p * pooled[a, t] + q * pooled[b, t] + r * pooled[c, t] + s * pooled[d, t]
            total += u * pooled[e, t] + v * pooled[f, t] + w * pooled[g, t] + np.float32(0.5)
            drawn[n, t] = min(max(np.int32(total), np.int32(0)), np.int32(255))
