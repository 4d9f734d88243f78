"""What to tell the person who is holding the sensor."""

from typing import NamedTuple

from .layout.quality import SOUND
from .motion.camera_motion import STRONG_PARALLAX, missing_turns, parallax
from .motion.trail import Trail

ALL_TURNS = ("pan", "tilt", "roll")


class Advice(NamedTuple):
    """The fields of `Report` with these names."""

    advice: str
    progress: float
    needs: tuple[str, ...] = ()


ABSENT = Advice("waiting for its frames", 0)
CHECKING = Advice("move the sensor, so that the signals can confirm the layout", 0)
CALIBRATED = Advice("you can stop, or go on to refine it", 1)
UNRELATED = "turn the whole rig about two axes, so far that each camera sees what another saw"


def resumed(state: str) -> Advice:
    return Advice("carrying on from the saved map", {"mapped": 0.5, "calibrated": 1}.get(state, 0))


def nothing(camera: bool) -> Advice:
    if camera:
        return Advice(
            "no layout shows yet: add light, and sweep across a scene with detail", 0, ALL_TURNS
        )
    return Advice("no layout shows yet: signals must vary together with their neighbours", 0)


def learning(soundness: float, camera: bool) -> Advice:
    progress = 0.45 * min(soundness / SOUND, 1)
    if camera:
        return Advice(
            "pan, tilt and roll the camera across a scene with detail", progress, ALL_TURNS
        )
    return Advice("let every signal change, a few neighbours at a time", progress)


def mapped(camera: bool) -> Advice:
    if camera:
        return Advice(
            "pan, tilt and roll smoothly, so that the picture can be followed", 0.5, ALL_TURNS
        )
    return Advice("more data will refine it", 1)


def on_motion(trails: list[Trail]) -> Advice:
    """For a camera whose motion could be followed, but did not fix its field of view."""
    needs = missing_turns(trails)
    progress = 0.9 - 0.1 * len(needs)
    if parallax(trails) > STRONG_PARALLAX and len(needs) != 2:
        return Advice(
            "aim at something farther away, and turn the camera without moving it", 0.6, needs
        )
    if needs:
        return Advice(f"{' and '.join(needs[::-1])} as well", progress, needs)
    return Advice("keep going: wide, smooth sweeps fix the field of view", progress)
