"""Follow corners from frame to frame."""

from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np

from ..numerics.statistics import MIN_SAMPLES
from .flow import FROM_REST, STILL, carried, fit_flow, image_frame
from .lucas_kanade import follow
from .patches import SIDE, Patches, align
from .sampling import packed

# Corners that are followed, as far as there are this many pixels for each.
CORNERS, PIXELS_A_CORNER = 500, 80
# Corners are found on a level of the pyramid with at most this many pixels. Its top has this many.
SEARCH_PIXELS, TOP_PIXELS = 130_000, 2500
# Frames for which a corner may fail to match, as in a blur, before it is given up.
PATIENCE = 3
# One corner in this many is followed from the top of the pyramid.
SCOUT_EVERY = 4
# More corners are sought once this share has been lost.
REPLENISH = 0.15

# For (n, 2) points, how much farther each will move in this frame than it did in the last.
Swerve = Callable[[np.ndarray], np.ndarray]


class Corners(NamedTuple):
    """One frame's. A corner keeps its row for as long as it is followed.

    Attributes:
        ids: (n,) int64, never used again.
        points: (n, 5) float32 x, y, and their covariance xx, xy, yy. NaN where there is none.
    """

    ids: np.ndarray
    points: np.ndarray


class Tracker:
    """For frames of one size. `inside` is a uint8 image, 1 where they show the scene.

    Attributes:
        share: Of the `corners`, how many to follow from now on.
    """

    def __init__(self, inside: np.ndarray, corners: int = CORNERS) -> None:
        count = max(min(corners, inside.size // PIXELS_A_CORNER), 1)
        self._centre, self._radius = image_frame(inside.shape)
        self._pitch = _pitch(inside.shape)
        self._levels = max(_halvings(inside.size, TOP_PIXELS), 1) + 1
        self._search = _halvings(inside.size, SEARCH_PIXELS)
        self._patches, self._ids = Patches.empty(count), np.arange(count)
        self._places, self._velocities = np.full((count, 2), np.nan), np.zeros((count, 2))
        self._failures, self._ages = np.zeros((2, count), int)
        self._pyramid: list[np.ndarray] = []
        self._flow, self._plenty, self._since_search = STILL, count, 0
        self.share = 1.0
        self.mask(inside)

    @property
    def patch_px(self) -> float:
        """The radius over which a corner's position is an average."""
        return self._pitch * SIDE / 3

    def mask(self, inside: np.ndarray) -> None:
        """From now on, look only where `inside` is 1."""
        steps = (2**level for level in range(self._levels))
        self._inside = [np.ascontiguousarray(inside[::step, ::step]) for step in steps]
        side = 2 * int(np.ceil(4 * self._pitch / 2**self._search)) + 1
        square = np.ones((side, side), np.uint8)
        self._core = cv2.erode(self._inside[self._search], square, borderValue=0)

    def track(self, frame: np.ndarray, swerve: Swerve | None = None) -> Corners:
        """The corners in the next uint8 frame. `swerve` is what a gyroscope predicts."""
        images = _pyramid(frame, self._levels)
        before, self._pyramid = self._pyramid, list(map(packed, images, self._inside))
        found = np.full((len(self._ids), 5), np.nan, np.float32)
        if before:
            self._advance(before, swerve, found)
        self._since_search += 1
        alive = int(np.isfinite(self._places[:, 0]).sum())
        most = int(np.ceil(self.share * len(self._ids)))
        if alive <= (1 - REPLENISH) * (min(self._plenty, most) if self._since_search < 8 else most):
            self._replenish(images[self._search], alive, most)
            fresh = self._failures < 0
            align(self._pyramid[0], self._patches, STILL, _only(self._places, fresh), found)
            self._failures[fresh] = 0
        return Corners(self._ids, found)

    def _advance(self, before: list[np.ndarray], swerve: Swerve | None, found: np.ndarray) -> None:
        """A few corners climb the whole pyramid, to tell how the motion has changed. The rest
        need not, and a coarse level would take many to the wrong repeat of a pattern."""
        places, image, rows = self._places, self._pyramid[0], np.arange(len(self._ids))
        coasting, scout = places + self._velocities, rows % SCOUT_EVERY == 0
        coasting += 0 if swerve is None else np.nan_to_num(swerve(places))
        scouted = self._follow(before, _only(coasting, scout), self._levels)
        change, misses = self._fit(coasting[scout], scouted[scout])
        expected = carried(change, coasting, *image.shape)
        self._flow = self._fit(places, expected)[0]
        guesses = self._follow(before, expected.copy(), 2)
        align(image, self._patches, self._flow, guesses, found)
        guesses = self._follow(before, _only(expected, np.isnan(found[:, 0])), self._levels)
        # Only a corner whose own speed is not known yet may be far from where it was expected.
        usual = np.nan_to_num(np.sort(misses)[np.isfinite(misses).sum() // 2]) * self._radius
        reach = 4 * (usual + self._pitch) + np.hypot(*self._velocities.T) / 4
        guesses[(np.hypot(*(guesses - expected).T) > reach) & (self._ages > 0)] = np.nan
        align(image, self._patches, self._flow, guesses, found)

        failed = np.isnan(found[:, 0])
        self._failures, self._ages = (self._failures + 1) * failed, self._ages + ~failed
        now = np.where(failed[:, None], expected, self._patches.warps[:, :, 2])
        outside = (np.abs(now - self._centre) > self._centre).any(1)
        now[outside | (self._failures > np.minimum(self._ages, PATIENCE))] = np.nan
        self._places, self._velocities = now, now - places

    def _fit(self, before: np.ndarray, after: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        normalised = ((points - self._centre) / self._radius for points in (before, after))
        return fit_flow(*normalised, STILL, FROM_REST, 0.2 / self._radius)

    def _follow(self, before: list[np.ndarray], guesses: np.ndarray, levels: int) -> np.ndarray:
        for level in range(levels - 1, 0, -1):
            follow(before[level], self._pyramid[level], 2.0**level, self._places, guesses)
        return guesses

    def _replenish(self, image: np.ndarray, alive: int, most: int) -> None:
        scale, free = 2**self._search, np.flatnonzero(np.isnan(self._places[:, 0]))
        gap = 0.6 * np.sqrt(image.size / most)
        taken = np.rint(self._places[np.isfinite(self._places[:, 0])] / scale).astype(int)
        room = np.ones_like(image)
        room[tuple(np.minimum(taken[:, ::-1], np.array(image.shape) - 1).T)] = 0
        room = cv2.erode(room, np.ones((2 * int(0.8 * gap) + 1,) * 2, np.uint8)) & self._core
        fresh = cv2.goodFeaturesToTrack(image, most - alive, 0.003, gap, mask=room, blockSize=5)
        points = np.empty((0, 2)) if fresh is None else fresh.reshape(-1, 2).astype(float) * scale
        rows = free[: len(points)]
        self._patches.cut(self._pyramid[0], rows, points, self._pitch)
        # Chance matches would keep a wrong flow going for ever. They do not last.
        lasting = np.count_nonzero(np.isfinite(self._places[:, 0]) & (self._ages > 1))
        flow = self._flow if lasting >= MIN_SAMPLES else STILL
        self._places[rows], self._failures[rows], self._ages[rows] = points, -1, 0
        self._velocities[rows] = carried(flow, points, *self._pyramid[0].shape) - points
        self._ids = self._ids.copy()
        self._ids[rows] += len(self._ids)
        self._plenty, self._since_search = alive + len(rows), 0


def match(
    one: np.ndarray, other: np.ndarray, points: np.ndarray, guesses: np.ndarray, shapes: np.ndarray
) -> np.ndarray:
    """Find the (n, 2) `points` of one uint8 picture in another camera's, near their `guesses`,
    where (n, 2, 2) `shapes` say how the view differs. Returns (n, 5) points as in `Corners`."""
    levels = max(_halvings(max(one.size, other.size), TOP_PIXELS), 1)
    first, second = (
        [packed(image, np.ones_like(image)) for image in _pyramid(picture, levels)]
        for picture in (one, other)
    )
    patches, pitch = Patches.empty(len(points)), _pitch(one.shape)
    patches.cut(first[0], np.arange(len(points)), points, pitch)
    patches.warps[:, :, :2], followed = shapes * pitch, guesses.copy()
    for level in range(levels - 1, -1, -1):
        follow(first[level], second[level], 2.0**level, points, followed)
    found = np.full((len(points), 5), np.nan, np.float32)
    for start in (followed, guesses):
        align(second[0], patches, STILL, _only(start, np.isnan(found[:, 0])), found)
    found[:, :2] = _only(patches.warps[:, :, 2], np.isfinite(found[:, 0]))
    return found


def _pyramid(frame: np.ndarray, levels: int) -> list[np.ndarray]:
    """The first blur also cancels a Bayer mosaic."""
    images = [cv2.GaussianBlur(frame, (3, 3), 0)]
    while len(images) < levels:
        images.append(cv2.pyrDown(images[-1]))
    return images


def _halvings(pixels: int, most: int) -> int:
    return max(int(np.ceil(np.log(pixels / most) / np.log(4))), 0)


def _pitch(shape: tuple[int, ...]) -> float:
    """Pixels between a patch's samples: about one at 640x480. In a tiny picture, fewer keep the
    patch to a narrow angle."""
    radius = image_frame(shape)[1]
    return float(np.clip(radius / 280, np.clip(radius / 75, 0.5, 0.7), 2))


def _only(points: np.ndarray, kept: np.ndarray) -> np.ndarray:
    return np.where(kept[:, None], points, np.nan)
