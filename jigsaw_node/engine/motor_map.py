"""The motor map: which signals each command brings to the fovea."""

import numpy as np
from scipy.spatial import KDTree

from ..errors import InputError
from ..layout.history import Window
from ..layout.motors import pair_commands, place_command
from ..model.signal_map import SignalMap
from .intake import Intake


class MotorMap:
    """Commands are tied to signals, not to places, so they follow the map wherever it goes."""

    def __init__(self, intake: Intake, fovea: int, earlier: SignalMap | None) -> None:
        self._rows, self.version = intake.rows, object()
        found = [
            (k, int(at[0]))
            for k, rows in enumerate(intake.rows)
            if len(at := np.flatnonzero(rows == fovea))
        ]
        if not found:
            raise InputError(
                f"the fovea must be from 0 to {sum(map(len, intake.rows)) - 1}, not {fovea}"
            )
        self._sensor, self._column = found[0]
        self._dyads: dict[int, tuple[np.ndarray, np.ndarray]] = {}
        if (
            earlier
            and earlier.motor_ids is not None
            and earlier.motor_positions is not None
            and earlier.valid.sum() > 4
        ):
            placed = np.flatnonzero(earlier.valid)
            gaps, nearest = KDTree(earlier.positions[placed]).query(earlier.motor_positions, 4)
            for command, rows, gap in zip(earlier.motor_ids, placed[nearest], gaps, strict=True):
                self._dyads[int(command)] = rows, 1 / (gap + 1e-9) ** 2

    def learn(self, windows: list[Window | None]) -> None:
        """Pair anew each command that the windows hold often enough. The rest keep their dyads."""
        self.version = object()
        own, best = windows[self._sensor], dict[int, float]()
        for rows, window in zip(self._rows, windows, strict=True):
            if own is not None and window is not None:
                for command, (r, partners, weights) in pair_commands(
                    own, self._column, window
                ).items():
                    if r > best.get(command, 0):
                        best[command], self._dyads[command] = r, (rows[partners], weights)

    def place(self, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(M,) ids and (M, D) places of the commands that have one."""
        ids = np.array(sorted(self._dyads), np.int64)
        places = np.array(
            [place_command(positions[self._dyads[n][0]], self._dyads[n][1]) for n in ids],
            np.float32,
        )
        places = places.reshape(len(ids), positions.shape[1])
        return ids[np.isfinite(places[:, 0])], places[np.isfinite(places[:, 0])]
