"""Follow corners through a clip, without the drift of frame-to-frame tracking.

Lucas-Kanade says roughly where each corner went. Its place is then measured against the patch in
which it was first seen, turned and stretched as the whole image has been since.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from .flow import FROM_REST, STILL, fit_flow, image_frame
from .patches import AREA, cut_patches, measure

# From this size up, corners are found and roughly followed at half the size.
ROUGH_PIXELS = 30_000
# Corners followed at once. More gain little.
CORNERS = 80
# A weaker corner than this, by OpenCV's least eigenvalue, is the sensor's noise.
MIN_STRENGTH = 1.5e-4
# This many radii from the image's flow, Lucas-Kanade has more likely failed than found parallax.
STRAY = 0.06
# With fewer corners than this carried over, the picture has been lost.
MIN_CORNERS = 8
# OpenCV works through a window's rows eight pixels at a time.
_LUCAS_KANADE = {"winSize": (8, 8), "criteria": (3, 8, 0.05), "flags": cv2.OPTFLOW_USE_INITIAL_FLOW}


@dataclass(frozen=True)
class Tracks:
    """Each corner keeps one column for as long as it is followed; then another takes its place.

    Attributes:
        points: (time, n, 2) the (x, y) of each, NaN where a column is empty.
        born: (time, n) the frame in which each was first seen.
        ticks: (time,) frame numbers.
    """

    points: np.ndarray
    born: np.ndarray
    ticks: np.ndarray

    def shared(self, one: np.ndarray, other: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The points of frames `one` and of frames `other`, NaN unless a corner is in both."""
        here, there = self.points[one], self.points[other]
        apart = (self.born[one] != self.born[other]) | np.isnan(here[..., 0] + there[..., 0])
        here[apart] = there[apart] = np.nan
        return here, there

    def moves(self) -> np.ndarray:
        """(time - 1, n, 2) how each corner moved on to the next frame."""
        frames = np.arange(len(self.ticks))
        here, there = self.shared(frames[:-1], frames[1:])
        return there - here

    def steps(self) -> np.ndarray:
        """How far the image moved into each frame, NaN where tracking was lost."""
        moved = np.hypot(*self.moves().T)
        count = np.isfinite(moved).sum(0)
        steps = np.nansum(moved, 0) / np.where(count >= MIN_CORNERS, count, np.nan)
        return np.concatenate([[np.nan], steps])


def track(frames: np.ndarray, inside: np.ndarray, ticks: np.ndarray) -> Tracks:
    """`frames` is (time, height, width) uint8, and `inside` is 1 where they show the scene."""
    guide = _Guide(inside)
    tracks = Tracks(
        np.empty((len(frames), CORNERS, 2)), np.empty((len(frames), CORNERS), int), ticks
    )
    points, born, searched = np.full((CORNERS, 2), np.nan), np.zeros(CORNERS, int), -9
    patches, warps = np.empty((CORNERS, 4, AREA), np.float32), np.empty((CORNERS, 2, 2))
    for t, frame in enumerate(frames):
        measure(frame, inside, *guide.follow(frame, points), patches, warps, points)
        empty = np.isnan(points[:, 0])
        lost = np.count_nonzero(empty) / CORNERS
        if lost > 0.15 and (t - searched >= 3 or lost > 0.7):
            fresh, searched = guide.corners(points[~empty]), t
            free = np.flatnonzero(empty)[: len(fresh)]
            points[free], born[free], warps[free] = fresh, t, np.eye(2)
            patches[free] = cut_patches(frame, inside, fresh)
        tracks.points[t], tracks.born[t] = points, born
    return tracks


class _Guide:
    """Says roughly where corners are, and where they went from each frame to the next."""

    def __init__(self, inside: np.ndarray) -> None:
        self._centre, self._radius = image_frame(inside.shape)
        self._halve = int(inside.size >= ROUGH_PIXELS)
        self._scale, core = 2**self._halve, cv2.erode(inside, np.ones((5, 5), np.uint8))
        self._core = core[:: self._scale, :: self._scale].copy()
        self._last, self._flow = self._core, STILL

    def corners(self, taken: np.ndarray) -> np.ndarray:
        """Fresh ones in the last frame, away from the (n, 2) that are `taken`."""
        return _corners(self._last, self._core, taken / self._scale) * self._scale

    def follow(self, frame: np.ndarray, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The image's flow, and where each point went (NaN if that is not to be believed)."""
        centre, radius, scale = self._centre, self._radius, self._scale
        last, self._last = self._last, cv2.pyrDown(frame) if self._halve else frame
        found, known = np.full_like(points, np.nan), np.flatnonzero(np.isfinite(points[:, 0]))
        if len(known):
            start = np.float32(points[known] / scale)
            guess = start + np.float32(self._flow[:, 0, 0] * (radius / scale))
            moved, ok, _ = cv2.calcOpticalFlowPyrLK(
                last, self._last, start, guess, maxLevel=3 - self._halve, **_LUCAS_KANADE
            )
            found[known] = np.where(ok, moved * scale, np.nan)
            self._flow, miss = fit_flow(
                (points - centre) / radius,
                (found - centre) / radius,
                STILL,
                FROM_REST,
                0.2 / radius,
            )
            found[miss >= STRAY] = np.nan
        return self._flow, found


def _corners(frame: np.ndarray, core: np.ndarray, taken: np.ndarray) -> np.ndarray:
    """The best corner of each empty cell of a grid, so that dull regions get their share."""
    gap = 1.1 * image_frame(frame.shape)[1] / np.sqrt(CORNERS)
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
