"""An IMU's samples: from a CSV, checked against the frames, and handed out in step with them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..errors import InputError
from .recording import Recording
from .table import Table, read_table

LEAD_S = 0.5  # Samples run this far ahead of the frames, so that a late IMU still covers them.
# Radians a second. No camera sees anything while turning this fast for a tenth of the time.
IMPLAUSIBLE_RATE = 10.0

_TIME_UNITS_S = {"ms": 1e-3, "us": 1e-6, "ns": 1e-9}


class ImuSample(NamedTuple):
    """In seconds, radians a second, and metres a second squared."""

    stamp: float
    gyro: tuple[float, ...]
    accel: tuple[float, ...] | None


@dataclass(frozen=True)
class ImuRecording:
    """`rows` is (n, 7), with rising times: time, gyro and accel, the last NaN where unknown."""

    name: str
    rows: np.ndarray

    @classmethod
    def checked(cls, name: str, rows: np.ndarray) -> "ImuRecording":
        """The usable rows in time order, unless they are plainly not in radians a second."""
        rows = rows[np.isfinite(rows[:, :4]).all(axis=1)]
        rows = rows[np.unique(rows[:, 0], return_index=True)[1]]
        if len(rows) < 2:
            raise InputError(f"{name} has no gyroscope samples at different times")
        rate = np.quantile(np.linalg.norm(rows[:, 1:4], axis=1), 0.9)
        if rate > IMPLAUSIBLE_RATE:
            raise InputError(
                f"{name} often turns at over {rate:.0f}, so it seems to be in degrees a second:"
                " convert it to radians a second"
            )
        return cls(name, rows)

    def __iter__(self) -> Iterator[ImuSample]:
        for row in self.rows:
            stamp, *values = row.tolist()
            has_accel = np.isfinite(row[4:]).all()
            yield ImuSample(stamp, tuple(values[:3]), tuple(values[3:]) if has_accel else None)

    def check_overlap(self, camera: Recording) -> None:
        """Refuse a clock that is not the frames'. Frames without times start at 0."""
        start = camera.start_s or 0.0
        end = start + (camera.duration_s or np.inf)
        first, last = self.rows[[0, -1], 0]
        if last < start or first > end:
            raise InputError(
                f"the clock of {self.name} does not overlap the frames': it runs from {first:.1f}"
                f" to {last:.1f} s, and {camera.name} from {start:.1f} to {end:.1f} s"
            )
        if (step := np.median(np.diff(self.rows[:, 0]))) >= 1:
            raise InputError(
                f"the samples of {self.name} are {step:g} apart, so its clock is not in seconds"
            )


class ImuCursor:
    """Goes through a recording once, a little ahead of the frames."""

    def __init__(self, imu: ImuRecording | None) -> None:
        self._samples = iter(imu or ())
        self._next = next(self._samples, None)

    def due(self, frame_stamp: float) -> Iterator[ImuSample]:
        """The samples to hand over before a frame with this stamp."""
        while self._next is not None and self._next.stamp <= frame_stamp + LEAD_S:
            sample, self._next = self._next, next(self._samples, None)
            yield sample


def read_imu(path: Path) -> ImuRecording:
    """A CSV with `time`, `gyro_x` to `gyro_z` and perhaps `accel_x` to `accel_z`; or EuRoC's."""
    table = read_table(path)
    time = table.column("time", "timestamp", "#timestamp", "stamp")
    gyro, accel = _axes(table, "gyro_", "w_rs_s_"), _axes(table, "accel_", "a_rs_s_")
    if table.header is None or time is None or not gyro:
        raise InputError(f"{path} needs columns named time, gyro_x, gyro_y and gyro_z")
    if re.search(r"(?i)deg|dps|°", table.header[gyro[0]]):
        raise InputError(f"{path} is in degrees a second: convert it to radians a second")
    rows = np.full((len(table.rows), 7), np.nan)
    rows[:, : 4 + len(accel)] = table.numbers([time, *gyro, *accel])
    if unit := re.search(r"[(\[]([mun]s)[)\]]", table.header[time].lower()):
        rows[:, 0] *= _TIME_UNITS_S[unit[1]]
    return ImuRecording.checked(str(path), rows)


def _axes(table: Table, *prefixes: str) -> list[int]:
    """The columns for x, y and z, or none unless it has all three."""
    found = [table.column(*(prefix + axis for prefix in prefixes)) for axis in "xyz"]
    return [] if None in found else [column for column in found if column is not None]
