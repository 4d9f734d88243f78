"""A segment's first trajectory. The danger is a false minimum, so several starts compete."""

from dataclasses import replace

import cv2
import numpy as np

from ..numerics.geometry import chain, procrustes, rotation_matrices, rotation_vectors
from .camera_model import POSITION
from .equations import POSE
from .observations import Observations
from .solver import Gaussian, Linearised, Rig, Segment, adjust

# Observations a keyframe on which the starts compete, and the gain for each that ends a trial.
TRIAL_OBSERVATIONS, TRIAL_TOLERANCE = 60, 1e-2
# The noise, in whitened units, under which a start's landmarks are first placed.
FIRST_NOISE = 30.0


def initialise(
    times: np.ndarray, seen: Observations, rig: Rig, prior: Gaussian | None = None, width: int = 0
) -> tuple[Rig, Linearised]:
    """The best of a turn on the spot, a chain of essential matrices, and the better one's twin
    with near and far swapped, each roughly adjusted on a part of the observations."""
    stride = max(round(len(seen.rows) / (TRIAL_OBSERVATIONS * len(times))), 1)
    some = seen.where((seen.landmarks % stride == 0) | _scarce(seen, stride))
    pairs = _pairs(some, _bearings(some, rig), len(times))
    turns = np.array([_turn(*pair) for pair in pairs])
    travels = zip(*(_travel(*pair, turn) for pair, turn in zip(pairs, turns, strict=True)), strict=True)

    def tried(turns: np.ndarray, moves: np.ndarray, rig: Rig) -> tuple[Rig, Linearised]:
        start = along(times, some, rig, *_trajectory(turns, moves), FIRST_NOISE)
        found, (fit,) = adjust([start], rig, prior, width, 25, TRIAL_TOLERANCE)
        return found, replace(fit, segment=_in_front(fit.segment, found))

    trials = [tried(turns, np.zeros((len(turns), 3)), rig), tried(*map(np.array, travels), rig)]
    best = _best(trials, prior)
    trials.append(tried(*_reversed(best[1].segment, best[0]), rig))
    rig, fit = best = _best(trials, prior)
    DEBUG.append(([round(t[1].noise,2) for t in trials], [t is best for t in trials].index(True)))
    return rig, fit

DEBUG=[]

def along(
    times: np.ndarray,
    seen: Observations,
    rig: Rig,
    rotations: np.ndarray,
    positions: np.ndarray,
    noise: float,
) -> Segment:
    """A segment with this trajectory, and its landmarks placed to suit."""
    directions = np.nan_to_num(_bearings(seen, rig)[seen.starts[:-1]], nan=3**-0.5)
    landmarks = np.column_stack([directions, np.ones(len(directions))])
    segment = Segment(times, seen, rotations, positions, landmarks, max(noise, FIRST_NOISE))
    return replace(Linearised.at(segment, rig, 0).segment, noise=noise)


def _scarce(seen: Observations, stride: int) -> np.ndarray:
    """The observations of landmarks that a keyframe cannot spare."""
    poor = np.bincount(seen.keyframes)[seen.keyframes] < TRIAL_OBSERVATIONS * stride / 3
    return np.logical_or.reduceat(poor, seen.starts[:-1])[seen.landmarks]


def _bearings(seen: Observations, rig: Rig) -> np.ndarray:
    """Each observation's ray, in the rig's axes."""
    rays = np.empty((len(seen.rows), 3))
    for camera, model in enumerate(rig.models):
        own = seen.cameras == camera
        rays[own] = model.unproject(rig.parameters[camera], seen.rows[own, :2]) @ rig.mounts[camera].T
    return rays


