"""When each process runs for one sensor, and which frames it may trust."""

import numpy as np

from ..layout.change_detector import ChangeDetector
from ..layout.history import History, Window
from ..layout.samples import gather
from .estimate import Estimate
from .solver import EARNEST_FRAMES, Solver

BLOCK = 64
MIN_FRAMES = 16
# Solves come as the evidence doubles, but a person waving a camera waits no longer than PATIENCE.
FIRST_SOLVE, PATIENCE = 128, 384
# Once calibrated, solves are this far apart, and quick audits stand in for them.
MAX_REST = 16_384
AUDIT_EVERY, AUDIT_FRAMES = 384, 94
# So few suspects are not worth the history of the rest: they wait until it has moved on.
FEW = 0.002


class Sensor:
    """Learns from a history that someone else fills.

    Attributes:
        since: The first frame that still says how things are.
    """

    def __init__(
        self,
        history: History,
        dims: int,
        half_life: float,
        start: Estimate | None,
        rng: np.random.Generator,
    ) -> None:
        self.history, self._half_life = history, half_life
        self._solver = Solver(history, dims, half_life, start, rng)
        self._watch: ChangeDetector | None = None
        self.since = self._folded = self._audited = self._finished = 0
        self._next_solve = FIRST_SOLVE

    @property
    def estimate(self) -> Estimate:
        return self._solver.estimate

    def due(self) -> bool:
        count = self.history.count
        return count >= self._next_solve or (
            self._watch is not None and count >= self._folded + BLOCK
        )

    def work(self, final: bool = False) -> None:
        """Do what is due, or if `final`, all that the frames so far allow."""
        count = self.history.count
        while self._watch is not None and count >= self._folded + BLOCK:
            self._fold(self._watch)
        if count >= self._next_solve or (final and count > self._finished):
            self._solve(self.history.window(self.since, count), final)
            self._finished = count if final else self._finished
        elif self._watch is not None and self.estimate.state == "calibrated":
            self._audit(self.history.window(self._audited, count))

    def _fold(self, watch: ChangeDetector) -> None:
        """Process 1, on the next block. If the solver has fallen far behind, it skips ahead."""
        assert self._solver.belief is not None
        sheet, history = self._solver.belief.sheet, self.history
        start = max(self._folded, history.count - history.length // 2)
        self._folded = start + BLOCK
        block = gather(history.window(start, self._folded), sheet.signals, sheet.recipe)
        suspect = watch.fold(block, 0.5 ** (BLOCK / self._half_life)) & sheet.placed
        # On a small array one long touch, or one blink, looks the same as a changed wire.
        if history.dense and suspect.any():
            if self._solver.withdraw(suspect) > FEW:
                self._start_again(self._folded)
            self._next_solve = min(self._next_solve, self._folded + history.length)

    def _audit(self, unseen: Window) -> None:
        """Audits end on whole multiples of their period, so a rig's cameras share frames."""
        ticks = unseen.ticks
        window = unseen.part(ticks < ticks.max(initial=0) // AUDIT_EVERY * AUDIT_EVERY)
        if len(window) >= AUDIT_FRAMES:
            window = window.part(slice(-AUDIT_FRAMES, None))
            self._audited = int(window.numbers[-1]) + 1
            if not self._solver.audit(window):
                self._start_again(int(window.numbers[0]))

    def _start_again(self, frame: int) -> None:
        self.since, self._next_solve, self._watch = frame, frame + FIRST_SOLVE, None

    def _solve(self, window: Window, final: bool) -> None:
        if len(window) < MIN_FRAMES:
            return
        solver, length = self._solver, self.history.length
        count = self._folded = self._audited = int(window.numbers[-1]) + 1
        seen = count - self.since
        growing = seen < 2 * length
        doubted = solver.doubted
        solver.solve(window, growing, self._watch is None, final)
        if solver.doubted and not doubted:
            return self._start_again(count)
        sound = solver.belief if solver.belief and solver.belief.sound else None
        rest = min(max(seen, FIRST_SOLVE), max(PATIENCE, length // 8))
        if solver.estimate.state == "calibrated" and seen >= EARNEST_FRAMES:
            rest = MAX_REST
        elif sound and not growing:
            rest = max(rest, length)
        self._next_solve = count + rest
        self._watch = ChangeDetector(sound.sheet.dyads) if sound else None
