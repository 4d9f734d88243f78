"""Notice signals that have stopped agreeing with their partners."""

import numpy as np

from ..numerics.rows import Samples
from .dyads import STRONGEST, Dyads
from .samples import QUIET

# A block's r may fall this far below the usual, and as far again as the usual is below 1, before
# it counts against a signal.
SLACK = 0.2
# The sum of what counts against a signal at which it is suspect.
ALARM = 0.5


class ChangeDetector:
    """Folds blocks into sorted dyads, and keeps a CUSUM of how far each locator's r falls short."""

    def __init__(self, dyads: Dyads) -> None:
        self._dyads = dyads
        self._usual = dyads.r[:, :STRONGEST].T.copy()
        self._variance = dyads.power / np.float32(dyads.weight[0]) + np.float32(1e-30)
        self._cusum = np.zeros(len(dyads.r), np.float32)

    def fold(self, block: Samples, decay: float) -> np.ndarray:
        """Process 1. Returns the locators that now differ from all their strongest partners."""
        dyads, strongest = self._dyads, np.s_[:, :STRONGEST]
        latest = dyads.fold(block, decay)[strongest].T
        # Two pixels on a blank wall, or on a part of the scene that is still, share only noise.
        seen = (
            np.minimum(block.power / np.float32(block.weight[0]), self._variance) / self._variance
        )
        seen = np.maximum(seen, seen[dyads.partner[strongest].T].min(0))
        shortfall = (2 * self._usual - 1 - SLACK - latest).min(0)
        weight = np.where(seen > QUIET, np.where(shortfall > 0, seen, 1), 0)
        self._cusum = np.maximum(self._cusum + shortfall * weight, 0)
        return self._cusum > ALARM
