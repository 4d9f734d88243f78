"""What is believed about one sensor's layout, and why no more is."""

from dataclasses import dataclass
from enum import Enum, auto

import numpy as np

from ..model.signal_map import State


class Cause(Enum):
    """What stands between a sensor and its best state. `advice` has the words for each."""

    ABSENT = auto()
    RESUMED = auto()
    CHECKING = auto()
    NO_LAYOUT = auto()
    LEARNING = auto()
    REWIRED = auto()
    SEAM = auto()
    UNSETTLED = auto()
    UNTRACKED = auto()
    NO_TURN = auto()
    IMPRECISE = auto()
    UNCONFIRMED = auto()
    CHANGED = auto()
    UNSTEADY = auto()
    UNRELATED = auto()
    FIXED = auto()
    NOTHING = auto()


@dataclass(frozen=True)
class Estimate:
    """Rows follow the sensor's signals, and are NaN for a signal with no place.

    Attributes:
        state: `learning` or `mapped`.
        positions: (N, D), in any frame and unit.
        progress: As in `Report`.
        doubt: (N,) as in `PixelMap`.
        partners: (N,) each signal's best partner, once the map is sound.
        named: The signals that are `REWIRED`, or the columns and rows that a `SEAM` divides.
    """

    state: State
    positions: np.ndarray
    cause: Cause
    progress: float = 0.0
    doubt: np.ndarray | None = None
    partners: np.ndarray | None = None
    named: tuple[int, ...] = ()
