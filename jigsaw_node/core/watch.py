"""Notice signals that have stopped agreeing with their partners."""

import numpy as np

from .dyads import Dyads
from .samples import Samples
from .sheet import STRONGEST

# A block may show this much more difference than usual, in b, before it counts against a signal.
USUAL_FACTOR, SLACK = 4.0, 0.08
# The sum of what counts against a signal at which it is suspect. Strangers give about 1 a block.
ALARM = 0.35


class Watch:
    """Folds blocks into sorted dyads, and keeps a running sum of each locator's surprises."""

    def __init__(self, dyads: Dyads) -> None:
        self._dyads = dyads
        self._against = np.zeros(len(dyads.r), np.float32)

    def fold(self, block: Samples, decay: float) -> np.ndarray:
        """Process 1. Returns which locators now differ from every one of their strongest partners."""
        dyads = self._dyads
        before = np.ascontiguousarray(dyads.r[:, :STRONGEST].T)
        dyads.fold(block, decay)
        share = np.float32(block.weight[0] / dyads.weight[0])
        surprise = np.minimum((before - dyads.r[:, :STRONGEST].T) / share, 1)
        surprise -= (USUAL_FACTOR - 1) * (1 - before) + SLACK
        self._against = np.maximum(self._against + surprise.min(0), 0)
        return self._against > ALARM
