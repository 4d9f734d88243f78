"""What to tell the person who is holding the sensor."""

import numpy as np

from .core.judge import SOUND
from .geometry import from_equidistant
from .motion.calibration import Calibration, tolerable_error_deg
from .motion.refinement import Refinement
from .motion.survey import STRONG_PARALLAX
from .motion.uncertainty import missing_turns, parallax

# For a sensor that is no camera, and for one that may be.
BEGIN = (
    "let every signal change, a few neighbours at a time",
    "pan, tilt and roll the camera across a scene with detail",
)
NOTHING = (
    "the signals show no layout yet: they need to vary together with their neighbours",
    "the pixels show no layout yet: add light, and sweep the camera across a scene with detail",
)
RESUMED = "carrying on from the saved map"
CHECKING = "move the sensor, so that the signals can confirm the layout"
ABSENT = "waiting for its frames"
PROGRESS = {"learning": 0.0, "mapped": 0.5, "calibrated": 1.0}
ALL_TURNS = ("pan", "tilt", "roll")


def of(
    sound: bool,
    score: float,
    trackable: bool,
    found: Refinement | None,
    calibration: Calibration | None,
    positions: np.ndarray,
) -> tuple[str, float, tuple[str, ...]]:
    """Advice, progress, and the turns that are still needed."""
    if not sound:
        return BEGIN[trackable], 0.45 * min(score / SOUND, 1), ALL_TURNS * trackable
    if not trackable:
        return "more data will refine it", 1.0, ()
    if calibration is not None:
        return "you can stop, or go on to refine it", 1.0, ()
    if found is None:
        return (
            "to calibrate, pan, tilt and roll smoothly, so that the picture can be followed",
            0.5,
            ALL_TURNS,
        )
    trails = found.motion.trails
    needs = missing_turns(trails)
    progress = 0.5 + 0.45 * min(
        tolerable_error_deg(from_equidistant(positions)) / found.error_deg, 1
    )
    if parallax(trails) > STRONG_PARALLAX / 2:
        return (
            "aim at something farther away, and turn the camera without moving it",
            progress,
            needs,
        )
    if needs:
        return f"{' and '.join(needs[::-1])} as well", progress, needs
    return "keep going: wide, smooth sweeps fix the field of view", progress, needs
