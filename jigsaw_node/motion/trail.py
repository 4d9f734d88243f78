"""How a camera moved through one clip."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation


@dataclass(frozen=True)
class Trail:
    """From each of K keyframes to the next, in the camera's axes at the first of the two.

    Attributes:
        ticks: (K,) frame numbers.
        turns: (K - 1, 3) rotation vectors.
        moves: (K - 1, 3) moves of the lens, in units of the scene's usual distance.
    """

    ticks: np.ndarray
    turns: np.ndarray
    moves: np.ndarray

    def in_axes(self, turn: np.ndarray) -> "Trail":
        """The same motion for rays that have become `rays @ turn.T`, mirrored or not."""
        return Trail(self.ticks, self.turns @ turn.T * np.linalg.det(turn), self.moves @ turn.T)


def chain(turns: np.ndarray) -> np.ndarray:
    """(K, 3, 3) rotations from the camera at each keyframe to the camera at the first."""
    rotations, reach = Rotation.from_rotvec(np.vstack([np.zeros(3), turns])).as_matrix(), 1
    while reach < len(rotations):
        rotations[reach:], reach = rotations[:-reach] @ rotations[reach:], 2 * reach
    return rotations
