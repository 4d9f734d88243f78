"""`method="paper"`: a sensor that learns by the printed processes alone."""

import numpy as np

from .. import advice
from ..layout.history import History
from ..layout.paper import PaperEmbedding
from ..layout.quality import SOUND
from .estimate import Estimate
from .sensor import BLOCK, MIN_FRAMES

# Blocks between verdicts on the map.
JUDGED_EVERY = 4


class PaperSensor:
    """Has the methods of `Sensor`."""

    since = 0

    def __init__(
        self,
        history: History,
        dims: int,
        half_life: float,
        start: Estimate | None,
        rng: np.random.Generator,
    ) -> None:
        self.history = history
        positions = rng.uniform(-1, 1, (history.signals, dims))
        if start is not None:
            positions = np.where(
                np.isfinite(start.positions),
                start.positions,
                positions * np.nanstd(start.positions),
            )
        self._sheet, self._folded = PaperEmbedding(positions, half_life, rng), 0
        self.estimate = start or Estimate("learning", positions, *advice.learning(0, False))

    def due(self) -> bool:
        return self.history.count >= self._folded + BLOCK

    def work(self, final: bool = False) -> None:
        while self.due() or (final and self.history.count >= self._folded + MIN_FRAMES):
            start = max(self._folded, self.history.count - self.history.length)
            self._folded = min(start + BLOCK, self.history.count)
            self._sheet.step(self.history.window(start, self._folded))
        if self._folded and (final or self._folded // BLOCK % JUDGED_EVERY == 0):
            score, lively = self._sheet.judge(self.history.window())
            positions = np.where(lively[:, None], self._sheet.positions, np.float32(np.nan))
            if score > SOUND:
                self.estimate = Estimate("mapped", positions, *advice.mapped(False))
            else:
                self.estimate = Estimate("learning", positions, *advice.learning(score, False))
