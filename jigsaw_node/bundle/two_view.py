"""The motion from each keyframe to the next, from those two alone."""

from typing import NamedTuple

import cv2
import numpy as np

from ..numerics.geometry import procrustes
from ..numerics.statistics import MIN_SAMPLES, quantile_where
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


class Pairs(NamedTuple):
    """Row k has the landmarks in keyframe k that are in the next too, and is padded.

    Attributes:
        before, after: (K - 1, n, 3) their rays in each, 0 in the padding.
        landmarks: (K - 1, n), -1 in the padding.
    """

    before: np.ndarray
    after: np.ndarray
    landmarks: np.ndarray

    @classmethod
    def of(cls, seen: Observations, rig: Rig, count: int) -> "Pairs":
        rays, landmarks, linked = bearings(seen, rig), seen.landmarks, seen.linked
        linked = linked[np.isfinite(rays[linked, 2] + rays[linked + 1, 2])]
        linked = linked[np.argsort(seen.keyframes[linked], kind="stable")]
        sizes = np.bincount(seen.keyframes[linked], minlength=count - 1)
        used = np.arange(max(sizes.max(), 1)) < sizes[:, None]
        before, after = np.zeros((2, *used.shape, 3))
        pairs = cls(before, after, np.full(used.shape, -1))
        pairs.before[used], pairs.after[used] = rays[linked], rays[linked + 1]
        pairs.landmarks[used] = landmarks[linked]
        return pairs

    def turns(self, used: np.ndarray | None = None) -> np.ndarray:
        """The (K - 1, 3, 3) rotations that take most of the rays after to those before."""
        weights = used = self.landmarks >= 0 if used is None else used
        for _ in range(4):
            rotations = procrustes(self.after * weights[..., None], self.before)
            squares = np.square(self.after @ rotations.swapaxes(1, 2) - self.before).sum(2)
            weights = used / (squares + quantile_where(squares, used, 1 / 3)[:, None] + 1e-12) ** 2
        return np.where(used.sum(1)[:, None, None] < 3, np.eye(3), rotations)

    def travels(self, turns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The rotations and moves by the five-point algorithm, at a median inverse depth of 1."""
        rotations, moves = zip(*map(_travel, self.before, self.after, turns), strict=True)
        return np.array(rotations), np.array(moves)


def without_carried(seen: Observations, rig: Rig, count: int) -> Observations:
    """Without the tracks that stay put as the rest turn. They would pass for something orbited."""
    pairs = Pairs.of(seen, rig, count)
    used, steps = pairs.landmarks >= 0, np.linalg.norm(pairs.before - pairs.after, axis=2)
    # Such tracks never leave the picture, so they can come to be nearly half of all.
    turns = pairs.turns(used & (steps >= CARRIED * quantile_where(steps, used, 0.75)[:, None]))
    turned = np.linalg.norm(pairs.after @ turns.swapaxes(1, 2) - pairs.after, axis=2)
    moved, expected = (
        np.bincount(pairs.landmarks[used], x[used], len(seen.ids)) for x in (steps, turned)
    )
    return seen.where((moved >= CARRIED * expected)[seen.landmarks])


def _travel(
    before: np.ndarray, after: np.ndarray, turn: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    ahead = np.minimum(before[:, 2], after[:, 2]) > 0.3
    before, after = before[ahead], after[ahead]
    if len(before) < MIN_SAMPLES:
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
