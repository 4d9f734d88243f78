"""The result: where every signal is."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from . import map_format
from .atomic import replacing
from .camera import Camera
from .errors import InputError

State = Literal["learning", "mapped", "calibrated"]


@dataclass(frozen=True, eq=False)
class PixelMap:
    """Row i of each array belongs to signal i, one camera after another, pixels row by row.

    Attributes:
        state: `learning` (do not use it yet), `mapped` (neighbours are right, the shape may be
            warped) or `calibrated` (`rays` are true directions, within `error_deg`).
        valid: (N,) bool, false for a signal that cannot be placed. Its other rows are NaN.
        positions: (N, D) float32. With `rays`, their equidistant projection about the mean ray,
            in radians; otherwise in units of about one signal spacing.
        cameras: The sensors, in the order of their rows.
        frames: Frames seen.
        epoch: Rises when the coordinate frame could not be kept.
        rays: (N, 3) float32 unit vectors, x right, y down, z forward. Only when calibrated.
        error_deg: Expected mean error of `rays`. Only when calibrated.
        doubt: (N,) float32 from 0 (its dyads agree with its place) to 1 (they do not).
        camera_related: (K,) bool, false for a camera that cannot be related to the others yet.
            Its signals are then not valid.
        motor_ids: (M,) int64 ids of the placed motor commands.
        motor_positions: (M, D) float32 place that each command brings to the fovea.
        signal_names: One name a signal, for inputs that have names.
    """

    state: State
    valid: np.ndarray
    positions: np.ndarray
    cameras: tuple[Camera, ...]
    frames: int = 0
    epoch: int = 0
    rays: np.ndarray | None = None
    error_deg: float | None = None
    doubt: np.ndarray | None = None
    camera_related: np.ndarray | None = None
    motor_ids: np.ndarray | None = None
    motor_positions: np.ndarray | None = None
    signal_names: tuple[str, ...] | None = None

    def to_arrays(self) -> dict[str, np.ndarray]:
        """The keys of the file and of the message. Single values have no axes."""
        return map_format.encode(self)

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Any]) -> "PixelMap":
        """The reverse of `to_arrays`, which also takes plain numbers, text and lists."""
        return cls(**map_format.decode(arrays))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a `.npz` at exactly `path`, whole or not at all."""
        arrays: dict[str, Any] = self.to_arrays()
        with replacing(path) as partial, partial.open("wb") as file:
            np.savez(file, **arrays)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "PixelMap":
        """Read what `save` wrote. Anything else raises `InputError`."""
        arrays = map_format.read_archive(path)
        try:
            return cls.from_arrays(arrays)
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
