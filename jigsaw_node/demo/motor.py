"""A simulated head babbles until it knows its pixels and its motors, and then looks at targets."""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from ..calibrator import Calibrator
from ..model.report import Report
from ..numerics.geometry import angles_deg
from ..pixel_map import PixelMap
from ..simulate import Scene, lens_rays

SIDE, FOV_DEG = 97, 60  # Odd, so that one pixel looks straight ahead.
FOVEA = SIDE * SIDE // 2
STEPS_DEG = (-18, -6, -2, 0, 2, 6, 18)  # Three such moves get within 1 degree of any up to 26.
MOVES = 3
BABBLES = 1500  # About 30 tries of each command.
TARGET_COLOUR = (255, 0, 255)  # Purer than anything in the scene.
TARGET_RADIUS_DEG = 1.0


@dataclass(frozen=True)
class Look:
    """The angle from the fovea to a target, and the view, at first and after each move."""

    misses_deg: list[float]
    frames: list[np.ndarray]


class Head:
    """A camera on a pan-tilt mount. Command i is a relative move that the learner never sees."""

    def __init__(self, seed: int = 0) -> None:
        pans_and_tilts = [(pan, tilt) for pan in STEPS_DEG for tilt in STEPS_DEG]
        self._rng = np.random.default_rng(seed)
        self._moves = Rotation.from_euler("YX", self._rng.permutation(pans_and_tilts), degrees=True)
        self._scene, self._rays = Scene(seed), lens_rays((SIDE, SIDE), FOV_DEG)
        self._pose = Rotation.identity()
        self.commands = len(pans_and_tilts)

    def babble(self, on_report: Callable[[Report], None]) -> PixelMap:
        """Make random moves, and learn from scratch where pixels and commands are."""
        calibrator = Calibrator(fovea=FOVEA)
        for index, command in enumerate(self._rng.integers(self.commands, size=BABBLES).tolist()):
            self._pose *= self._moves[command]
            calibrator.update(self._scene.photograph(self._rays, self._pose), command=command)
            if index % 50 == 0:
                on_report(calibrator.report())
        calibrator.finish()
        return calibrator.pixel_map()

    def look_at_a_target(self, pixel_map: PixelMap) -> Look:
        """Put a spot somewhere in view; find it in each frame, and ask the map how to move."""
        self._pose = Rotation.from_euler("Y", self._rng.uniform(0, 360), degrees=True)
        offset = Rotation.from_euler("YX", self._rng.uniform(-22, 22, 2), degrees=True)
        target = (self._pose * offset).apply([0, 0, 1])
        look = Look([], [])
        for _ in range(MOVES + 1):
            from_target_deg = angles_deg(self._rays, self._pose.inv().apply(target))
            frame = self._scene.photograph(self._rays, self._pose)
            frame[from_target_deg < TARGET_RADIUS_DEG] = TARGET_COLOUR
            look.frames.append(frame)
            look.misses_deg.append(float(from_target_deg.flat[FOVEA]))
            spot = np.argwhere((frame == TARGET_COLOUR).all(-1) & pixel_map.valid.reshape(SIDE, -1))
            if len(spot):
                y, x = spot[np.linalg.norm(spot - spot.mean(0), axis=1).argmin()]
                self._pose *= self._moves[pixel_map.command_for((x, y))]
        return look


def panels(look: Look) -> list[tuple[np.ndarray, str]]:
    """Each view of one look, with a ring round the target and a cross on the fovea."""
    shown = []
    for moves, (frame, miss_deg) in enumerate(zip(look.frames, look.misses_deg, strict=True)):
        picture = cv2.resize(frame, None, fx=3, fy=3, interpolation=cv2.INTER_NEAREST)
        spot = np.argwhere((picture == TARGET_COLOUR).all(-1))
        for colour, width in (((0, 0, 0), 5), ((255, 255, 255), 2)):
            cv2.drawMarker(picture, [3 * SIDE // 2] * 2, colour, cv2.MARKER_CROSS, 24, width)
            if len(spot):
                centre = np.rint(spot.mean(0)[::-1]).astype(int).tolist()
                cv2.circle(picture, centre, 17, colour, width, cv2.LINE_AA)
        when = f"After move {moves}" if moves else "A target appears"
        shown.append((picture, f"{when}\n{miss_deg:.1f}° from the fovea"))
    return shown
