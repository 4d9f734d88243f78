"""Film a generated landscape through any rays, from any pose."""

from collections.abc import Iterator

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from .optics import wander
from .painting import paint

NOISE_LEVELS = 2.0  # Standard deviation of a decent webcam's noise, in grey levels.
WALLS_M = np.array([2.8, 1.4, 2.4], np.float32)  # From the middle of a living room.
ARM_M = 0.12  # From the wrist to the lens.
SWAY_M = 0.05  # RMS wander of the wrist along each axis.
READOUT_FRAMES = 0.75  # From the first row to the last.


class Scene:
    """A landscape all around the camera. The same seed gives the same scene and noise."""

    def __init__(self, seed: int = 0) -> None:
        self._seed = seed
        self._rng = np.random.default_rng([seed, 2])
        self._panoramas: dict[int, np.ndarray] = {}

    def photograph(self, rays: np.ndarray, pose: Rotation) -> np.ndarray:
        """One (H, W, 3) uint8 BGR frame through (H, W, 3) rays, with sensor noise."""
        directions = np.asarray(rays, np.float32) @ pose.as_matrix().T.astype(np.float32)
        return self._expose(_sample(self._panorama(rays), directions))

    def film(
        self, rays: np.ndarray, poses: Rotation, handheld: bool = False
    ) -> Iterator[np.ndarray]:
        """One frame a pose.

        With `handheld` the scene is painted on the walls of a room and the lens swings about a
        swaying wrist (parallax), rows are read one after another (rolling shutter), and the gain
        chases the mean brightness (auto exposure).
        """
        rays = np.asarray(rays, np.float32)
        if not handheld:
            yield from (self.photograph(rays, poses[index]) for index in range(len(poses)))
            return
        panorama, turns = self._panorama(rays), poses.as_matrix().astype(np.float32)
        rates = np.gradient(turns, axis=0) if len(turns) > 1 else 0 * turns
        delay = READOUT_FRAMES * np.linspace(-0.5, 0.5, len(rays), dtype=np.float32)[:, None, None]
        rng = np.random.default_rng([self._seed, 3])  # Every camera of a rig sways alike.
        wrists = SWAY_M * np.stack([wander(len(turns), (80, 300), rng) for _ in range(3)], 1)
        gain = 1.0
        for turn, rate, wrist in zip(turns, rates, wrists.astype(np.float32), strict=True):
            directions = rays @ turn.T + delay * (rays @ rate.T)
            light = _sample(panorama, _on_walls(wrist + ARM_M * turn[:, 2], directions))
            gain *= (125 / (gain * float(light.mean()))) ** 0.1
            yield self._expose(gain * light)

    def _panorama(self, rays: np.ndarray) -> np.ndarray:
        """The painting at about these rays' resolution, so that it does not alias."""
        step = np.median(np.linalg.norm(np.diff(rays[len(rays) // 2], axis=0), axis=1))
        painting = paint(self._seed)
        height = min(round(np.pi / step), len(painting))
        if height not in self._panoramas:
            reduced = cv2.resize(painting, (2 * height, height), interpolation=cv2.INTER_AREA)
            wrapped = cv2.copyMakeBorder(reduced, 0, 0, 1, 1, cv2.BORDER_WRAP)
            self._panoramas[height] = wrapped.astype(np.float32)
        return self._panoramas[height]

    def _expose(self, light: np.ndarray) -> np.ndarray:
        light += NOISE_LEVELS * self._rng.standard_normal(light.shape, np.float32)
        return np.rint(light.clip(0, 255)).astype(np.uint8)


def _on_walls(eye: np.ndarray, directions: np.ndarray) -> np.ndarray:
    """Where lines of sight from `eye` meet the room."""
    nearness = directions / (np.copysign(WALLS_M, directions) - eye)
    nearest = np.maximum(np.maximum(nearness[..., 0], nearness[..., 1]), nearness[..., 2])
    return eye + directions / nearest[..., None]


def _sample(panorama: np.ndarray, directions: np.ndarray) -> np.ndarray:
    """Look up an equirectangular picture that has one wrapped column on each side."""
    x, y, z = np.moveaxis(directions, -1, 0).copy()
    per_radian = len(panorama) / np.pi
    column = (np.arctan2(x, z) + np.pi) * per_radian + 0.5
    row = np.arctan2(np.sqrt(x * x + z * z), -y) * per_radian - 0.5
    return cv2.remap(panorama, column, row, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
