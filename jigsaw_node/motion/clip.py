"""A short unbroken stretch of tracks, and the camera's path through it."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import linalg
from scipy.spatial.transform import Rotation

from ..geometry import best_turn, from_equidistant, to_equidistant, unit
from .equations import normal_equations
from .tracking import MIN_CORNERS, Tracks
from .trail import Trail, chain
from .warp import WarpGrid

# A keyframe is taken when the image has moved this many radii, or this many frames have passed.
KEY_STEP = 0.15
KEY_FRAMES = 6
MIN_KEYFRAMES = 6
SIGMA = 0.002
JERK = (0.3, 0.05)
# What a hand does in a frame time, in units of the scene's distance.
SPEED_DOUBT, ACCELERATION_DOUBT = 0.05, 0.0005


@dataclass(frozen=True)
class Clip:
    """Sightings at keyframes, as `normal_equations` takes them, in image radii."""

    ticks: np.ndarray
    starts: np.ndarray
    frames: np.ndarray
    seen: np.ndarray
    unrest: np.ndarray

    @cached_property
    def anchors(self) -> np.ndarray:
        return self.frames[self.starts[:-1]]

    @cached_property
    def steadiness(self) -> np.ndarray:
        """The inverse covariance of the keyframes' places, along one axis."""
        gaps = np.diff(self.ticks)[:, None]
        speed = np.diff(np.eye(len(self.ticks)), axis=0) / gaps
        acceleration = np.diff(speed, axis=0) / (gaps[1:] + gaps[:-1]) * 2
        return (
            speed.T @ speed / SPEED_DOUBT**2 + acceleration.T @ acceleration / ACCELERATION_DOUBT**2
        )


def cut_clips(tracks: Tracks, radius: float, centre: np.ndarray) -> list[Clip]:
    """Keyframes and their sightings, cut wherever too few corners carry over."""
    points = (tracks.points - centre) / radius
    # Velocity is for the shutter. A corner's own sighting is left out of it where possible.
    rate = np.diff(points, axis=0) / np.diff(tracks.ticks)[:, None, None]
    gap = np.full_like(points[:1], np.nan)
    into, out_of = np.concatenate([gap, rate]), np.concatenate([rate, gap])
    velocity = np.where(
        np.isnan(into), out_of, np.where(np.isnan(out_of), into, (into + out_of) / 2)
    )
    sightings = np.concatenate([points, velocity], 2)
    visible = np.isfinite(sightings[..., 2])

    bend = np.linalg.norm(out_of - into, axis=2)
    speed = np.nansum(np.linalg.norm(velocity, axis=2), 1) / np.maximum(visible.sum(1), 1)
    known = np.isfinite(bend).sum(1)
    unrest = np.column_stack(
        [np.where(known > 0, np.nansum(bend, 1) / np.maximum(known, 1), speed), speed]
    )

    steps, runs, gone = tracks.steps() / radius, [[0]], 0.0
    for t in range(1, len(points)):
        gone += steps[t]
        last = runs[-1][-1]
        thinning = (
            t + 1 == len(points)
            or (visible[last] & visible[t + 1]).sum() < 0.6 * visible[last].sum()
        )
        if (visible[last] & visible[t]).sum() < 2 * MIN_CORNERS:
            runs.append([t])
        elif gone + steps[t] / 2 >= KEY_STEP or t - last >= KEY_FRAMES or thinning:
            runs[-1].append(t)
        else:
            continue
        gone = 0.0

    clips = []
    for keys in runs:
        if len(keys) >= MIN_KEYFRAMES:
            used = visible[keys].T & (visible[keys].sum(0) >= 2)[:, None]
            corner, frame = np.nonzero(used)
            starts = np.concatenate([[0], np.flatnonzero(np.diff(corner)) + 1, [len(corner)]])
            seen = sightings[np.array(keys)[frame], corner]
            clips.append(
                Clip(tracks.ticks[keys], starts, np.ascontiguousarray(frame), seen, unrest[keys])
            )
    return clips


