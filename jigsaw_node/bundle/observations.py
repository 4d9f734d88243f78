"""From tracks in every frame to the observations of landmarks in a few keyframes."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ..numerics.statistics import MIN_SAMPLES, quantile_where
from ..numerics.tracks import Tracks
from .camera_model import CameraModel

# The columns of an observation. Lengths are in half-diagonals and times in seconds. The whitening
# is the upper triangle of a (2, 2) matrix, and the lag is its frame's stamp less its keyframe's.
POINT, VELOCITY, ACCELERATION, WHITENING, LAG = 0, 2, 4, 6, 9
# A keyframe is taken when the median corner has moved this many half-diagonals, or when less than
# this share of the last one's corners would be left.
KEY_STEP, KEY_SHARE = 0.08, 0.6
# And after this many frames at the latest.
KEY_FRAMES = 6
# A patch drifts from its corner by about this many pixels, however sharp its match.
DRIFT_PX = 0.1
# Half-diagonals. Nearer the border than this, a patch is cut off and its match is biased.
BORDER = 0.03
# Keyframes that are fitted as one block: the fewest, and about the most.
MIN_KEYFRAMES, BLOCK_KEYFRAMES = 3, 40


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

    @property
    def shared(self) -> np.ndarray:
        """Whether each is by another camera than the one that first saw its landmark."""
        return self.cameras != np.repeat(self.cameras[self.starts[:-1]], np.diff(self.starts))

    @property
    def linked(self) -> np.ndarray:
        """Those that are followed by one of the same landmark in the next keyframe."""
        return np.flatnonzero((np.diff(self.landmarks) == 0) & (np.diff(self.keyframes) == 1))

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

    def suffice(self, count: int) -> bool:
        """Whether they could fix the poses of `count` keyframes. Any two can be explained away."""
        return len(self.rows) - 2 * len(self.ids) > MIN_SAMPLES * count

    def where(self, kept: np.ndarray) -> "Observations":
        ids = self.ids[self.landmarks]
        return self.grouped(ids[kept], self.keyframes[kept], self.cameras[kept], self.rows[kept])


def keyframes(tracks: Tracks, radius: float, sparsity: int = 1) -> list[int]:
    """The frames that between them hold nearly all that the tracks say, or one in `sparsity`."""
    usable = tracks.usable
    # A velocity is true only where it is taken from both sides.
    carried = np.isfinite(tracks.steps[..., 0]).sum(1) >= MIN_SAMPLES
    candidates = np.flatnonzero(carried[1:] & carried[:-1]) + 1
    chosen: list[int] = candidates[:1].tolist()
    while chosen and len(later := candidates[candidates > chosen[-1]][: KEY_FRAMES * sparsity]):
        moves = np.hypot(*tracks.moves(last := chosen[-1], later).transpose(2, 0, 1))
        shared = np.isfinite(moves) & usable[later] & usable[last]
        thinning = np.append(shared.sum(1)[1:] < KEY_SHARE * usable[last].sum(), True)
        far = quantile_where(moves, shared) > KEY_STEP * radius * sparsity
        chosen.append(int(later[np.argmax(thinning | far)]))
    return chosen


def cut(times: np.ndarray) -> list[np.ndarray]:
    """Keyframes in blocks, each of which begins where the last one ends."""
    count = max(round(len(times) / BLOCK_KEYFRAMES), 1)
    ends = np.linspace(0, len(times) - 1, count + 1).round().astype(int)
    return [
        times[first : last + 1]
        for first, last in pairwise(ends)
        if last - first + 1 >= MIN_KEYFRAMES
    ]


def observe(
    tracks: Sequence[Tracks], models: Sequence[CameraModel], times: np.ndarray, delays: np.ndarray
) -> Observations:
    """What each camera saw at the keyframes' `times`, which it stamps `delays` later."""
    parts = [(*np.empty((3, 0), int), np.empty((0, LAG + 1)))]
    for camera, (own, model) in enumerate(zip(tracks, models, strict=True)):
        if len(own) < 2:
            continue
        frames = nearest(own.stamps, times + delays[camera])
        lags = own.stamps[frames] - times
        points, motion = own.points[frames].astype(float), own.motion[frames]
        if len(tracks) == 1:  # Cameras that share landmarks match them in single frames.
            _smooth(own, frames, points, motion)
        usable = np.isfinite(motion[..., 0])
        usable &= (np.abs(model.normalised(points[..., :2])) < model.grid[:2] - BORDER).all(2)
        usable &= (np.abs(lags - delays[camera]) < 0.7 * np.median(own.intervals))[:, None]
        keyframe, column = np.nonzero(usable)
        points, motion = points[usable], motion[usable]
        rows = observation_rows(model, points, motion, lags[keyframe])
        ids = own.ids[frames[keyframe], column] * len(tracks) + camera
        parts.append((ids, keyframe.copy(), np.full(len(ids), camera), rows))
    return Observations.grouped(*map(np.concatenate, zip(*parts, strict=True)))


def _smooth(tracks: Tracks, frames: np.ndarray, points: np.ndarray, motion: np.ndarray) -> None:
    """Let keyframes draw on the frames between them, where most corners outlast those."""
    gaps = np.diff(frames, prepend=0, append=len(tracks) - 1)
    reaches = np.minimum(gaps[1:], gaps[:-1]).clip(max=KEY_FRAMES) // 2 + 1
    for k in np.flatnonzero((reaches > 1) & (frames >= reaches) & (frames + reaches < len(tracks))):
        smooth = tracks.smoothed(frames[k], reaches[k])
        if np.isfinite(smooth[0][:, 0]).sum() > KEY_SHARE * np.isfinite(motion[k, :, 0]).sum():
            points[k], motion[k] = smooth


def observation_rows(
    model: CameraModel, points: np.ndarray, motion: np.ndarray, lags: np.ndarray
) -> np.ndarray:
    """From (n, 5) points and (n, 4) motion as in `Tracks`."""
    xx, xy, yy = (points[:, 2:] + np.array([1, 0, 1]) * DRIFT_PX**2).T / model.radius**2
    a = np.sqrt(yy / (xx * yy - xy * xy))
    whitening = a, -a * xy / yy, 1 / np.sqrt(yy)
    return np.column_stack(
        [model.normalised(points[:, :2]), motion / model.radius, *whitening, lags]
    )


def nearest(stamps: np.ndarray, times: np.ndarray) -> np.ndarray:
    return np.searchsorted((stamps[1:] + stamps[:-1]) / 2, times)
