"""How two things that turn together are mounted and timed: two cameras, or one and a gyroscope."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..numerics.geometry import chain, procrustes, rotation_matrices, rotation_vectors
from ..numerics.statistics import MIN_SAMPLES
from .initialisation import steps_of
from .solver import Segment

# Seconds by which two clocks may differ, and the step in which that is searched.
MAX_DELAY_S, DELAY_STEP_S = 2.2, 0.01
# Turns that differ by more than this share of their size were not made together.
TOGETHER = 0.15


Integral = Callable[[np.ndarray], np.ndarray]


class Steps(NamedTuple):
    """From (n,) times to later ones: the (n, 3) rotation vectors and moves, in the moving axes."""

    starts: np.ndarray
    ends: np.ndarray
    turns: np.ndarray
    moves: np.ndarray

    @classmethod
    def of(cls, segments: Sequence[Segment]) -> "Steps":
        parts = []
        for segment in segments:
            turns, moves = steps_of(segment, scaled=True)
            parts.append((segment.times[:-1], segment.times[1:], rotation_vectors(turns), moves))
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def attitude(self, time: float) -> np.ndarray | None:
        """The rotation since the first step began, or None for a time that no step covers."""
        step = int(np.searchsorted(self.ends, time))
        if step == len(self.ends) or time < self.starts[step]:
            return None
        turns = self.turns[: step + 1].copy()
        turns[-1] *= (time - self.starts[step]) / (self.ends[step] - self.starts[step])
        return chain(rotation_matrices(turns))[-1]

    def integral(self) -> Integral:
        """The running sum of the turns and moves at any times, NaN outside the steps."""
        from scipy.interpolate import CubicSpline

        sums = np.hstack([self.turns, self.moves]).cumsum(0)
        curve = CubicSpline(np.append(self.starts[0], self.ends), np.pad(sums, ((1, 0), (0, 0))))

        def at(times: np.ndarray) -> np.ndarray:
            step = np.searchsorted(self.ends, times).clip(max=len(self.ends) - 1)
            inside = (self.starts[step] <= times) & (times <= self.ends[step])
            return np.where(inside[:, None], curve(times), np.nan)

        return at


@dataclass(frozen=True)
class Mounting:
    """`rotation` takes the other's axes to the first's, and the other stamps `delay_s` later.

    Attributes:
        misfit: By what share of their size the turns then differ.
        gain: How many times as large the other's turns are.
        handedness: From -1 to 1, how far their moves agree. Turns alone cannot show a mirror.
    """

    rotation: np.ndarray
    delay_s: float
    misfit: float
    gain: float
    handedness: float


def align(steps: Steps, other: Integral, proper: bool = True) -> Mounting | None:
    """The mounting under which the turns agree best, or None if they never overlap enough.
    Moves count too if both are known to be `proper`: a car turns about one axis only."""

    def paired(delay: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        theirs = other(steps.ends + delay) - other(steps.starts + delay)
        both = np.isfinite(theirs[:, 0])
        ours, theirs, spans = steps.turns[both], theirs[both], (steps.ends - steps.starts)[both]
        if theirs.shape[1] == 3:  # A gyroscope has a bias, so a steady rate says nothing.
            steady = spans / (np.linalg.norm(spans) + 1e-12)
            ours, theirs = (x - np.outer(steady, steady @ x) for x in (ours, theirs))
        return ours, steps.moves[both], theirs

    def misfit(delay: float) -> float:
        ours, _, theirs = paired(delay)
        if len(ours) < max(MIN_SAMPLES, len(steps.turns) // 4):
            return np.inf
        ours, theirs = (x / (np.linalg.norm(x) + 1e-12) for x in (ours, theirs[:, :3]))
        # A steady turn fits at any delay, so the nearer of two that are alike wins.
        left = np.linalg.norm(theirs @ procrustes(theirs, ours).T - ours)
        return float(left + 0.01) * (1 + abs(delay) / MAX_DELAY_S)

    reach = round(MAX_DELAY_S / DELAY_STEP_S)
    delay = min(np.arange(-reach, reach + 1, 5) * DELAY_STEP_S, key=misfit)
    delay = min(delay + np.arange(-4, 5) * DELAY_STEP_S, key=misfit)
    if not np.isfinite(misfit(delay)):
        return None
    ours, moves, theirs = paired(delay)
    theirs, their_moves = theirs[:, :3], theirs[:, 3:] if theirs.shape[1] > 3 else 0 * moves
    # Beside turns, moves only settle what those leave open: a lever arm makes them differ.
    weight = 0.1 * proper
    rotation = procrustes(
        np.vstack([theirs, weight * their_moves]), np.vstack([ours, weight * moves])
    )
    size, gain = np.linalg.norm(ours), np.linalg.norm(theirs) / np.linalg.norm(ours)
    agreement = np.vdot(their_moves @ rotation.T, moves) / (
        np.linalg.norm(their_moves) * np.linalg.norm(moves) + (0.05 * size) ** 2
    )
    left = np.linalg.norm(theirs @ rotation.T / gain - ours) / size
    return Mounting(rotation, float(delay), float(left), float(gain), float(agreement))


@dataclass(frozen=True)
class Gyroscope:
    """`rotation` takes its axes to the rig's. It stamps `delay_s` later, and reads `bias` too much.
    `sigma_deg` is the standard error of the rotation, about its least certain axis."""

    rotation: np.ndarray
    delay_s: float
    bias: np.ndarray
    sigma_deg: float


def rate_integral(times: np.ndarray, rates: np.ndarray) -> Integral:
    sums = np.vstack(
        [np.zeros(3), ((rates[1:] + rates[:-1]) / 2 * np.diff(times)[:, None]).cumsum(0)]
    )
    return lambda at: np.column_stack([np.interp(at, times, x, np.nan, np.nan) for x in sums.T])


def fit_gyroscope(steps: Steps, times: np.ndarray, rates: np.ndarray, rough: Mounting) -> Gyroscope:
    """Robust Gauss-Newton on the rotations that the (n, 3) `rates` integrate to over each step."""
    rotation, delay, bias = rough.rotation, rough.delay_s, np.zeros(3)
    inside = (steps.starts + delay > times[0] + 0.05) & (steps.ends + delay < times[-1] - 0.05)
    starts, ends, turns = steps.starts[inside], steps.ends[inside], steps.turns[inside]
    for _ in range(6):
        increments = ((rates[1:] + rates[:-1]) / 2 - bias) * np.diff(times)[:, None]
        attitudes = chain(rotation_matrices(increments))
        poses, speeds = [], []
        for at in (starts + delay, ends + delay):
            sample = (np.searchsorted(times, at) - 1).clip(0, len(times) - 2)
            speeds.append(increments[sample] / (times[sample + 1] - times[sample])[:, None])
            poses.append(
                attitudes[sample] @ rotation_matrices(speeds[-1] * (at - times[sample])[:, None])
            )
        felt = rotation_vectors(poses[0].swapaxes(1, 2) @ poses[1]) @ rotation.T
        residuals = felt - turns
        slopes = np.dstack(
            [
                -np.cross(np.eye(3), felt[:, None]),
                (speeds[1] - speeds[0]) @ rotation.T,
                -rotation * (ends - starts)[:, None, None],
            ]
        )
        squares = np.square(residuals).sum(1)
        weights = 1 / (np.median(squares) / 3 + squares / 6 + 1e-14)
        information = np.einsum("n,nij,nik->jk", weights, slopes, slopes) + np.eye(7)
        step = -np.linalg.solve(information, np.einsum("n,nij,ni->j", weights, slopes, residuals))
        rotation = rotation_matrices(step[None, :3])[0] @ rotation
        delay, bias = delay + step[3], bias + step[4:]
    variance = np.linalg.eigvalsh(np.linalg.inv(information)[:3, :3])[-1]
    return Gyroscope(rotation, float(delay), bias, float(np.degrees(np.sqrt(variance))))
