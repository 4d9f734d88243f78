"""Landmarks that two cameras of a rig share: where to look for them, and adding what is found."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..numerics.statistics import MIN_SAMPLES, median
from .camera_model import DELAY, ROTATION
from .initialisation import FIRST_NOISE
from .observations import VELOCITY, Observations, observation_rows
from .solver import Rig, Segment
from .two_view import bearings


class Sought(NamedTuple):
    """Landmarks of one camera that another should see in a keyframe. Points are in its pixels.

    Attributes:
        observations: (n,) the first camera's, in that keyframe.
        points: (n, 2) where the other should see them.
        distant: The same if they were infinitely far.
        shapes: (n, 2, 2) from a step in the first's picture to one in the other's.
    """

    observations: np.ndarray
    points: np.ndarray
    distant: np.ndarray
    shapes: np.ndarray


def _in_rig(segment: Segment, observations: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Their landmarks in the rig's axes at their keyframes: (n, 3) vectors, and the (n, 1)
    inverse depths in units of those."""
    seen = segment.seen
    marks, keyframes = seen.landmarks[observations], seen.keyframes[observations]
    anchors, depths = seen.keyframes[seen.starts[marks]], segment.landmarks[marks, 3:]
    world = np.einsum("nij,nj->ni", segment.rotations[anchors], segment.landmarks[marks, :3])
    world += depths * (segment.positions[anchors] - segment.positions[keyframes])
    return np.einsum("ni,nij->nj", world, segment.rotations[keyframes]), depths


def apart(segment: Segment, rig: Rig) -> Rig:
    """A rig whose cameras were at one point, moved and turned to suit the landmarks that they
    share. The adjuster would take such disparities for outliers."""
    seen, count = segment.seen, len(rig.models)
    shared = np.flatnonzero(seen.shared)
    expected, depths = _in_rig(segment, shared)
    lengths = np.linalg.norm(expected, axis=1, keepdims=True)
    expected, rays = expected / lengths, np.nan_to_num(bearings(seen, rig, shared))
    across = np.eye(3) - expected[:, :, None] * expected[:, None]
    own = np.dstack(
        [np.cross(np.eye(3), expected[:, None]), -across * (depths / lengths)[..., None]]
    )
    firsts = seen.cameras[seen.starts[seen.landmarks[shared]]]
    signs = np.eye(count)[seen.cameras[shared]] - np.eye(count)[firsts]
    slopes = np.einsum("nc,nij->nicj", signs[:, 1:], own).reshape(len(shared), 3, 6 * (count - 1))
    step, misses = np.zeros(slopes.shape[2]), rays - expected
    for _ in range(10 * (len(shared) > 2 * MIN_SAMPLES)):
        squares = np.square(misses - slopes @ step).sum(1)
        weighed = slopes / (squares + median(squares) + 1e-12)[:, None, None]
        information = np.einsum("nij,nik->jk", weighed, slopes) + np.eye(len(step))
        step = np.linalg.solve(information, np.einsum("nij,ni->j", weighed, misses))
    parameters = rig.parameters.copy()
    parameters[1:, ROTATION:DELAY] += step.reshape(-1, 6)
    return replace(rig, parameters=parameters)


def seek(segment: Segment, rig: Rig, keyframe: int, one: int, other: int) -> Sought:
    seen, (first, second) = segment.seen, (rig.models[k] for k in (one, other))
    own = np.flatnonzero((seen.keyframes == keyframe) & (seen.cameras == one))
    in_rig, depths = _in_rig(segment, own)
    rays = in_rig - depths * rig.positions[one]
    here = (
        first.project(rig.parameters[one], rays @ rig.mounts[one])[1][..., :3] @ rig.mounts[one].T
    )
    near, slopes = second.project(
        rig.parameters[other], (in_rig - depths * rig.positions[other]) @ rig.mounts[other]
    )
    far = second.project(rig.parameters[other], rays @ rig.mounts[other])[0]
    inside = (np.abs(near) < second.grid[:2]).all(1) & np.isfinite(far[:, 0])
    shapes = slopes[inside, :, :3] @ rig.mounts[other].T @ np.linalg.pinv(here[inside])
    near, far = (second.pixels(points[inside]) for points in (near, far))
    return Sought(own[inside], near, far, shapes * second.radius / first.radius)


class Matches(NamedTuple):
    """The (n, 5) points where camera `other` saw what was `sought`, `lag` after the keyframe."""

    sought: Sought
    other: int
    points: np.ndarray
    lag: float


def with_matches(segment: Segment, rig: Rig, finds: list[Matches]) -> Segment:
    """With the matches as further observations, and at the scale that their disparities show."""
    seen, ratios = segment.seen, [np.empty(0)]
    parts = [(seen.ids[seen.landmarks], seen.keyframes, seen.cameras, seen.rows)]
    for sought, other, points, lag in finds:
        good = np.isfinite(points[:, 0])
        own, shapes, points = sought.observations[good], sought.shapes[good], points[good]
        radii = np.array([model.radius for model in rig.models])[seen.cameras[own], None, None]
        motion = (
            seen.rows[own, VELOCITY : VELOCITY + 4].reshape(-1, 2, 2) * radii
        ) @ shapes.swapaxes(1, 2)
        rows = observation_rows(
            rig.models[other], points, motion.reshape(-1, 4), np.full(len(own), lag)
        )
        parts.append(
            (seen.ids[seen.landmarks[own]], seen.keyframes[own], np.full(len(own), other), rows)
        )
        expected = (sought.points - sought.distant)[good]
        along = (expected * (points[:, :2] - sought.distant[good])).sum(1)
        squares = np.square(expected).sum(1)
        ratios.append(along[squares > 0.01] / squares[squares > 0.01])
    known = np.concatenate(ratios)
    ratio = median(known) if len(known) > 2 * MIN_SAMPLES else 1.0
    return replace(
        segment,
        seen=Observations.grouped(*map(np.concatenate, zip(*parts, strict=True))),
        positions=segment.positions / ratio,
        landmarks=segment.landmarks * [1, 1, 1, ratio],
        scale=segment.scale * abs(ratio),
        noise=FIRST_NOISE,
    )