@dataclass(frozen=True)
class Path:
    """The camera's motion and the corners. Each is relative to one keyframe, and the corners are
    in ideal places, so that a change of the field of view changes them all in proportion.

    Attributes:
        turns: (K - 1, 3) rotation vector from each keyframe to the next.
        moves: (K - 1, 3) the same for the lens's place, or None for a camera that only turns.
        corners: (n, 3) ideal x and y in the first keyframe that saw each, and nearness.
    """

    turns: np.ndarray
    moves: np.ndarray | None
    corners: np.ndarray
    misses: np.ndarray
    jerks: np.ndarray
    usual: float = 1.0

    @classmethod
    def guess(cls, clip: Clip, spread: float) -> "Path":
        rays = from_equidistant(clip.seen[:, :2] * spread)
        follows = np.ones(len(rays), bool)
        follows[clip.starts[:-1]] = False
        later = np.flatnonzero(follows)
        pairs = (later[clip.frames[later] == k] for k in range(1, len(clip.ticks)))
        turns = Rotation.from_matrix([best_turn(rays[pair], rays[pair - 1]) for pair in pairs])
        first = clip.seen[clip.starts[:-1], :2]
        return cls(
            turns.as_rotvec(),
            None,
            np.column_stack([first, np.ones(len(first))]),
            np.zeros(len(rays)),
            np.zeros((len(clip.ticks), 2)),
        )

    def swung(self, lever: float) -> "Path":
        """The same image motion from a lens `lever` scene distances ahead of its pivot."""
        turns = self.turns / [1 + lever, 1 + lever, 1]
        return replace(self, turns=turns, moves=lever * np.cross(turns, [0, 0, 1]))

    def recalled(self, clip: Clip, trails: list["Trail"]) -> "Path":
        """This path, with the steps that an earlier fit covered taken from that fit."""
        assert self.moves is not None
        steps = np.hstack([self.turns, self.moves])
        for trail in trails:
            known = (clip.ticks[:-1] >= trail.ticks[0]) & (clip.ticks[1:] <= trail.ticks[-1])
            totals = np.vstack([np.zeros(6), np.hstack([trail.turns, trail.moves]).cumsum(0)])
            reached = np.column_stack(
                [np.interp(clip.ticks, trail.ticks, axis) for axis in totals.T]
            )
            steps[known] = np.diff(reached, axis=0)[known]
        return replace(self, turns=steps[:, :3], moves=steps[:, 3:])

    def trail(self, clip: Clip) -> "Trail":
        moves = np.zeros_like(self.turns) if self.moves is None else self.moves * self.usual
        return Trail(clip.ticks, self.turns, moves)

    @cached_property
    def rotations(self) -> np.ndarray:
        """(K, 3, 3) camera to world."""
        return chain(self.turns)

    @cached_property
    def places(self) -> np.ndarray:
        if self.moves is None:
            return np.zeros((len(self.rotations), 3))
        steps = np.einsum("kij,kj->ki", self.rotations[:-1], self.moves)
        return np.vstack([np.zeros(3), steps.cumsum(0)])

    def stepped(self, step: np.ndarray) -> "Path":
        """Apply a solution of the normal equations, which speaks of each keyframe on its own."""
        usual, step = self.usual + step[-1], step[:-1]
        step = np.concatenate([np.zeros(3 if self.moves is None else 6), step]).reshape(
            len(self.jerks), -1
        )
        turn, relative = step[:, :3], Rotation.from_rotvec(self.turns)
        change = Rotation.from_rotvec(turn[1:] - relative.inv().apply(turn[:-1]))
        moves = self.moves
        if moves is not None:
            shift = np.einsum("kij,ki->kj", self.rotations[:-1], np.diff(step[:, 3:6], axis=0))
            moves = moves + shift + np.cross(moves, turn[:-1])
        return Path(
            (relative * change).as_rotvec(),
            moves,
            self.corners,
            self.misses,
            self.jerks + step[:, -2:],
            usual,
        )


@dataclass(frozen=True)
class Equations:
    """One clip, linearised. `normal` is over the free poses, the warp if free, and the gradient."""

    path: Path
    cost: float
    misses: np.ndarray
    normal: np.ndarray
    poses: int

    @classmethod
    def of(
        cls, clip: Clip, path: Path, grid: WarpGrid, lens: np.ndarray, noise: float, free_lens: bool
    ) -> "Equations":
        size = 8 * len(clip.ticks) + 1
        normal = np.zeros((size + free_lens * len(lens) + 1,) * 2)
        anchors = path.rotations[clip.anchors]
        corners = np.empty((len(anchors), 4))
        corners[:, :3] = np.einsum(
            "nij,nj->ni", anchors, from_equidistant(path.corners[:, :2] * lens[0])
        )
        corners[:, 3] = path.corners[:, 2]
        misses = path.misses.copy()
        layout = np.array([grid.cells, grid.extent, grid.pitch], float)
        motion = (
            path.rotations,
            path.places,
            path.jerks,
            lens,
            layout,
            noise,
            min(noise, SIGMA),
            path.usual,
        )
        cost = normal_equations(
            clip.starts, clip.frames, clip.seen, *motion, corners, misses, normal
        )
        ideal = to_equidistant(unit(np.einsum("nij,ni->nj", anchors, corners[:, :3]))) / lens[0]
        settled = replace(path, corners=np.column_stack([ideal, corners[:, 3]]), misses=misses)

        pull = clip.steadiness @ path.places
        for axis in range(3):
            place = slice(3 + axis, size - 1, 8)
            normal[place, place] += clip.steadiness
            normal[place, -1] += pull[:, axis]
        firm = (clip.unrest @ JERK + 1e-5) ** -2
        for axis in range(2):
            jerk = np.arange(6 + axis, size - 1, 8)
            normal[jerk, jerk] += firm
            normal[jerk, -1] += firm * path.jerks[:, axis]
        cost += float(firm @ (path.jerks**2).sum(1)) / 2
        free = np.arange(6, len(normal))
        if path.moves is None:
            free = free[(free >= size) | (free % 8 < 3) | (free % 8 > 5)]
        cost += float((pull * path.places).sum()) / 2
        return cls(
            settled, cost, misses, normal.take(free, 0).take(free, 1), int((free < size).sum())
        )

    def reduce(self, damping: float) -> tuple[np.ndarray, np.ndarray]:
        """Eliminate the poses. Returns R, the equations that remain (upper triangle), and S,
        such that the poses' step is -S @ [the warp's step, 1]."""
        n = self.poses
        own = self.normal[:n, :n].copy()
        own[np.diag_indices(n)] = own.diagonal() * (1 + damping) + 1e-3
        factor = linalg.cholesky(own, check_finite=False)
        half = linalg.solve_triangular(factor, self.normal[:n, n:], "T", check_finite=False)
        return self.normal[n:, n:] - half.T @ half, (factor, half)

    def step(self, solved: tuple[np.ndarray, np.ndarray], warp_step: np.ndarray) -> Path:
        factor, half = solved
        return self.path.stepped(
            -linalg.solve_triangular(factor, half @ np.append(warp_step, 1), check_finite=False)
        )
