"""Levenberg-Marquardt over the cameras' parameters and the trajectories of any number of segments."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from ..numerics.geometry import rotation_matrices
from .camera_model import KNOTS, POSITION, ROTATION, CameraModel, focal_lengths
from .equations import POSE, Geometry, normal_equations
from .observations import Observations

# The damping that leaves a step as it is, and only holds what no observation fixes.
UNDAMPED = 1e-9
# The median of a squared residual of unit variance, in two dimensions, less what a fit absorbs.
MEDIAN_SQUARE = 1.1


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

    def stepped(self, step: np.ndarray) -> "Rig":
        """`step` is for the first few parameters of each camera."""
        parameters, step = self.parameters.copy(), step.reshape(len(self.models), -1)
        parameters[:, : step.shape[1]] += step
        return replace(self, parameters=parameters)

    def columns(self, width: int) -> np.ndarray:
        """Where the first `width` of each camera's parameters lie among them all."""
        return np.arange(self.parameters.size).reshape(self.parameters.shape)[:, :width].ravel()


@dataclass(frozen=True)
class Segment:
    """A stretch of footage, with a trajectory and landmarks of its own.

    Attributes:
        times: (K,) of its keyframes.
        rotations, positions, landmarks, noise: As `normal_equations` takes them.
    """

    times: np.ndarray
    seen: Observations
    rotations: np.ndarray
    positions: np.ndarray
    landmarks: np.ndarray
    noise: float


class Gaussian(NamedTuple):
    """A quadratic cost on the flattened parameters x: x @ information @ x / 2 - vector @ x."""

    information: np.ndarray
    vector: np.ndarray

    def __add__(self, other: "Gaussian") -> "Gaussian":  # type: ignore[override]
        return Gaussian(self.information + other.information, self.vector + other.vector)

    def scaled(self, factor: float) -> "Gaussian":
        return Gaussian(self.information * factor, self.vector * factor)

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
        poses = pose * len(segment.times)
        size = poses + width * len(rig.models)
        system, squares = np.zeros((size, size + 1)), np.empty(len(segment.seen.rows))
        bent = width > KNOTS or rig.parameters[:, KNOTS:].any()
        grids = np.array([model.grid for model in rig.models])[: None if bent else 0]
        lenses, landmarks = focal_lengths(rig.parameters), segment.landmarks.copy()
        geometry = Geometry(segment.rotations, segment.positions, lenses, rig.mounts, grids)
        cost = normal_equations(
            segment.seen, geometry, segment.noise, pose, width, landmarks, squares, system
        )
        return cls(replace(segment, landmarks=landmarks), cost, squares, system, poses)

    @cached_property
    def noise(self) -> float:
        """The standard deviation that its residuals really have."""
        return self.segment.noise * float(np.sqrt(np.median(self.squares) / MEDIAN_SQUARE)) + 1e-3

    def reduced(self, damping: float) -> tuple[np.ndarray, np.ndarray]:
        """Eliminate the poses. Returns the information on the cameras with their gradient as a
        last column, and the matrix that takes (their step, 1) to minus the poses' step."""
        n, system = self.poses, self.system
        own = system[:n, :n].copy()
        own.flat[:: n + 1] += damping * own.diagonal() + UNDAMPED * own.diagonal().mean() + 1e-9
        _, follow, failed = lapack.dposv(own.T, system[:n, n:], lower=1, overwrite_a=1)
        if failed:
            return self.reduced(30 * damping + UNDAMPED) if damping < 1 else self._nothing()
        shared = np.triu(system[n:, n:])
        shared[:, :-1] += np.triu(shared[:, :-1], 1).T
        return shared - system[:n, n:-1].T @ follow, follow

    def _nothing(self) -> tuple[np.ndarray, np.ndarray]:
        zeros = np.zeros_like(self.system[:, self.poses :])
        return zeros[self.poses :], zeros[: self.poses]

    def stepped(self, follow: np.ndarray, step: np.ndarray) -> Segment:
        segment, moves = self.segment, -(follow @ np.append(step, 1)).reshape(-1, POSE)
        rotations = segment.rotations @ rotation_matrices(moves[:, :3])
        return replace(segment, rotations=rotations, positions=segment.positions + moves[:, 3:])


def adjust(
    segments: Sequence[Segment],
    rig: Rig,
    prior: Gaussian | None = None,
    width: int = 0,
    steps: int = 30,
    tolerance: float = 1e-3,
) -> tuple[Rig, list[Linearised]]:
    """Fit the trajectories, and the first `width` parameters of each camera under `prior`, until
    a step gains less than `tolerance` for each observation. Each segment's noise follows its fit."""
    fits, damping = [Linearised.at(segment, rig, width) for segment in segments], 1e-5
    tolerance *= sum(len(segment.seen.rows) for segment in segments)
    columns = rig.columns(width)

    def cost(rig: Rig, fits: list[Linearised]) -> float:
        return sum(fit.cost for fit in fits) + (prior.cost(rig.parameters.ravel()) if prior else 0)

    for _ in range(steps):
        fits = [_rescaled(fit, rig, width) for fit in fits]
        reduced, step, moved = [fit.reduced(damping) for fit in fits], np.empty(0), rig
        if prior and width:
            system = sum(shared for shared, _ in reduced)
            gradient = prior.information[columns] @ rig.parameters.ravel() - prior.vector[columns]
            information = system[:, :-1] + prior.information[np.ix_(columns, columns)]
            information.flat[:: len(columns) + 1] *= 1 + damping
            step = -np.linalg.solve(information, system[:, -1] + gradient)
            step /= max(1, 4 * np.abs(step.reshape(-1, width)[:, 0]).max())
            moved = rig.stepped(step)
        trials = [
            Linearised.at(fit.stepped(follow, step), moved, width)
            for fit, (_, follow) in zip(fits, reduced, strict=True)
        ]
        gain = cost(rig, fits) - cost(moved, trials)
        if gain > 0:
            rig, fits = moved, trials
        if abs(gain) < tolerance and (damping <= 1e-5 or gain <= 0):
            break
        damping = max(damping / 10, UNDAMPED) if gain > 0 else max(damping * 20, 1e-5)
    return rig, fits


def _rescaled(fit: Linearised, rig: Rig, width: int) -> Linearised:
    if 0.7 < fit.noise / fit.segment.noise < 1.4:
        return fit
    return Linearised.at(replace(fit.segment, noise=fit.noise), rig, width)
