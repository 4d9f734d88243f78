"""Corners through time, and how long really passed between their frames."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .statistics import quantile_where

# An interval is as stamped, or else one of these multiples of the usual.
MULTIPLES = np.arange(1, 6)
# What it costs to doubt a stamp, beside the log-likelihood of the motion's changes.
DOUBT = 1.5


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

    @classmethod
    def of(cls, frames: Sequence[tuple[float, np.ndarray, np.ndarray]]) -> "Tracks":
        """From each frame's stamp, ids and points."""
        return cls(*(np.array([frame[part] for frame in frames]) for part in range(3)))

    def __len__(self) -> int:
        return len(self.stamps)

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
    def travel(self) -> np.ndarray:
        """(T - 1,) the median length of those, infinite where no corner carries on."""
        lengths = np.hypot(*self.steps.transpose(2, 0, 1))
        return quantile_where(lengths, np.isfinite(lengths))

    @cached_property
    def intervals(self) -> np.ndarray:
        return frame_intervals(self.stamps, self.steps)

    @cached_property
    def usable(self) -> np.ndarray:
        """(T, n) whether a corner is seen, and has a velocity."""
        known = np.pad(np.isfinite(self.steps[..., 0]), ((1, 1), (0, 0)))
        return known[1:] | known[:-1]

    @cached_property
    def motion(self) -> np.ndarray:
        """(T, n, 4) velocity and acceleration, from the parabola through three frames. At either
        end of its track, a corner accelerates as the rest of the picture does."""
        frames = np.arange(len(self))
        sides = np.clip([frames - 1, frames], 0, len(self) - 2)
        before, after = self.intervals[sides][..., None, None]
        into, out_of = self.steps[sides[0]] / before, self.steps[sides[1]] / after
        acceleration = 2 * (out_of - into) / (before + after)
        known = np.isfinite(acceleration[..., :1])
        terms = np.nan_to_num(np.insert(self.points[..., :2], 0, 100, axis=2)).astype(float)
        weighed = (terms * known).swapaxes(1, 2)
        affine = np.linalg.solve(weighed @ terms + np.eye(3), weighed @ np.nan_to_num(acceleration))
        acceleration = np.where(known, acceleration, terms @ affine)
        velocity = into + acceleration * before / 2
        velocity = np.where(np.isnan(into), out_of - acceleration * after / 2, velocity)
        return np.concatenate([velocity, acceleration], -1)

    def smoothed(self, frame: int, reach: int) -> tuple[np.ndarray, np.ndarray]:
        """A frame's points and motion, each from the parabola that best fits it over `reach` frames
        to either side (Savitzky and Golay). NaN for a corner that is not seen in them all."""
        frames = np.arange(frame - reach, frame + reach + 1)
        times = np.append(0, self.intervals[frames[:-1]].cumsum())
        weights = np.linalg.pinv(np.vander(times - times[reach], 3))[-1]
        points = self.points[frame].astype(float)
        points[:, :2] += np.tensordot(weights, self.moves(frame, frames), 1)
        return points, np.tensordot(weights, self.motion[frames], 1)


def frame_intervals(stamps: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """The (T - 1,) intervals, by Viterbi's algorithm, under which the corners' (T - 1, n, 2)
    `steps` change speed least. Stamps may be missing or wrong, but motion is smooth."""
    stamped = np.diff(stamps)
    if len(stamped) < 2:
        return stamped
    options = np.column_stack([stamped, np.tile(np.median(stamped) * MULTIPLES, (len(stamped), 1))])
    some = steps[:, :: max(steps.shape[1] // 40, 1)]
    both = np.isfinite(some[1:, :, 0] + some[:-1, :, 0])
    before, after = (np.where(both[..., None], x, 0) for x in (some[:-1], some[1:]))
    aa, ab, bb = (
        np.einsum("tni,tni->t", one, other)[:, None, None]
        / np.maximum(both.sum(1), 1)[:, None, None]
        for one, other in ((before, before), (before, after), (after, after))
    )
    ratio = options[1:, None, :] / options[:-1, :, None]
    # The change of velocity over the velocity. Under a pixel a frame it is mostly noise.
    change = (aa * ratio - 2 * ab + bb / ratio) / (np.sqrt(aa * bb) + 1) + np.log(ratio) ** 2 / (
        aa + 1
    )
    usual = np.quantile(change[:, 0, 0], 0.3) + 0.01
    costs = 2 * np.log1p(change / (2 * usual))
    prior = DOUBT * np.append(0, np.sqrt(MULTIPLES))
    total, back = prior, np.empty((len(costs), len(prior)), int)
    for t, cost in enumerate(costs):
        through = total[:, None] + cost
        back[t], total = through.argmin(0), through.min(0) + prior
    chosen = [int(total.argmin())]
    for row in back[::-1]:
        chosen.append(row[chosen[-1]])
    return options[np.arange(len(options)), chosen[::-1]]
