"""Move each signal to where its own values best match what the neighbouring frames saw there."""

import numpy as np

from ..numerics.kernels import helper, kernel
from ..numerics.products import products
from ..numerics.rows import gather_plain
from ..numerics.statistics import MIN_SAMPLES
from ..numerics.threads import over_rows
from .canvas import Canvas

# The most frames on which signals are placed.
MAX_FRAMES = 384
# Strides of the climb to a signal's place, and the most steps at each.
BOLD_STRIDE, MAX_STEPS = 4, 5
# Widths, in pixels, of the bands in which a shift is weighed against its noise.
SCALES = (1.5, 5.0)


def placing_frames(count: int) -> np.ndarray:
    """Those of `count` frames on which signals are placed."""
    return np.linspace(0, count - 1, min(count, MAX_FRAMES)).astype(int)


def place(
    canvas: Canvas,
    ring: np.ndarray,
    slots: np.ndarray,
    predicted: np.ndarray,
    made: np.ndarray,
    bold: bool,
) -> np.ndarray | None:
    """(2, N, 2) where on the canvas each half of the frames puts its signals. The frames are
    `ring[slots]`. Those count whose `predicted` images were `made`; None if they are too few."""
    frames = np.flatnonzero(made)
    if len(frames) < 2 * MIN_SAMPLES:
        return None
    images, stride = predicted.reshape(len(made), -1), BOLD_STRIDE if bold else 1
    places = np.array([canvas.points] * 2)
    # Each half gets runs of frames, so that they see different things.
    halves = np.arange(len(frames)) * 8 // len(frames) % 2
    for half, found in enumerate(places):
        own = frames[halves == half]
        signals = gather_plain(ring, slots[own], canvas.columns)
        pixels = gather_plain(images, own, np.arange(canvas.inside.size))
        scale = pixels.scale.reshape(canvas.inside.shape)
        over_rows(_climb, len(found), signals.rows, pixels.rows, scale, stride, found)
    return places


@kernel
def _climb(
    start: int,
    stop: int,
    signals: np.ndarray,
    pixels: np.ndarray,
    scale: np.ndarray,
    first_stride: int,
    points: np.ndarray,
) -> None:
    """Move each of the float32 `points` to the nearest peak of its signal's correlation with the
    pixels. Both have int8 rows, and `scale` is the pixels' own, as an image."""
    height, width = scale.shape
    around, r = np.empty(9, np.uint32), np.empty(9, np.float32)
    for i in range(start, stop):
        x, y, stride = int(points[i, 0] + 0.5), int(points[i, 1] + 0.5), first_stride
        while stride:
            best = 4
            for _ in range(MAX_STEPS + 1):
                x = min(max(x + stride * (best % 3 - 1), 1), width - 2)
                y = min(max(y + stride * (best // 3 - 1), 1), height - 2)
                best = _look_around(signals, i, pixels, scale, (x, y), stride, around, r)
                if best == 4:
                    break
            stride //= 2
        across, down = _summit(r)
        points[i, 0], points[i, 1] = x + across, y + down


@helper
def _look_around(
    signals: np.ndarray,
    i: int,
    pixels: np.ndarray,
    scale: np.ndarray,
    middle: tuple[int, int],
    stride: int,
    around: np.ndarray,
    r: np.ndarray,
) -> int:
    """Write r for the 3x3 pixels about `middle`, row by row. Returns which is the highest."""
    height, width = scale.shape
    for k in range(9):
        x = min(max(middle[0] + stride * (k % 3 - 1), 0), width - 1)
        around[k] = x + width * min(max(middle[1] + stride * (k // 3 - 1), 0), height - 1)
    products(signals, i, pixels, around, 9, r)
    for k in range(9):
        r[k] *= scale.flat[around[k]]
    best, highest = 4, r[4]
    for k in range(9):
        best, highest = (k, r[k]) if r[k] > highest else (best, highest)
    return best


@helper
def _summit(r: np.ndarray) -> tuple[float, float]:
    """The peak of the quadratic through 3x3 values, from their middle."""
    slope_x, slope_y = (r[5] - r[3]) / 2, (r[7] - r[1]) / 2
    xx, yy = 2 * r[4] - r[3] - r[5] + 1e-9, 2 * r[4] - r[1] - r[7] + 1e-9
    limit = 0.9 * np.sqrt(abs(xx * yy))
    xy = min(max((r[2] + r[6] - r[0] - r[8]) / 4, -limit), limit)
    determinant = abs(xx * yy - xy**2) + 1e-30
    across, down = yy * slope_x - xy * slope_y, xx * slope_y - xy * slope_x
    return min(max(across / determinant, -1), 1), min(max(down / determinant, -1), 1)


def agreed_shift(
    canvas: Canvas, one: np.ndarray, other: np.ndarray, fine: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Each signal's shift on the canvas, from the places that two halves of the frames gave it,
    and the error that remains. At each scale a shift is believed as far as the halves share it.

    Unless `fine`, the finest scale is left to the dyads.
    """
    bands = np.hstack([(one + other) / 2 - canvas.points, (one - other) / 2]).astype(np.float32)
    shift, left = np.zeros_like(canvas.points), np.zeros(len(bands), np.float32)
    for sigma in SCALES:
        wide = canvas.blur(bands, sigma)
        detail = bands - wide
        own = np.square(detail) @ np.repeat(np.eye(2, dtype=np.float32), 2, 0)
        power, noise = canvas.blur(own, 2 * sigma + 1).T + 1e-9
        # One signal far from its place stands out from its surroundings, in both halves.
        noise = np.maximum(noise, own[:, 1] / 2)
        trust = np.clip(1 - noise / np.maximum(power, own[:, 0] - 3 * noise), 0, 1)
        if fine or sigma != SCALES[0]:
            shift += trust[:, None] * detail[:, :2]
        left, bands = left + noise, wide
    return shift + bands[:, :2], np.sqrt(left + bands[:, 2] ** 2 + bands[:, 3] ** 2)
