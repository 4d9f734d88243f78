"""Levenberg-Marquardt over the cameras' parameters and the trajectories of their segments."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from ..numerics.geometry import rotation_matrices
from ..numerics.statistics import median
from ..numerics.threads import each
from .camera_model import (
    DELAY,
    FOCAL,
    KNOTS,
    POSITION,
    READOUT,
    ROTATION,
    CameraModel,
    focal_lengths,
)
from .equations import POSE, RIGID, Geometry, normal_equations
from .observations import Observations

# The damping that leaves a step as it is, and only holds what no observation fixes.
UNDAMPED, FIRST_DAMPING = 1e-9, 1e-6
# The median of a squared residual of unit variance, in two dimensions, less what a fit absorbs.
MEDIAN_SQUARE = 1.1
MAX_STEPS = 30
# The prior on inverse depths, in units of their own size.
DEPTH_SIGMA = 1.5
# Cauchy's prior on a keyframe's skew: most have under a thousandth, and a few a great deal.
SKEW_SIGMA, SKEW_WEIGHT = 1e-3, 10
# How far a lens that is not steady zooms.
WANDER_SIGMA = 0.01


@dataclass(frozen=True)
class Rig:
    """One camera or several. Row c of `parameters` is camera c's, and its rotation there is a
    correction to `bases[c]`, which may be a mirror."""

    models: tuple[CameraModel, ...]
    parameters: np.ndarray
    bases: np.ndarray

    @classmethod
    def single(cls, model: CameraModel, parameters: np.ndarray) -> "Rig":
        return cls((model,), parameters[None], np.eye(3)[None])

    @cached_property
    def mounts(self) -> np.ndarray:
        """(C, 3, 3) rig from camera."""
        return rotation_matrices(self.parameters[:, ROTATION:POSITION]) @ self.bases

    @property
    def focals_px(self) -> np.ndarray:
        return np.exp(self.parameters[:, FOCAL]) * [model.radius for model in self.models]

    @property
    def delays(self) -> np.ndarray:
        return self.parameters[:, DELAY]

    @property
    def positions(self) -> np.ndarray:
        return self.parameters[:, POSITION:DELAY]

    @property
    def has_baseline(self) -> bool:
        return bool(np.abs(self.positions).max() > 1e-4)

    @cached_property
    def sweeps(self) -> np.ndarray:
        """(C, 2) the way that each shutter rolls: down the picture, unless clearly across."""
        readouts = self.parameters[:, READOUT:ROTATION]
        across = np.abs(readouts[:, :1]) > np.abs(readouts[:, 1:]) + 1e-3
        return np.where(across, [1.0, 0], [0, 1.0])

    def stepped(self, step: np.ndarray) -> "Rig":
        """`step` is for the first few parameters of each camera."""
        parameters, step = self.parameters.copy(), step.reshape(len(self.models), -1)
        parameters[:, : step.shape[1]] += step
        return replace(self, parameters=parameters)

    def camera(self, index: int) -> "Rig":
        """One camera by itself."""
        parameters = self.parameters[index].copy()
        parameters[ROTATION:KNOTS] = 0
        return Rig.single(self.models[index], parameters)

    def columns(self, width: int) -> np.ndarray:
        """Where the first `width` of each camera's parameters lie among them all."""
        return np.arange(self.parameters.size).reshape(self.parameters.shape)[:, :width].ravel()


@dataclass(frozen=True)
class Segment:
    """A stretch of footage, with a trajectory and landmarks of its own.

    Attributes:
        times: (K,) of its keyframes.
        rotations, positions, slips, landmarks, noise: As `normal_equations` takes them.
        scale: The size of its inverse depths.
    """

    times: np.ndarray
    seen: Observations
    rotations: np.ndarray
    positions: np.ndarray
    slips: np.ndarray
    landmarks: np.ndarray
    noise: float
    scale: float = 1.0

    def keeping(self, landmarks: np.ndarray) -> "Segment":
        seen = self.seen.where(landmarks[self.seen.landmarks])
        return replace(self, seen=seen, landmarks=self.landmarks[landmarks])

    @property
    def travels(self) -> bool:
        """If not, it only turns, and is held to that."""
        return bool(self.positions.any())

    @cached_property
    def usual(self) -> float:
        """The median inverse depth."""
        return median(self.landmarks[:, 3])


