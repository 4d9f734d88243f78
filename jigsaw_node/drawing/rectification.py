"""Rotate a stereo pair's pictures so that each point of the scene is on the same row in both."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from ..errors import InputError
from ..model.lens import Lens
from ..model.signal_map import SignalMap
from .viewport import Viewport, filled_viewport


@dataclass(frozen=True, eq=False)
class Rectification:
    """What `cv2.stereoRectify` gives with zero disparity at infinity, but for fisheyes too.

    Attributes:
        viewport: The rectified picture, which is the same for both cameras.
        rotations: (2, 3, 3) from each camera's axes to the picture's.
        offset: (3,) from the first camera to the second in the picture's axes: along x or y.
    """

    viewport: Viewport
    rotations: np.ndarray
    offset: np.ndarray

    @property
    def projections(self) -> np.ndarray:
        """(2, 3, 4) from a point about the first camera, in the picture's axes, to pixels."""
        return self.viewport.matrix @ np.array([np.eye(3, 4), np.c_[np.eye(3), -self.offset]])

    @property
    def matrices(self) -> dict[str, Any]:
        """By OpenCV's names. `Q` takes (x, y, disparity, 1) to a point."""
        (cx, cy), focal = self.viewport.centre, self.viewport.scale[0]
        rows = [[1, 0, 0, -cx], [0, 1, 0, -cy], [0, 0, 0, focal], [0, 0, 1 / self.offset.sum(), 0]]
        values = [*self.rotations, *self.projections, np.array(rows)]
        return dict(zip(("R1", "R2", "P1", "P2", "Q"), values, strict=True))


def rectify_map(signal_map: SignalMap) -> Rectification:
    """Rectify a map's first two cameras, or raise `InputError` with the reason."""
    indices = range(len(signal_map.cameras))[:2]
    return rectify({i: signal_map.lens(i) for i in indices}, signal_map.known_positions())


def rectify(lenses: Mapping[int, Lens], positions: np.ndarray | None) -> Rectification:
    """The same for the first two of `lenses`, which are keyed by their rows of `positions`."""
    if len(lenses) < 2:
        raise InputError("a stereo pair needs two cameras, and there is one")
    if positions is None:
        raise InputError("the translation between the first two cameras is not estimated")
    (left, first), (right, second), *_ = lenses.items()
    baseline = positions[right] - positions[left]
    if not np.linalg.norm(baseline) > 0:
        raise InputError("the baseline between the first two cameras is not known in full")
    # The rotations depend on neither lens, so OpenCV is given ideal ones.
    ideal, none = np.eye(3), np.zeros(5)
    pose = second.rotation.T @ first.rotation, -second.rotation.T @ baseline[:, None]
    rotations = np.array(cv2.stereoRectify(ideal, none, ideal, none, (2, 2), *pose)[:2])
    if not (first.shows(rotations[0, 2]) and second.shows(rotations[1, 2])):
        raise InputError("the first two cameras do not both look out across their baseline")

    pair, map_from_picture = (first, second), first.rotation @ rotations[0].T
    focal = np.full(2, np.mean([first.focal, second.focal]))
    middles = [x.rotation @ x.unproject((np.array(x.size) - 1) / 2) for x in pair]
    middle = sum(middles) @ map_from_picture
    centre = (np.array(first.size) - 1) / 2 - focal * middle[:2] / middle[2]
    viewport = Viewport("pinhole", first.size, focal, centre, map_from_picture)
    viewport = filled_viewport(viewport, pair, (np.array(first.size) - 1) / 2) or viewport
    offset = baseline @ map_from_picture
    return Rectification(viewport, rotations, np.where(abs(offset) == abs(offset).max(), offset, 0))
