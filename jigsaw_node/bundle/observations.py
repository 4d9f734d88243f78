"""From tracks in every frame to the observations of landmarks in a few keyframes."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from .camera_model import CameraModel
from .timing import frame_intervals, median_where

# The columns of an observation. Lengths are in half-diagonals and times in seconds. The whitening
# is the upper triangle of a (2, 2) matrix, and the lag is its frame's stamp less its keyframe's.
POINT, VELOCITY, ACCELERATION, WHITENING, LAG = 0, 2, 4, 6, 9
# A keyframe is taken when the median corner has moved this many half-diagonals, or when less than
# this share of the last one's corners would be left.
KEY_STEP, KEY_SHARE = 0.08, 0.6
# And after this many frames at the latest.
KEY_FRAMES = 6
# A patch drifts from its corner by about this many pixels, however sharp its match.
DRIFT_PX = 0.05
# A keyframe with fewer observations has no pose.
MIN_OBSERVATIONS = 10


@dataclass(frozen=True)
class Tracks:
    """One camera's corners in T frames. Each keeps one of n columns while it is followed.

    Attributes:
        stamps: (T,) seconds, rising.
        ids: (T, n) of the corners.
        points: (T, n, 5) x, y, and their covariance xx, xy, yy, in pixels. NaN where unseen.
    """

    stamps: np.ndarray
    ids: np.ndarray
    points: np.ndarray

    def __len__(self) -> int:
        return len(self.stamps)

    def __getitem__(self, frames: slice | np.ndarray) -> "Tracks":
        return Tracks(self.stamps[frames], self.ids[frames], self.points[frames])

    def moves(self, one: np.ndarray | int, other: np.ndarray | slice) -> np.ndarray:
        """(..., n, 2) from frames `one` to frames `other`, NaN unless a corner is in both."""
        moves = self.points[other, :, :2] - self.points[one, :, :2]
        moves[self.ids[one] != self.ids[other]] = np.nan
        return moves

    @cached_property
    def steps(self) -> np.ndarray:
        """(T - 1, n, 2) from each frame to the next."""
        return self.moves(np.arange(len(self) - 1), slice(1, None))

    @cached_property
    def intervals(self) -> np.ndarray:
        return frame_intervals(self.stamps, self.steps)

    @cached_property
    def usable(self) -> np.ndarray:
        """(T, n) whether a corner is seen, and has a velocity."""
        known = np.pad(np.isfinite(self.steps[..., 0]), ((1, 1), (0, 0)))
        return known[1:] | known[:-1]

    def motion(self, frames: np.ndarray) -> np.ndarray:
        """(frames, n, 4) velocity and acceleration, from the parabola through three frames."""
        sides = np.clip([frames - 1, frames], 0, len(self) - 2)
        spans = self.intervals[sides][..., None, None]
        into, out_of = self.steps[sides] / spans
        into, out_of = np.where(np.isnan(into), out_of, into), np.where(np.isnan(out_of), into, out_of)
        acceleration = 2 * (out_of - into) / (spans[0] + spans[1])
        return np.concatenate([into + acceleration * spans[0] / 2, acceleration], -1)


class Observations(NamedTuple):
    """Landmark l has observations starts[l]:starts[l + 1], each of a keyframe, a camera and a
    row. `ids` are those of the landmarks' corners, in the camera that saw each first."""

    starts: np.ndarray
    keyframes: np.ndarray
    cameras: np.ndarray
    rows: np.ndarray
    ids: np.ndarray

    @property
    def landmarks(self) -> np.ndarray:
        """Each observation's."""
        return np.repeat(np.arange(len(self.ids)), np.diff(self.starts))

    @classmethod
    def grouped(
        cls, ids: np.ndarray, keyframes: np.ndarray, cameras: np.ndarray, rows: np.ndarray
    ) -> "Observations":
        """From each observation's landmark id and the rest. A landmark needs two."""
        order = np.argsort(ids, kind="stable")
        names, counts = np.unique(ids, return_counts=True)
        order = order[np.repeat(counts > 1, counts)]
        starts = np.append(0, counts[counts > 1].cumsum())
        return cls(starts, keyframes[order], cameras[order], rows[order], names[counts > 1])

    def where(self, kept: np.ndarray) -> "Observations":
        ids = self.ids[self.landmarks]
        return self.grouped(ids[kept], self.keyframes[kept], self.cameras[kept], self.rows[kept])


def keyframes(tracks: Tracks, radius: float) -> list[int]:
    """The frames that between them hold nearly all that the tracks say."""
    usable = tracks.usable
    # A velocity is true only where it is taken from both sides.
    carried = np.isfinite(tracks.steps[..., 0]).sum(1) >= MIN_OBSERVATIONS
    candidates = np.flatnonzero(carried[1:] & carried[:-1]) + 1
    chosen = candidates[:1].tolist()
    while len(later := candidates[candidates > chosen[-1]][:KEY_FRAMES] if chosen else []):
        moves = np.hypot(*tracks.moves(last := chosen[-1], later).transpose(2, 0, 1))
        shared = np.isfinite(moves) & usable[later] & usable[last]
        thinning = np.append(shared.sum(1)[1:] < KEY_SHARE * usable[last].sum(), True)
        chosen.append(int(later[np.argmax(thinning | (median_where(moves, shared) > KEY_STEP * radius))]))
    return chosen


def observe(
    tracks: Sequence[Tracks], models: Sequence[CameraModel], times: np.ndarray, delays: np.ndarray
) -> Observations:
    """What each camera saw at the keyframes' `times`, which it stamps `delays` later."""
    parts = []
    for camera, (own, model) in enumerate(zip(tracks, models, strict=True)):
        if len(own) < 2:
            continue
        frames = nearest(own.stamps, times + delays[camera])
        lags = own.stamps[frames] - times
        usable = own.usable[frames]
        usable &= (np.abs(lags - delays[camera]) < 0.7 * np.median(own.intervals))[:, None]
        keyframe, column = np.nonzero(usable)
        points, motion = own.points[frames[keyframe], column], own.motion(frames)[usable]
        rows = observation_rows(model, points, motion, lags[keyframe])
        ids = own.ids[frames[keyframe], column] * len(tracks) + camera
        parts.append((ids, keyframe.copy(), np.full(len(ids), camera), rows))
    return Observations.grouped(*map(np.concatenate, zip(*parts, strict=True)))


def observation_rows(
    model: CameraModel, points: np.ndarray, motion: np.ndarray, lags: np.ndarray
) -> np.ndarray:
    """From (n, 5) points and (n, 4) motion as in `Tracks`."""
    xx, xy, yy = (points[:, 2:] + np.array([1, 0, 1]) * DRIFT_PX**2).T / model.radius**2
    a = np.sqrt(yy / (xx * yy - xy * xy))
    whitening = a, -a * xy / yy, 1 / np.sqrt(yy)
    return np.column_stack([model.normalised(points[:, :2]), motion / model.radius, *whitening, lags])


def nearest(stamps: np.ndarray, times: np.ndarray) -> np.ndarray:
    return np.searchsorted((stamps[1:] + stamps[:-1]) / 2, times)
