"""A short unbroken stretch of tracks, reduced to keyframes."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .tracking import MIN_CORNERS, Tracks

# A keyframe is taken when the image has moved this many radii, or this many frames have passed,
# or less than this share of the last one's corners would reach the next frame.
KEY_STEP, KEY_FRAMES, KEY_SHARE = 0.15, 6, 0.6
MIN_KEYFRAMES = 6
# A rolling shutter is undone with each corner's velocity, which a jolt or a dropped frame spoils.
# So keyframes are chosen among this share of the frames, the steadiest.
CALM_SHARE = 0.5
# What a hand does in a frame time, in the units of length that `equations` sets.
SPEED_DOUBT, ACCELERATION_DOUBT = 0.05, 0.0003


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


def cut_clips(tracks: Tracks, radius: float, centre: np.ndarray) -> list[Clip]:
    """Cut wherever too few corners carry over."""
    points = (tracks.points - centre) / radius
    rate = np.diff(points, axis=0) / np.diff(tracks.ticks)[:, None, None]
    gap = np.full_like(points[:1], np.nan)
    into, out_of = np.concatenate([gap, rate]), np.concatenate([rate, gap])
    velocity = (
        np.where(np.isnan(into), out_of, into) + np.where(np.isnan(out_of), into, out_of)
    ) / 2
    sightings = np.concatenate([points, velocity], 2)
    visible = np.isfinite(velocity[..., 0])
    bend = np.linalg.norm(out_of - into, axis=2)
    jolt = np.nansum(bend, 1) / np.maximum(np.isfinite(bend).sum(1), 1)
    calm = np.isfinite(bend).any(1) & (jolt <= np.quantile(jolt, CALM_SHARE))
    clips = []
    for keys in _keyframes(visible, calm, tracks.steps() / radius):
        if len(keys) >= MIN_KEYFRAMES:
            corner, frame = np.nonzero(visible[keys].T & (visible[keys].sum(0) >= 2)[:, None])
            starts = np.concatenate([[0], np.flatnonzero(np.diff(corner)) + 1, [len(corner)]])
            seen = sightings[np.array(keys)[frame], corner]
            clips.append(Clip(tracks.ticks[keys], starts, np.ascontiguousarray(frame), seen))
    return clips


def _keyframes(visible: np.ndarray, calm: np.ndarray, steps: np.ndarray) -> list[list[int]]:
    runs, gone = [[0]], 0.0
    for t in range(1, len(visible)):
        gone += steps[t]
        last = runs[-1][-1]
        carried = (visible[last] & visible[t : t + 2]).sum(1)
        thinning = len(carried) == 1 or carried[1] < KEY_SHARE * visible[last].sum()
        if carried[0] < 2 * MIN_CORNERS:
            runs.append([t])
        elif thinning or (calm[t] and (gone + steps[t] / 2 >= KEY_STEP or t - last >= KEY_FRAMES)):
            runs[-1].append(t)
        else:
            continue
        gone = 0.0
    return runs
