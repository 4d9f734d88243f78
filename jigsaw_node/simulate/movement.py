"""How a simulated rig moves. Time is counted in frames, and may fall between them.

The world's axes are those of a level camera that looks straight ahead: x right, y down, z forward.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.spatial.transform import Rotation

MotionKind = Literal["wave", "pan", "still", "walk", "drive", "slide", "circle"]

FPS = 30
SWING_DEG = (55, 15, 14)  # RMS yaw, pitch and roll of someone who looks about a room.
GLANCE_DEG = (12, 6, 4)  # The same for someone who watches where they are going.
SWING_FRAMES = ((90, 400), (40, 160), (40, 160))  # The range of each swing's periods.
DRIFT_DEG = 0.9  # Steady yaw in each frame, so that the whole scene comes by.
WOBBLE_FRAMES = (15, 60)  # Periods at which a chassis rocks.
TREMOR_DEG, TREMOR_FRAMES = 0.15, (3, 8)  # An unsteady hand shakes at 4 to 10 Hz.
LAP_FRAMES = 420  # Once round the hall, at about a metre a second.
LAP_M = (2.2, 1.5)  # Half of the lap's width and length.
STEP_M, STEP_FRAMES = 0.02, 16  # How a walker bobs.
ARM_M = 0.12  # From the wrist to the lens.
SWAY_M, SWAY_FRAMES = 0.05, (80, 300)  # RMS wander of the wrist along each axis.


@dataclass(frozen=True)
class Movement:
    """A rig's pose as a smooth function of time."""

    kind: MotionKind = "wave"
    seed: int = 0
    wobble_deg: float = 2  # RMS pitch and roll while driving.
    tremor: float = 0  # 1 is an unsteady hand.

    @property
    def travels(self) -> bool:
        """Whether the rig leaves the spot."""
        return self.kind not in ("wave", "pan", "still")

    def rotations(self, times: np.ndarray) -> Rotation:
        """From the rig to the world."""
        swings = self._wander(times, 1, SWING_FRAMES)
        if self.kind == "drive":
            angles = self._wander(times, 4, [WOBBLE_FRAMES] * 3) * self.wobble_deg
            angles[:, 0] = self._heading_deg(times)
        elif self.kind in ("walk", "circle"):
            angles = swings * GLANCE_DEG
            angles[:, 0] += self._heading_deg(times) + (90 if self.kind == "circle" else 0)
        else:
            angles = swings * SWING_DEG
            angles[:, 0] += DRIFT_DEG * times
            angles *= {"wave": (1, 1, 1), "pan": (1, 0, 0), "still": 0, "slide": 0}[self.kind]
        angles += self.tremor * TREMOR_DEG * self._wander(times, 5, [TREMOR_FRAMES] * 3)
        return Rotation.from_euler("YXZ", angles, degrees=True)

    def positions(self, times: np.ndarray, handheld: bool = False) -> np.ndarray:
        """(T, 3) metres from the middle of the room."""
        positions = self._lap(times) if self.travels else np.zeros((len(times), 3))
        if self.kind in ("walk", "circle", "slide"):
            positions[:, 1] = STEP_M * np.sin(2 * np.pi * times / STEP_FRAMES)
        if handheld:
            positions += self.hand(times, self.rotations(times))
        return positions

    def hand(self, times: np.ndarray, rotations: Rotation) -> np.ndarray:
        """(T, 3) positions of a lens that swings about a swaying wrist."""
        wrists = SWAY_M * self._wander(times, 3, [SWAY_FRAMES] * 3)
        return wrists + ARM_M * rotations.as_matrix()[:, :, 2]

    def body_rates(self, times: np.ndarray) -> np.ndarray:
        """(T, 3) radians a second about the rig's own axes, as a perfect gyroscope reads."""
        step = 1e-3
        before, after = self.rotations(times - step / 2), self.rotations(times + step / 2)
        return (before.inv() * after).as_rotvec() * (FPS / step)

    def _lap(self, times: np.ndarray) -> np.ndarray:
        """A clockwise oval, seen from above, that swells and shrinks so that no lap repeats."""
        angle = 2 * np.pi * times / LAP_FRAMES
        swell = 1 + 0.08 * self._wander(times, 6, [(LAP_FRAMES / 2, 2 * LAP_FRAMES)])
        return swell * np.stack([-LAP_M[0] * np.cos(angle), 0 * angle, LAP_M[1] * np.sin(angle)], 1)

    def _heading_deg(self, times: np.ndarray) -> np.ndarray:
        ahead = self._lap(times + 0.5) - self._lap(times - 0.5)
        return np.degrees(np.arctan2(ahead[:, 0], ahead[:, 2]))

    def _wander(
        self, times: np.ndarray, stream: int, periods: Sequence[tuple[float, float]]
    ) -> np.ndarray:
        """(T, len(periods)) smooth noise of unit variance, each within its range of periods."""
        rng, waves, columns = np.random.default_rng([self.seed, stream]), 6, []
        for bounds in periods:
            period = np.geomspace(*bounds, waves) * rng.uniform(0.9, 1.1, waves)
            columns.append(np.sin(2 * np.pi * (times[:, None] / period + rng.random(waves))).sum(1))
        return np.stack(columns, 1) * np.sqrt(2 / waves)


def trajectory(frames: int, motion: MotionKind = "wave", seed: int = 0) -> Rotation:
    """One rotation a frame, from camera to world. Waving turns by about 3 degrees a frame."""
    return Movement(motion, seed).rotations(np.arange(frames))
