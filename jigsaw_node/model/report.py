"""How the learning is going."""

from dataclasses import dataclass
from typing import Any

from .signal_map import State


@dataclass(frozen=True)
class CameraReport:
    """`ordered` says whether its pixels come in their true order, and is None until known."""

    state: State = "learning"
    error_deg: float | None = None
    ordered: bool | None = None


@dataclass(frozen=True)
class Report:
    """What a person needs to know while waving the camera.

    Attributes:
        state: The state of the current map.
        advice: What to do next, in plain words.
        frames: Frames seen.
        moving: Whether the latest frames changed enough to learn from.
        progress: From 0 to 1: up to a half while `learning`, and 1 when there is no more to gain.
        error_deg: Expected mean error of the rays, when calibrated.
        fov_deg: The field of view across and down, when calibrated.
        needs: Which of `pan`, `tilt` and `roll` have not been seen enough yet.
        verified_at: Stamp of the last frames whose motion confirmed the calibration.
        cameras: Each camera's own state.
        final: Whether more data cannot raise the state, as for a `mapped` skin.
    """

    state: State = "learning"
    advice: str = "waiting for frames"
    frames: int = 0
    moving: bool = False
    progress: float = 0.0
    error_deg: float | None = None
    fov_deg: tuple[float, float] | None = None
    needs: tuple[str, ...] = ()
    verified_at: float | None = None
    cameras: tuple[CameraReport, ...] = ()
    final: bool = False


def without_none(fields: dict[str, Any]) -> dict[str, Any]:
    """A key with no value is left out of every message."""
    return {key: value for key, value in fields.items() if value is not None}
