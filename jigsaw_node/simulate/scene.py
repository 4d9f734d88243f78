"""Film a generated landscape through any rays, from any pose."""

from collections.abc import Callable, Iterator
from itertools import repeat

import cv2
import numpy as np
from scipy.spatial.transform import Rotation
from scipy.special import ndtri

from .movement import Movement
from .painting import paint, paint_things, resized

NOISE_LEVELS = 2.0  # Standard deviation of a decent webcam's noise, in grey levels.
ROOM_M = (2.8, 1.4, 2.4)  # From the middle of a living room to its walls, along x, y and z.
HALL_M = (5.5, 1.4, 4.5)  # Room enough to walk or drive in.
READOUT_FRAMES = 0.75  # From the first row to the last.
PASSING_DEG = ((0, 1.1, 0.2), (0.7, -0.4, 0), (-0.5, -0.6, 0.3))  # Each drift's rotation a frame.
MAX_ROWS = 4096  # Of the panorama: as sharp as a 70-degree lens on 1,800 pixels.
OPAQUE_LEVEL = 110  # Every balloon is this bright in some channel. Anything darker is its edge.

PanoramaMaker = Callable[[int], np.ndarray]

# Looking up random bytes is many times quicker than drawing normal numbers.
_NOISE = (NOISE_LEVELS * ndtri((np.arange(256) + 0.5) / 256)).astype(np.float32)


class Scene:
    """A landscape all around the camera. The same seed gives the same scene and noise."""

    def __init__(self, seed: int = 0) -> None:
        self._seed = seed
        self._rng = np.random.default_rng([seed, 2])
        self._panoramas: dict[tuple[PanoramaMaker, int], np.ndarray] = {}

    def photograph(self, rays: np.ndarray, pose: Rotation) -> np.ndarray:
        """One (H, W, 3) uint8 BGR frame through (H, W, 3) rays, with sensor noise."""
        directions = np.asarray(rays, np.float32) @ pose.as_matrix().T.astype(np.float32)
        return self._expose(_sample(self._panorama(rays), directions))

    def film(
        self,
        rays: np.ndarray | Iterator[np.ndarray],
        poses: Rotation,
        handheld: bool = False,
        positions: np.ndarray | None = None,
        walls_m: tuple[float, float, float] = ROOM_M,
    ) -> Iterator[np.ndarray]:
        """One frame a pose, through the same rays or through an iterator's next.

        With (T, 3) `positions` the scene is painted on the walls of a room, so there is parallax.
        With `handheld` rows are read one after another (rolling shutter), the gain chases the mean
        brightness (auto exposure), and the positions default to those of a swaying hand.
        """
        if handheld and positions is None:
            positions = Movement(seed=self._seed).hand(np.arange(len(poses)), poses)
        lenses = rays if isinstance(rays, Iterator) else repeat(np.asarray(rays, np.float32))
        if positions is None:
            yield from (self.photograph(next(lenses), poses[index]) for index in range(len(poses)))
            return
        matrices = np.dstack([poses.as_matrix(), positions]).astype(np.float32)
        rates = np.gradient(matrices, axis=0) if len(matrices) > 1 else 0 * matrices
        gain = 1.0
        for lens, pose, rate in zip(lenses, matrices, rates, strict=False):
            delays = np.linspace(-0.5, 0.5, len(lens), dtype=np.float32)[:, None, None]
            row_poses = pose + handheld * READOUT_FRAMES * delays * rate
            directions = row_poses[:, :, :3] @ lens.transpose(0, 2, 1)
            seen = _on_walls(row_poses[:, :, 3:], directions, np.array(walls_m, np.float32))
            light = _sample(self._panorama(lens), seen.transpose(0, 2, 1))
            if handheld:
                gain *= (125 / (gain * float(light.mean()))) ** 0.1
            yield self._expose(gain * light)

    def watch(self, rays: np.ndarray, times: np.ndarray) -> Iterator[np.ndarray]:
        """What a fixed camera sees at `times`, in frames, as balloons drift by in three winds."""
        rays = np.asarray(rays, np.float32)
        backdrop = _sample(self._panorama(rays), rays)
        things = self._panorama(rays, paint_things)
        for time in times:
            light = backdrop
            for drift in Rotation.from_rotvec(np.multiply(PASSING_DEG, time + 100), degrees=True):
                layer = _sample(things, rays @ drift.as_matrix().astype(np.float32))
                cover = np.minimum(layer.max(2, keepdims=True) / OPAQUE_LEVEL, 1)
                light = layer + (1 - cover) * light
            yield self._expose(light)

    def _panorama(self, rays: np.ndarray, painter: PanoramaMaker = paint) -> np.ndarray:
        """The painting at about these rays' resolution, so that it does not alias."""
        step = np.median(np.linalg.norm(np.diff(rays[len(rays) // 2], axis=0), axis=1))
        height = min(round(np.pi / step), MAX_ROWS)
        if (painter, height) not in self._panoramas:
            if len(self._panoramas) > 3:  # A zoom passes through hundreds.
                self._panoramas.clear()
            painting = resized(painter(self._seed), height)
            wrapped = cv2.copyMakeBorder(painting, 0, 0, 1, 1, cv2.BORDER_WRAP)
            self._panoramas[painter, height] = wrapped.astype(np.float32)
        return self._panoramas[painter, height]

    def _expose(self, light: np.ndarray) -> np.ndarray:
        draws = self._rng.bit_generator.random_raw(light.size // 8 + 1).view(np.uint8)
        noise = cv2.LUT(draws[: light.size].reshape(light.shape), _NOISE)
        return cv2.add(light, noise, dtype=cv2.CV_8U)


def _on_walls(eyes: np.ndarray, directions: np.ndarray, walls_m: np.ndarray) -> np.ndarray:
    """(H, 3, W) points where (H, 3, W) lines of sight from (H, 3, 1) eyes meet the room."""
    inverse_depths = directions / (np.copysign(walls_m[:, None], directions) - eyes)
    return eyes + directions / inverse_depths.max(1, keepdims=True)


def _sample(panorama: np.ndarray, directions: np.ndarray) -> np.ndarray:
    """Look up an equirectangular picture that has one wrapped column on each side."""
    x, y, z = np.moveaxis(directions, -1, 0).copy()
    per_radian = len(panorama) / np.pi
    column = (np.arctan2(x, z) + np.pi) * per_radian + 0.5
    row = np.arctan2(np.sqrt(x * x + z * z), -y) * per_radian - 0.5
    return cv2.remap(panorama, column, row, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
