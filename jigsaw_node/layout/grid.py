"""Test an image's grid: each pixel has a dyad with the next along and the next down.

If the pixels are in order, those dyads are far stronger than ones to a pixel far away.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from ..numerics.kernels import kernel
from .quality import SPOILT
from .samples import FAINT, QUIET

# The share of the past that is kept after each verdict.
DECAY = 0.5
# In order, a neighbour's b = 1 - r is at most this share of a far pixel's. Scrambled, it is all.
IN_ORDER = 0.5
# A stray's strongest dyad is this many times weaker than those around it.
STRAY = 5.0
# With more seams than a rig in one frame has, the order is wrong.
MAX_SEAMS = 3
# Verdicts for which a line's having been whole speaks against its being a seam.
SEAM_MEMORY = 8


@dataclass(frozen=True)
class GridVerdict:
    """Attributes:
    ordered: Whether the grid is right, or None if the latest frames cannot tell.
    constant: (height, width) pixels that have never changed.
    strays: Those that are unlike all their neighbours: dead, or wired elsewhere.
    tiles: (columns, rows) of the pictures that seams divide the frame into.
    """

    ordered: bool | None
    constant: np.ndarray
    strays: np.ndarray
    tiles: tuple[int, int] = (1, 1)


class GridTest:
    """For frames of `shape` (height, width)."""

    def __init__(self, shape: tuple[int, int]) -> None:
        self._sums, self._weight = np.zeros((5, *shape), np.float32), 0.0
        self._origin: np.ndarray | None = None
        self._most = np.zeros(shape, np.float32)
        self._strays = np.zeros(shape, bool)
        self._seams = [np.zeros(side - 1, int) for side in shape[::-1]]

    def add(self, frame: np.ndarray) -> None:
        """Take a frame's brightness. Values that are not finite count as unchanged."""
        values = frame.astype(np.float32)
        if self._origin is None:
            self._origin = np.nan_to_num(values, posinf=0, neginf=0)
        _accumulate(values, self._origin, self._sums)
        self._weight += 1

    def verdict(self) -> GridVerdict:
        """On the frames so far, which then begin to fade."""
        variance, b = np.empty_like(self._most), np.empty((3, *self._most.shape), np.float32)
        _correlations(self._sums, np.float32(1 / self._weight), variance, b)
        self._sums *= DECAY
        self._weight *= DECAY
        self._most = np.maximum(self._most, variance)
        usual = float(np.percentile(self._most[::7, ::7], 75))
        constant, lively = self._most <= FAINT * usual, variance > QUIET * usual
        some = lively[::7, ::7]
        if some.mean() < 0.1 or (far := float(np.median(b[2, ::7, ::7][some]))) < 0.05:
            return GridVerdict(None, constant, self._strays)
        nearest = np.minimum(b[0], b[1])
        nearest[:, 1:] = np.minimum(nearest[:, 1:], b[0, :, :-1])
        nearest[1:] = np.minimum(nearest[1:], b[1, :-1])
        around = cv2.medianBlur(nearest, 5)
        told = cv2.medianBlur(lively.view(np.uint8), 5) > 0
        astray = nearest > np.maximum(STRAY * around, IN_ORDER * far / 2)
        self._strays = np.where(
            told, astray | (self._strays & (nearest > 2 * around)), self._strays
        )
        # An edge in the scene can pass for a seam, and stays on its row for as long as a pan lasts.
        votes = _seams(b[0], lively, far), _seams(b[1].T, lively.T, far)
        pairs = zip(self._seams, votes, strict=True)
        self._seams = [(tally + vote).clip(-SEAM_MEMORY, 2) for tally, vote in pairs]
        across, down = (int(np.sum(tally == 2)) for tally in self._seams)
        near = max(float(np.median(own[::7, ::7][some])) for own in b[:2])
        ordered = near < IN_ORDER * far and max(across, down) <= MAX_SEAMS
        ordered &= self._strays.mean() < SPOILT
        return GridVerdict(bool(ordered), constant, self._strays, (across + 1, down + 1))


def _seams(b: np.ndarray, lively: np.ndarray, far: float) -> np.ndarray:
    """For each column: 1 if it is a stranger to the next all the way down, -1 if it is not, and 0
    if too little of it has changed to tell."""
    both = lively[::4, 1:] & lively[::4, :-1]
    count = both.sum(0)
    weak = (both & (b[::4, :-1] > IN_ORDER * far / 2)).sum(0) / np.maximum(count, 1)
    beside = np.maximum(np.roll(weak, 1), np.roll(weak, -1))
    return np.where(weak > beside + 0.5, 1, -1) * (count > len(both) / 4)


@kernel
def _accumulate(frame: np.ndarray, origin: np.ndarray, sums: np.ndarray) -> None:
    """Add to the five float32 images `sums` each value less its `origin`, and its products with
    itself, the next along, the next down, and the pixel half the frame away. Overwrites `frame`."""
    height, width = frame.shape
    for y in range(height):
        for x in range(width):
            value = frame[y, x] - origin[y, x]
            frame[y, x] = value if abs(value) < np.inf else 0
    for y in range(height):
        row, below, far = frame[y], frame[min(y + 1, height - 1)], frame[(y + height // 2) % height]
        for x in range(width):
            sums[0, y, x] += row[x]
            sums[1, y, x] += row[x] * row[x]
            sums[3, y, x] += row[x] * below[x]
        for x in range(width - 1):
            sums[2, y, x] += row[x] * row[x + 1]
        for x in range(width):
            sums[4, y, x] += row[x] * far[width - 1 - x]


@kernel
def _correlations(sums: np.ndarray, share: float, variance: np.ndarray, b: np.ndarray) -> None:
    """Write each pixel's `variance`, and `b` of its three dyads: 1 where it has no partner."""
    height, width = variance.shape
    for y in range(height):
        for x in range(width):
            variance[y, x] = max(sums[1, y, x] * share - (sums[0, y, x] * share) ** 2, 0)
    for y in range(height):
        for x in range(width):
            for k, (j, i) in enumerate(
                ((y, x + 1), (y + 1, x), ((y + height // 2) % height, width - 1 - x))
            ):
                b[k, y, x] = 1
                if j < height and i < width:
                    covariance = (sums[2 + k, y, x] - sums[0, y, x] * sums[0, j, i] * share) * share
                    b[k, y, x] -= covariance / np.sqrt(
                        variance[y, x] * variance[j, i] + np.float32(1e-30)
                    )
