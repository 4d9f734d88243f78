"""A short unbroken stretch of tracks, reduced to keyframes."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .tracking import MIN_CORNERS, Tracks

# A keyframe is taken when the image has moved this many radii, or this many frames have passed,
# or less than this share of the last one's corners would reach the next frame.
KEY_STEP, KEY_FRAMES, KEY_SHARE = 0.1, 6, 0.6
MIN_KEYFRAMES = 6
# A rolling shutter is undone with each corner's velocity, which a jolt or a dropped frame spoils.
# So keyframes are chosen among this share of the frames, the steadiest.
CALM_SHARE = 0.8
# What a hand does in a frame time, in the units of length that `equations` sets. A looser path
# follows the tracks' noise, and narrows the field of view.
SPEED_DOUBT, ACCELERATION_DOUBT = 0.05, 0.0001


@dataclass(frozen=True)
class Clip:
    """The keyframes' `ticks`, and sightings as `normal_equations` takes them, in image radii."""

    ticks: np.ndarray
    starts: np.ndarray
    frames: np.ndarray
    seen: np.ndarray

    @cached_property
    def anchors(self) -> np.ndarray:
        return self.frames[self.starts[:-1]]

    @cached_property
    def steadiness(self) -> np.ndarray:
        """The inverse covariance of the keyframes' places, along one axis."""
        gaps = np.diff(self.ticks)[:, None]
        speed = np.diff(np.eye(len(self.ticks)), axis=0) / gaps
        change = np.diff(speed, axis=0) / (gaps[1:] + gaps[:-1]) * 2
        return speed.T @ speed / SPEED_DOUBT**2 + change.T @ change / ACCELERATION_DOUBT**2


def cut_clips(tracks: Tracks, radius: float, centre: np.ndarray, rough: bool = False) -> list[Clip]:
    """Cut wherever too few corners carry over. `rough` tracks get a third of the keyframes."""
    rate = tracks.moves() / (radius * np.diff(tracks.ticks)[:, None, None])
    gap = np.full_like(tracks.points[:1], np.nan)
    into, out_of = np.concatenate([gap, rate]), np.concatenate([rate, gap])
    velocity = (
        np.where(np.isnan(into), out_of, into) + np.where(np.isnan(out_of), into, out_of)
    ) / 2
    sightings = np.concatenate([(tracks.points - centre) / radius, velocity], 2)
    columns = tracks.born.shape[1]
    ids = np.where(np.isfinite(velocity[..., 0]), tracks.born * columns + np.arange(columns), -1)
    bend = np.hypot(*(out_of - into).T).T
    jolt = np.nansum(bend, 1) / np.maximum(np.isfinite(bend).sum(1), 1)
    calm = np.isfinite(bend).any(1) & (jolt <= np.quantile(jolt, CALM_SHARE))
    runs = _keyframes(ids, calm, tracks.steps() / (radius * (1 + 2 * rough)))
    return [
        _clip(tracks.ticks[keys], ids[keys], sightings[keys])
        for keys in runs
        if len(keys) >= MIN_KEYFRAMES
    ]


def _clip(ticks: np.ndarray, ids: np.ndarray, sightings: np.ndarray) -> Clip:
    """Of the corners that are in two keyframes or more. An id of -1 is no corner."""
    again = np.pad((ids[1:] == ids[:-1]) & (ids[1:] >= 0), ((1, 1), (0, 0)))
    column, frame = np.nonzero((again[1:] | again[:-1]).T)
    starts = np.append(np.flatnonzero(~again[frame, column]), len(frame))
    return Clip(ticks, starts, np.ascontiguousarray(frame), sightings[frame, column])


def _keyframes(ids: np.ndarray, calm: np.ndarray, steps: np.ndarray) -> list[list[int]]:
    runs, gone, visible = [[0]], 0.0, ids >= 0
    for t in range(1, len(ids)):
        gone += steps[t]
        last = runs[-1][-1]
        carried = ((ids[last] == ids[t : t + 2]) & visible[last]).sum(1)
        thinning = len(carried) == 1 or carried[1] < KEY_SHARE * visible[last].sum()
        if carried[0] < 2 * MIN_CORNERS:
            runs.append([t])
        elif thinning or (calm[t] and (gone + steps[t] / 2 >= KEY_STEP or t - last >= KEY_FRAMES)):
            runs[-1].append(t)
        else:
            continue
        gone = 0.0
    return runs
