"""What to tell the person who is with the sensor."""

from collections.abc import Sequence

import numpy as np

from .engine.estimate import Cause
from .engine.imu import ImuFault

TURNS = ("tilt", "pan", "roll")
# Degrees about an axis, in all, after which more of that turn adds little.
ENOUGH_DEG = 60
# Signals that the advice names before it counts the rest.
NAMED = 12

_CAMERA = {
    Cause.ABSENT: "waiting for its frames",
    Cause.RESUMED: "carrying on from the saved map",
    Cause.CHECKING: "move the sensor, so that the signals can confirm the layout",
    Cause.NO_LAYOUT: "no layout shows yet: add light, and sweep across a scene with detail",
    Cause.LEARNING: "move and turn the camera across a scene with detail",
    Cause.UNSETTLED: "some pixels have not settled: pan, tilt and roll across far, detailed things",
    Cause.UNTRACKED: "no motion has been followed yet: move smoothly past things with detail,"
    " and if you can, pan, tilt and roll",
    Cause.NO_TURN: "the camera has hardly turned, and travel alone cannot fix its focal length:"
    " pan or tilt it, or drive round a corner",
    Cause.IMPRECISE: "the turns so far leave the lens uncertain: turn farther,"
    " or round more corners, with things both near and far in view",
    Cause.UNCONFIRMED: "a lens fits, but other footage has yet to confirm it: turn once more",
    Cause.CHANGED: "the lens or the mounting has changed: keep turning, to measure it again",
    Cause.UNSTEADY: "the lens keeps changing: switch off zoom, autofocus and stabilisation",
    Cause.UNRELATED: "turn the whole rig; it must be rigid, and its clocks within two seconds",
    Cause.FIXED: "the cameras are joined where they overlap; only turning them can give true rays",
    Cause.NOTHING: "you can stop, or go on to refine it",
}
_ARRAY = _CAMERA | {
    Cause.NO_LAYOUT: "no layout shows yet: signals must vary together with their neighbours",
    Cause.LEARNING: "let every signal change, a few neighbours at a time",
    Cause.NOTHING: "the map is done, and more data will refine it",
}
IMU = {
    ImuFault.NO_OVERLAP: "the IMU's clock does not overlap the frames'",
    ImuFault.DEGREES: "the IMU seems to give degrees a second, where radians are needed",
    ImuFault.UNRELATED: "the IMU does not turn as the camera does: check its clock and mounting",
    ImuFault.ONE_AXIS: "the IMU's rotation needs turns about a second axis",
}


def words(cause: Cause, camera: bool, named: Sequence[object] = ()) -> str:
    """`named` are the signals that were rewired, or the columns and rows that seams divide."""
    if cause is Cause.SEAM:
        return (
            f"a seam divides the frame: if it holds several cameras,"
            f" give --split {named[0]}x{named[1]};"
            " if one camera's parts are out of order, give --start-from nothing"
        )
    if cause is Cause.REWIRED:
        more = f" and {len(named) - NAMED} more" if len(named) > NAMED else ""
        listed = ", ".join(map(str, named[:NAMED]))
        return f"these signals are no longer wired where they were: {listed}{more}"
    return (_CAMERA if camera else _ARRAY)[cause]


def needs(turned_deg: np.ndarray) -> tuple[str, ...]:
    """The turns that would help, given the degrees so far about the camera's x, y and z."""
    return tuple(TURNS[axis] for axis in (1, 0, 2) if turned_deg[axis] < ENOUGH_DEG)
