"""The camera's path through one clip, and its equations."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import linalg
from scipy.spatial.transform import Rotation

from ..numerics.geometry import from_equidistant, to_equidistant
from .clip import Clip
from .equations import POSE, Model, normal_equations
from .trail import Trail, chain
from .warp import USUAL_SPREAD, WarpGrid

# Misses larger than this, in image radii, come from a poor fit and not from the tracker. Counting
# them as noise would let the priors hold the path where it is.
MAX_SIGMA = 0.002


@dataclass(frozen=True)
class Path:
    """Every quantity is relative to one keyframe, and the corners are in ideal places, so that a
    change of the field of view changes them all in proportion.

    Attributes:
        turns: (K - 1, 3) rotation vector from each keyframe to the next.
        moves: (K - 1, 3) the same for the lens's place, or None for a camera that only turns.
        corners: (n, 3) ideal x and y in the first keyframe that saw each, and nearness.
        misses: Each sighting's miss when the corners were last settled.
        usual: The corners' usual nearness.
    """

    turns: np.ndarray
    moves: np.ndarray | None
    corners: np.ndarray
    misses: np.ndarray
    usual: float = 1.0

    @classmethod
    def guess(cls, clip: Clip, spread: float) -> "Path":
        """The turns that best carry each keyframe's corners to the one before."""
        rays = from_equidistant(clip.seen[:, :2] * spread)
        later = np.setdiff1d(np.arange(len(rays)), clip.starts)
        sums = np.zeros((len(clip.ticks), 3, 3))
        np.add.at(sums, clip.frames[later], rays[later - 1, :, None] * rays[later, None])
        left, _, right = np.linalg.svd(sums[1:])
        left[..., 2] *= np.linalg.det(left @ right)[:, None]
        corners = np.column_stack([clip.seen[clip.starts[:-1], :2], np.ones(len(clip.anchors))])
        return cls(
            Rotation.from_matrix(left @ right).as_rotvec(), None, corners, np.zeros(len(rays))
        )

    def set_moving(
        self, clip: Clip, lever: float, drift: tuple[float, ...], trails: list[Trail]
    ) -> "Path":
        """The same image motion from a lens `lever` scene distances ahead of its pivot, which
        drifts by (x, y) in each frame; or as an earlier fit found it, where its `trails` reach."""
        slide = np.outer(np.diff(clip.ticks), [*drift, 0])
        turns = (self.turns - np.cross([0, 0, 1], slide)) / [1 + lever, 1 + lever, 1]
        steps = np.hstack([turns, lever * np.cross(turns, [0, 0, 1]) + slide])
        for trail in trails:
            known = (clip.ticks[:-1] >= trail.ticks[0]) & (clip.ticks[1:] <= trail.ticks[-1])
            totals = np.vstack([np.zeros(6), np.hstack([trail.turns, trail.moves]).cumsum(0)])
            reached = np.column_stack([np.interp(clip.ticks, trail.ticks, x) for x in totals.T])
            steps[known] = np.diff(reached, axis=0)[known]
        return replace(self, turns=steps[:, :3], moves=steps[:, 3:])

    def trail(self, clip: Clip) -> Trail:
        moves = np.zeros_like(self.turns) if self.moves is None else self.moves * self.usual
        return Trail(clip.ticks, self.turns, moves)

    @cached_property
    def rotations(self) -> np.ndarray:
        return chain(self.turns)

    @cached_property
    def places(self) -> np.ndarray:
        if self.moves is None:
            return np.zeros((len(self.rotations), 3))
        steps = np.einsum("kij,kj->ki", self.rotations[:-1], self.moves)
        return np.vstack([np.zeros(3), steps.cumsum(0)])

    def stepped(self, step: np.ndarray) -> "Path":
        """Apply a solution of the normal equations, which speaks of each keyframe on its own."""
        poses = np.pad(step[:-1].reshape(len(self.turns), -1), ((1, 0), (0, 0)))
        turn, relative = poses[:, :3], Rotation.from_rotvec(self.turns)
        change = Rotation.from_rotvec(turn[1:] - relative.apply(turn[:-1], inverse=True))
        moves = self.moves
        if moves is not None:
            shift = np.einsum("kij,ki->kj", self.rotations[:-1], np.diff(poses[:, 3:], axis=0))
            moves = moves + shift + np.cross(moves, turn[:-1])
        return replace(
            self, turns=(relative * change).as_rotvec(), moves=moves, usual=self.usual + step[-1]
        )