class Gaussian(NamedTuple):
    """A quadratic cost on the flattened parameters x: x @ information @ x / 2 - vector @ x."""

    information: np.ndarray
    vector: np.ndarray

    def __add__(self, other: "Gaussian") -> "Gaussian":  # type: ignore[override]
        return Gaussian(self.information + other.information, self.vector + other.vector)

    def scaled(self, factor: float) -> "Gaussian":
        return Gaussian(self.information * factor, self.vector * factor)

    def loosened(self, along: np.ndarray) -> "Gaussian":
        """With a further standard deviation of the vector `along`."""
        pull = self.information @ along
        pull, offset = (x / np.sqrt(1 + along @ pull) for x in (pull, along @ self.vector))
        return Gaussian(self.information - np.outer(pull, pull), self.vector - pull * offset)

    def cost(self, x: np.ndarray) -> float:
        return float(x @ (self.information @ x / 2 - self.vector))


@dataclass(frozen=True)
class Linearised:
    """A segment with its landmarks settled, and its normal equations there."""

    segment: Segment
    cost: float
    squares: np.ndarray
    system: np.ndarray
    poses: int

    @classmethod
    def at(cls, segment: Segment, rig: Rig, width: int, pose: int = POSE) -> "Linearised":
        """With `pose` columns for each keyframe and `width` for each camera; quickest with none."""
        poses = pose * len(segment.times)
        size = poses + width * len(rig.models)
        system, squares = np.zeros((size, size + 1)), np.empty(len(segment.seen.rows))
        bent = width > KNOTS or rig.parameters[:, KNOTS:].any()
        grids = np.array([model.grid for model in rig.models])[: None if bent else 0]
        lenses, landmarks = focal_lengths(rig.parameters), segment.landmarks.copy()
        trajectory = segment.rotations, segment.positions, segment.slips
        depths = segment.scale, DEPTH_SIGMA * segment.scale
        geometry = Geometry(*trajectory, rig.sweeps, lenses, rig.mounts, grids, *depths)
        cost = normal_equations(
            segment.seen, geometry, segment.noise, pose, width, landmarks, squares, system
        )
        cost += _hold_slips(segment.slips, pose, system)
        return cls(replace(segment, landmarks=landmarks), cost, squares, system, poses)

    @cached_property
    def noise(self) -> float:
        """The standard deviation that its residuals really have."""
        return self.segment.noise * float(np.sqrt(median(self.squares) / MEDIAN_SQUARE)) + 1e-3

    def reduced(self, damping: float) -> tuple[np.ndarray, np.ndarray]:
        """Eliminate the poses. Returns the information on the cameras with their gradient as a
        last column, and the matrix that takes (their step, 1) to minus the poses' step."""
        n, system = self.poses, self.system
        own = system[:n, :n].copy()
        own.flat[:: n + 1] += damping * own.diagonal() + UNDAMPED * own.diagonal().mean() + 1e-9
        if not self.segment.travels:
            columns = np.arange(n).reshape(len(self.segment.times), -1)[:, 3:RIGID]
            own[columns, columns] += 1e30
        _, follow, failed = lapack.dposv(own.T, system[:n, n:], lower=1, overwrite_a=1)
        if failed:
            return self.reduced(30 * damping + UNDAMPED) if damping < 1 else self._nothing()
        shared = np.triu(system[n:, n:])
        shared[:, :-1] += np.triu(shared[:, :-1], 1).T
        return shared - system[:n, n:-1].T @ follow, follow

    def _nothing(self) -> tuple[np.ndarray, np.ndarray]:
        zeros = np.zeros_like(self.system[:, self.poses :])
        return zeros[self.poses :], zeros[: self.poses]

    def stepped(self, follow: np.ndarray, step: np.ndarray, stride: float) -> Segment:
        segment = self.segment
        moves = -stride * (follow @ np.append(step, 1)).reshape(len(self.segment.times), -1)
        rotations = segment.rotations @ rotation_matrices(moves[:, :3])
        positions = segment.positions + (moves[:, 3:6] - moves[0, 3:6]) * segment.travels
        slips = segment.slips.copy()
        slips[:, : moves.shape[1] - RIGID] += moves[:, RIGID:]
        return replace(segment, rotations=rotations, positions=positions, slips=slips)


