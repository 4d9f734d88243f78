"""The motion from each keyframe to the next, from those two alone."""

import cv2
import numpy as np

from ..numerics.geometry import procrustes
from .observations import Observations
from .solver import Rig

# A track that moves less than this share of what the camera's turning would give it is carried
# along with the camera: a caption, a bonnet, dirt, or someone who is being followed.
CARRIED = 0.4


def bearings(seen: Observations, rig: Rig, which: np.ndarray | slice = slice(None)) -> np.ndarray:
    """Observations' rays, in the rig's axes."""
    points, cameras = seen.rows[which, :2], seen.cameras[which]
    rays = np.empty((len(points), 3))
    for camera, model in enumerate(rig.models):
        own = cameras == camera
        rays[own] = model.unproject(rig.parameters[camera], points[own]) @ rig.mounts[camera].T
    return rays


def pairs(seen: Observations, rays: np.ndarray, count: int) -> list[tuple[np.ndarray, np.ndarray]]:
    """For each of `count` keyframes but the last, the rays of landmarks in it and in the next."""
    linked = _linked(seen, rays)
    groups = (linked[seen.keyframes[linked] == k] for k in range(count - 1))
    return [(rays[group], rays[group + 1]) for group in groups]


def without_carried(seen: Observations, rig: Rig, count: int) -> Observations:
    """Without the tracks that stay put as the rest turn. They would pass for something orbited."""
    rays = bearings(seen, rig)
    linked = _linked(seen, rays)
    before, after, keyframes = rays[linked], rays[linked + 1], seen.keyframes[linked]
    steps = np.linalg.norm(before - after, axis=1)
    # Such tracks never leave the picture, so they can come to be nearly half of all.
    turns = np.empty((count - 1, 3, 3))
    for k in range(count - 1):
        own = np.flatnonzero(keyframes == k)
        own = own[steps[own] >= CARRIED * np.sort(steps[own])[len(own) * 3 // 4 :][:1].sum()]
        turns[k] = turn(before[own], after[own])
    turned = np.einsum("nij,nj->ni", turns[keyframes], after)
    moved, expected = (
        np.bincount(seen.landmarks[linked], np.linalg.norm(x - after, axis=1), len(seen.ids))
        for x in (before, turned)
    )
    return seen.where((moved >= CARRIED * expected)[seen.landmarks])


def turn(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """The rotation that takes most of the (n, 3) rays `after` to those `before`."""
    if len(before) < 3:
        return np.eye(3)
    weight = np.ones((len(before), 1))
    for _ in range(4):
        rotation = procrustes(after * weight, before)
        squares = np.square(after @ rotation.T - before).sum(1, keepdims=True)
        weight = 1 / (squares + np.sort(squares, 0)[len(squares) // 3] + 1e-12) ** 2
    return rotation


def travel(
    before: np.ndarray, after: np.ndarray, turn: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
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


def _linked(seen: Observations, rays: np.ndarray) -> np.ndarray:
    """The observations that the next one follows on from."""
    linked = (np.diff(seen.landmarks) == 0) & (np.diff(seen.keyframes) == 1)
    return np.flatnonzero(linked & np.isfinite(rays[1:, 2] + rays[:-1, 2]))
