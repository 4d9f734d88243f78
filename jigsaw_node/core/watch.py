"""Notice signals that have stopped agreeing with their partners."""

import numpy as np

from .dyads import Dyads
from .samples import Samples
from .sheet import STRONGEST

# A block's r may fall this far below the usual, and as far again as the usual is below 1, before
# it counts against a signal.
SLACK = 0.2
# The sum of what counts against a signal at which it is suspect.
ALARM = 0.5


class Watch:
    """Folds blocks into sorted dyads, and keeps a running sum of each locator's surprises."""

    def __init__(self, dyads: Dyads) -> None:
        self._dyads = dyads
        self._usual = dyads.r[:, :STRONGEST].T.copy()
        self._against = np.zeros(len(dyads.r), np.float32)

    def fold(self, block: Samples, decay: float) -> np.ndarray:
        """Process 1. Returns which locators now differ from every one of their strongest partners."""
        dyads, strongest = self._dyads, np.s_[:, :STRONGEST]
        before = dyads.r[strongest].T.copy()
        latest = dyads.fold(block, decay)[strongest].T
        # A blank wall gives a low r too, but has too little variance to move the decayed one.
        share = np.float32(block.weight[0] / dyads.weight[0])
        felt = before + (dyads.r[strongest].T - before) / share
        surprise = 2 * self._usual - 1 - SLACK - np.maximum(latest, felt)
        self._against = np.maximum(self._against + surprise.min(0), 0)
        return self._against > ALARM