def adjust(
    segments: Sequence[Segment],
    rig: Rig,
    prior: Gaussian | None = None,
    width: int = 0,
    tolerance: float = 1e-3,
    pose: int = POSE,
    steps: int = MAX_STEPS,
) -> tuple[Rig, list[Linearised]]:
    """Fit the trajectories, and the first `width` parameters of each camera under `prior`, until
    a step gains less than `tolerance` for each observation. A segment's noise follows its fit."""

    def linearised(segments: Iterable[Segment], rig: Rig) -> list[Linearised]:
        return each(lambda segment: Linearised.at(segment, rig, width, pose), segments)

    fits, damping = linearised(segments, rig), FIRST_DAMPING

    tolerance *= sum(len(segment.seen.rows) for segment in segments)
    columns = rig.columns(width)

    def cost(rig: Rig, fits: list[Linearised]) -> float:
        return sum(fit.cost for fit in fits) + (prior.cost(rig.parameters.ravel()) if prior else 0)

    stride = 1.0
    for _ in range(steps):
        fits = [_rescaled(fit, rig, width, pose) for fit in fits]
        reduced, step, moved = [fit.reduced(damping) for fit in fits], np.empty(0), rig
        pairs = list(zip(fits, (follow for _, follow in reduced), strict=True))
        promised = sum(fit.system[: fit.poses, -1] @ follow[:, -1] for fit, follow in pairs) / 2
        if prior and width:
            system = np.sum([shared for shared, _ in reduced], 0)
            gradient = prior.information[columns] @ rig.parameters.ravel() - prior.vector[columns]
            information = system[:, :-1] + prior.information[np.ix_(columns, columns)]
            information.flat[:: len(columns) + 1] *= 1 + damping
            step = -np.linalg.solve(information, gradient + system[:, -1])
            step /= max(1, 4 * np.abs(step[FOCAL::width]).max())
            promised = promised - step @ (gradient + system[:, -1]) / 2
            moved = rig.stepped(stride * step)
        if promised < tolerance / 2 and damping <= FIRST_DAMPING:
            break
        trials = linearised((fit.stepped(follow, step, stride) for fit, follow in pairs), moved)
        gain = cost(rig, fits) - cost(moved, trials)
        if gain > 0:
            # Reweighting overstates a robust loss's curvature, so the best step is a longer one.
            curvature = (2 * stride - gain / promised) / stride**2
            rig, fits, stride = moved, trials, 1 / min(max(curvature, 0.55), 1)
            damping = max(damping / 10, UNDAMPED)
        elif promised < tolerance:
            break
        else:
            damping, stride = damping if stride > 1 else max(20 * damping, FIRST_DAMPING), 1.0
    return rig, fits


def _hold_slips(slips: np.ndarray, pose: int, system: np.ndarray) -> float:
    """Add their prior to `system`, and return its cost."""
    at = np.arange(len(slips))[:, None] * pose + np.arange(RIGID, pose)
    spreads = SKEW_SIGMA**2 + np.square(slips[:, :2]).sum(1, keepdims=True)
    weights = np.full(at.shape, WANDER_SIGMA**-2)
    weights[:, :2] = SKEW_WEIGHT / spreads
    system[at, at] += weights
    system[at, -1] += weights * slips[:, : at.shape[1]]
    wander = np.square(slips[:, 2:] / WANDER_SIGMA).sum()
    return float(SKEW_WEIGHT * np.log(spreads / SKEW_SIGMA**2).sum() + wander) / 2


def _rescaled(fit: Linearised, rig: Rig, width: int, pose: int) -> Linearised:
    """A rig's baseline sets the scale of the depths. Otherwise their prior does."""
    segment = fit.segment
    scale = abs(segment.usual) if rig.has_baseline else segment.scale
    if 0.7 < fit.noise / segment.noise < 1.4 and 0.8 < scale / segment.scale < 1.25:
        return fit
    return Linearised.at(replace(segment, noise=fit.noise, scale=scale), rig, width, pose)