def _pairs(seen: Observations, rays: np.ndarray, count: int) -> list[tuple[np.ndarray, np.ndarray]]:
    """For each keyframe but the last, the rays of landmarks in it and in the next."""
    linked = (np.diff(seen.landmarks) == 0) & (np.diff(seen.keyframes) == 1)
    linked = np.flatnonzero(linked & np.isfinite(rays[1:, 2] + rays[:-1, 2]))
    groups = (linked[seen.keyframes[linked] == k] for k in range(count - 1))
    return [(rays[group], rays[group + 1]) for group in groups]


def _turn(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """The rotation that takes most of `after` to `before`."""
    if len(before) < 3:
        return np.eye(3)
    weight = np.ones((len(before), 1))
    for _ in range(3):
        turn = procrustes(after * weight, before)
        squares = np.square(after @ turn.T - before).sum(1, keepdims=True)
        weight = 1 / (squares + squares.mean() / 4 + 1e-12) ** 2
    return turn


def _travel(before: np.ndarray, after: np.ndarray, turn: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rotation and the move by the five-point algorithm, at a median inverse depth of 1."""
    ahead = np.minimum(before[:, 2], after[:, 2]) > 0.3
    before, after = before[ahead], after[ahead]
    if len(before) < 8:
        return turn, np.zeros(3)
    parallax = float(np.median(np.linalg.norm(after @ turn.T - before, axis=1)))
    planes = (rays[:, :2] / rays[:, 2:] for rays in (after, before))
    essential, inliers = cv2.findEssentialMat(
        *planes, np.eye(3), cv2.USAC_FAST, 0.99, max(parallax / 5, 1e-4), 30
    )
    if essential is None:
        return turn, np.zeros(3)
    *rotations, move = cv2.decomposeEssentialMat(essential[:3])
    rotation, move = max(rotations, key=np.trace), move.ravel()
    turned = after @ rotation.T
    across = np.cross(turned, move)
    depths = (np.cross(turned, before) * across).sum(1) / (np.square(across).sum(1) + 1e-9)
    return rotation, move * np.median(depths[inliers.ravel() > 0])


def _trajectory(turns: np.ndarray, moves: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """From each keyframe's rotation and move to the next, in its own axes."""
    rotations = chain(turns)
    steps = np.einsum("kij,kj->ki", rotations[:-1], moves)
    return rotations, np.vstack([np.zeros(3), steps.cumsum(0)])


def steps_of(segment: Segment) -> tuple[np.ndarray, np.ndarray]:
    """The reverse of `_trajectory`."""
    back = segment.rotations[:-1].swapaxes(1, 2)
    moves = np.einsum("kij,kj->ki", back, np.diff(segment.positions, axis=0))
    return back @ segment.rotations[1:], moves


def _reversed(segment: Segment, rig: Rig) -> tuple[np.ndarray, np.ndarray]:
    """Steps that move the middle of the picture alike, but with the opposite parallax."""
    (turns, moves), axis = steps_of(segment), rig.mounts[0, :, 2]
    moves = moves * np.median(segment.landmarks[:, 3])
    sideways = moves - np.outer(moves @ axis, axis)
    extra = 2 * np.cross(axis, sideways)
    return rotation_matrices(rotation_vectors(turns) + extra), moves - 2 * sideways


def _in_front(segment: Segment, rig: Rig) -> Segment:
    """Depths and positions can change sign together, unless a baseline says otherwise."""
    if np.median(segment.landmarks[:, 3]) > 0 or rig.parameters[:, POSITION : POSITION + 3].any():
        return segment
    return replace(segment, positions=-segment.positions, landmarks=segment.landmarks * [1, 1, 1, -1])


def _best(trials: list[tuple[Rig, Linearised]], prior: Gaussian | None) -> tuple[Rig, Linearised]:
    noise = min(fit.noise for _, fit in trials)

    def cost(trial: tuple[Rig, Linearised]) -> float:
        rig, fit = trial
        own = Linearised.at(replace(fit.segment, noise=noise), rig, 0).cost
        return own + (prior.cost(rig.parameters.ravel()) if prior else 0)

    return min(trials, key=cost)
