"""One sensor's two ways in: its pixels are in order, or its layout must be learned."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ..layout.history import MAX_FRAMES, MIN_FRAMES, History, Window
from ..tracking.tracker import Swerve
from .estimate import Cause, Estimate
from .gate import Gate
from .ordered import OrderedCamera
from .paper_sensor import PaperSensor
from .tracked import TrackedCamera
from .unordered import UnorderedSensor


@dataclass(frozen=True)
class Settings:
    """As `Calibrator` takes them. `in_rig` says that there are other sensors."""

    dims: int
    half_life: float | None
    paper: bool
    in_rig: bool


class Sensor:
    """One thread calls `take`, and perhaps another the rest.

    Attributes:
        ordered: What tests the grid, if the signals come as images and may be in order.
        remembers: Whether frames go into the history even while the grid holds.
    """

    def __init__(
        self,
        first: np.ndarray,
        ordered: OrderedCamera | None,
        start: Estimate | None,
        settings: Settings,
        rng: np.random.Generator,
    ) -> None:
        self.ordered, self.remembers, self._settings, self._rng = ordered, False, settings, rng
        self._history = History(first, max(int(4 * (settings.half_life or MAX_FRAMES)), MIN_FRAMES))
        self._stamps = np.zeros(self._history.slots)
        self._gate = Gate(len(first), self._history.dense, rng)
        self._last_in_order: Estimate | None = None
        self._oldest_in_use: int | None = None
        self._learner = self._new_learner(start)

    @property
    def in_order(self) -> bool:
        return self.ordered is not None and self.ordered.estimate is not None

    @property
    def estimate(self) -> Estimate:
        if self.ordered and (estimate := self.ordered.estimate):
            return estimate
        if self._last_in_order is not None:  # The grid has just failed, and `work` is yet to hear.
            return replace(self._last_in_order, state="learning", cause=Cause.LEARNING, progress=0)
        return self._learner.estimate

    @property
    def tracked(self) -> TrackedCamera | None:
        if self.estimate.state != "mapped":
            return None
        return self.ordered.tracked if self.ordered and self.in_order else self._learner.tracked

    def take(
        self,
        frame: np.ndarray | None,
        signals: Callable[[], np.ndarray],
        stamp: float,
        tick: int,
        command: int | None,
        swerve: Swerve | None,
    ) -> bool:
        """Whether the frame showed something new. `signals` gives it binned and scrambled."""
        changed = False
        if self.ordered and frame is not None:
            changed = self.ordered.take(frame, stamp, tick, swerve)
            self._last_in_order = self.ordered.estimate or self._last_in_order
        if self.in_order and not self.remembers:
            return changed
        history, values = self._history, signals()
        self._gate.follow(self._learner.estimate.partners)
        changed = self._gate.admits(values)
        # A slow solve keeps the slots that it reads. The frames that would overwrite them are lost.
        room = (
            self._oldest_in_use is None or history.count < self._oldest_in_use + history.slots - 1
        )
        if room and (changed or command is not None):
            self._stamps[history.count % history.slots] = stamp
            history.add(values, tick, command)
        return changed and history.count > 1

    @property
    def solving(self) -> bool:
        return not self.in_order and self._learner.solving

    def due(self) -> bool:
        return not self.in_order and (self._last_in_order is not None or self._learner.due())

    def work(self, final: bool) -> None:
        if self.in_order or not (final or self.due()):
            return
        if (grid := self._last_in_order) is not None:
            self._learner = self._new_learner(
                replace(grid, state="learning", cause=Cause.CHECKING, progress=0)
            )
            self._last_in_order = None
        self._learner.work(final)

    def hold(self, reading: bool) -> None:
        """Say that the history is about to be read from another thread, or no longer is."""
        if not self.solving:
            oldest = max(self._history.count - self._history.length, 0)
            self._oldest_in_use = oldest if reading else None

    def window(self) -> Window:
        """The frames that say how things are now."""
        return self._history.window(self._learner.since)

    def _new_learner(self, start: Estimate | None) -> UnorderedSensor | PaperSensor:
        history, settings = self._history, self._settings
        half_life = settings.half_life or history.length
        if settings.paper:
            return PaperSensor(history, settings.dims, half_life, start, self._rng)
        return UnorderedSensor(
            history, self._stamps, settings.dims, half_life, start, settings.in_rig, self._rng
        )
