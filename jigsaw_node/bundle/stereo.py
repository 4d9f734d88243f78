"""Landmarks that two cameras of a rig share: where to look for them, and adding what is found."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..numerics.geometry import median
from .initialisation import FIRST_NOISE
from .observations import VELOCITY, Observations, observation_rows
from .solver import Rig, Segment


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


def seek(segment: Segment, rig: Rig, keyframe: int, one: int, other: int) -> Sought:
    seen, (first, second) = segment.seen, (rig.models[k] for k in (one, other))
    own = np.flatnonzero((seen.keyframes == keyframe) & (seen.cameras == one))
    marks = seen.landmarks[own]
    anchors, depths = seen.keyframes[seen.starts[marks]], segment.landmarks[marks, 3:]
    baselines = segment.positions[anchors] - segment.positions[keyframe]
    world = np.einsum("nij,nj->ni", segment.rotations[anchors], segment.landmarks[marks, :3])
    in_rig = (world + depths * baselines) @ segment.rotations[keyframe]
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


class Found(NamedTuple):
    """The (n, 5) points where camera `other` saw what was `sought`, `lag` after the keyframe."""

    sought: Sought
    other: int
    points: np.ndarray
    lag: float


def with_matches(segment: Segment, rig: Rig, finds: list[Found]) -> Segment:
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
    ratio = median(known) if len(known) > 20 else 1.0
    return replace(
        segment,
        seen=Observations.grouped(*map(np.concatenate, zip(*parts, strict=True))),
        positions=segment.positions / ratio,
        landmarks=segment.landmarks * [1, 1, 1, ratio],
        scale=segment.scale * abs(ratio),
        noise=FIRST_NOISE,
    )
