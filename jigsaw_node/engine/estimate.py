"""What is believed about one sensor."""

from dataclasses import dataclass, field

import numpy as np

from ..model.signal_map import State
from ..motion.trail import Trail


@dataclass(frozen=True)
class Estimate:
    """Rows follow the sensor's signals, and are NaN for a signal with no place.

    Attributes:
        positions: (N, D), in any frame and unit.
        advice, progress, needs: As in `Report`.
        doubt: (N,) as in `PixelMap`.
        partners: (N,) each signal's best partner, once the map is sound.
        rays: (N, 3), in axes that are kept from one estimate to the next. Only when calibrated.
        trails: The latest motion that is known, in those axes, or else those of `positions`.
        axes: Changes when those axes could not be kept.
    """

    state: State
    positions: np.ndarray
    advice: str
    progress: float
    needs: tuple[str, ...]
    doubt: np.ndarray | None = None
    partners: np.ndarray | None = None
    rays: np.ndarray | None = None
    error_deg: float | None = None
    trails: list[Trail] = field(default_factory=list)
    axes: int = 0