@dataclass(frozen=True)
class Equations:
    """A path with its corners settled, and linearised there.

    `normal` is the upper triangle over the path's `unknowns`, the warp if free, and the gradient.
    """

    path: Path
    cost: float
    normal: np.ndarray
    unknowns: int

    @classmethod
    def of(
        cls, clip: Clip, path: Path, grid: WarpGrid, lens: np.ndarray, noise: float, free_lens: bool
    ) -> "Equations":
        poses = POSE * len(clip.ticks)
        normal = np.zeros((poses + 2 + free_lens * len(lens),) * 2)
        anchors, misses = path.rotations[clip.anchors], path.misses.copy()
        corners = np.empty((len(anchors), 4))
        corners[:, :3] = np.einsum(
            "nij,nj->ni", anchors, from_equidistant(path.corners[:, :2] * lens[0])
        )
        corners[:, 3] = path.corners[:, 2]
        model = Model(
            path.rotations,
            path.places,
            float(path.usual),
            lens,
            grid.layout,
            noise,
            min(noise, MAX_SIGMA),
        )
        cost = normal_equations(clip.starts, clip.frames, clip.seen, model, corners, misses, normal)
        ideal = to_equidistant(np.einsum("nij,ni->nj", anchors, corners[:, :3])) / lens[0]
        settled = replace(path, corners=np.column_stack([ideal, corners[:, 3]]), misses=misses)

        # The first keyframe fixes the world's axes, so its pose is not free.
        if path.moves is None:
            free = np.arange(POSE, len(normal))
            free = free[(free >= poses) | (free % POSE < 3)]
            return cls(
                settled, cost, normal.take(free, 0).take(free, 1), int((free <= poses).sum())
            )
        cost += _add_steadiness(clip, path, lens[0], normal)
        return cls(settled, cost, normal[POSE:, POSE:], poses + 1 - POSE)

    def eliminate(self, damping: float) -> "Remainder":
        n = self.unknowns
        own = self.normal[:n, :n].T.copy()
        own[np.diag_indices(n)] = own.diagonal() * (1 + damping) + 1e-3
        factor = np.linalg.cholesky(own)
        half = linalg.solve_triangular(factor, self.normal[:n, n:], lower=True, check_finite=False)
        rest = self.normal[n:, n:] - half.T @ half
        upper = np.triu(rest[:-1, :-1])
        return Remainder(upper + np.triu(upper, 1).T, rest[:-1, -1], self.path, factor, half)


def _add_steadiness(clip: Clip, path: Path, spread: float, normal: np.ndarray) -> float:
    """Add what is expected of the path to `normal`. Returns its cost.

    The path is measured against the spread, as it shows in the image. A narrower view gives the
    same parallax with a shorter path, so a prior on its true length would shrink the view.
    """
    steadiness, poses = clip.steadiness * (USUAL_SPREAD / spread) ** 2, POSE * len(clip.ticks)
    pull = steadiness @ path.places
    cost, free_lens = float((pull * path.places).sum()) / 2, len(normal) > poses + 2
    for axis in range(3):
        place = slice(3 + axis, poses, POSE)
        normal[place, place] += steadiness
        normal[place, -1] += pull[:, axis]
        if free_lens:
            normal[place, poses + 1] -= pull[:, axis] / spread
    if free_lens:
        normal[poses + 1, [poses + 1, -1]] += 2 * cost / spread**2, -2 * cost / spread
    return cost


@dataclass(frozen=True)
class Remainder:
    """What a clip says of the warp once its path is eliminated, and the means to recover that."""

    information: np.ndarray
    gradient: np.ndarray
    _path: Path
    _factor: np.ndarray
    _half: np.ndarray

    def path_after(self, warp_step: np.ndarray) -> Path:
        pull = self._half @ np.append(warp_step, 1)
        return self._path.stepped(
            -linalg.solve_triangular(self._factor, pull, "T", lower=True, check_finite=False)
        )
