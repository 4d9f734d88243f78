"""`method="paper"`: a sensor that learns by the printed processes alone."""

import numpy as np

from ..layout.history import BLOCK, History
from ..layout.paper import PaperEmbedding
from ..layout.quality import SOUND
from ..numerics.statistics import MIN_SAMPLES
from .estimate import Cause, Estimate

# Frames between verdicts on the map.
JUDGED_EVERY = 4 * BLOCK


class PaperSensor:
    """Has the methods of `UnorderedSensor`."""

    since, tracked, solving = 0, None, False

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
        self._embedding, self._folded = PaperEmbedding(positions, half_life, rng), 0
        self.estimate = start or Estimate(
            "learning", np.full_like(positions, np.nan), Cause.LEARNING
        )

    def due(self) -> bool:
        return self.history.count >= self._folded + BLOCK

    def work(self, final: bool = False) -> None:
        while self.due() or (final and self.history.count >= self._folded + MIN_SAMPLES):
            start = max(self._folded, self.history.count - self.history.length)
            self._folded = min(start + BLOCK, self.history.count)
            self._embedding.step(self.history.window(start, self._folded))
        if self._folded and (final or self._folded % JUDGED_EVERY < BLOCK):
            score, lively = self._embedding.judge(self.history.window())
            positions = np.where(lively[:, None], self._embedding.positions, np.float32(np.nan))
            if score > SOUND:
                self.estimate = Estimate("mapped", positions, Cause.NOTHING, 1)
            else:
                self.estimate = Estimate(
                    "learning", positions, Cause.LEARNING, 0.45 * score / SOUND
                )
