"""What is believed about one sensor."""

from dataclasses import dataclass, field

import numpy as np

from .motion.trail import Trail
from .pixel_map import State


@dataclass(frozen=True)
class Estimate:
    """Rows follow the sensor's signals, and are NaN for a signal with no place.

    Attributes:
        positions: (N, D), in any frame and unit.
        rays: (N, 3), in axes that are kept from one estimate to the next. Only when calibrated.
        trails: The latest motion that is known, in the axes of `rays`.
        axes: Changes when those axes could not be kept.
        partners: (N,) each signal's best partner, once the map is sound.
    """

    state: State
    positions: np.ndarray
    advice: str
    progress: float = 0.0
    doubt: np.ndarray | None = None
    rays: np.ndarray | None = None
    error_deg: float | None = None
    needs: tuple[str, ...] = ()
    trails: list[Trail] = field(default_factory=list)
    axes: int = 0
    partners: np.ndarray | None = None
