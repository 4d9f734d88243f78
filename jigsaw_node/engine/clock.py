"""The frames' stamps, made fit to measure velocities by."""

from collections.abc import Sequence

import numpy as np

from ..errors import InputError

# Frames without stamps are taken to come at this rate.
DEFAULT_FPS = 30.0
# A stamp that is this many seconds earlier than the last means that the clock was set back.
SET_BACK_S = 0.5

Stamps = float | Sequence[float | None] | None


class Clock:
    """Gives each of `count` cameras times that always rise.

    Attributes:
        offset: What has been added to the stamps, since their clock was last set back.
        recent: Each camera's last three times.
    """

    def __init__(self, count: int) -> None:
        self.offset = 0.0
        self.recent: list[tuple[float, ...]] = [()] * count
        self._now = -1 / DEFAULT_FPS

    def check(self, stamp: Stamps) -> list[float | None]:
        """One stamp for each camera, or None."""
        given = (
            list(stamp) if isinstance(stamp, Sequence | np.ndarray) else [stamp] * len(self.recent)
        )
        if len(given) != len(self.recent):
            raise InputError(f"{len(given)} stamps were given for {len(self.recent)} cameras")
        if not all(
            x is None or (isinstance(x, int | float | np.number) and np.isfinite(x)) for x in given
        ):
            raise InputError(f"a stamp must be a number of seconds, not {stamp}")
        return given

    def advance(self, stamps: Sequence[float | None], present: Sequence[bool]) -> list[float]:
        """The time of each camera's frame."""
        known = [
            (x, own[-1])
            for x, own, here in zip(stamps, self.recent, present, strict=True)
            if here and own and x is not None
        ]
        if (
            back := max((last - stamp - self.offset for stamp, last in known), default=0)
        ) > SET_BACK_S:
            self.offset += back + 1 / DEFAULT_FPS
        given = [float(stamp) + self.offset for stamp in stamps if stamp is not None]
        self._now = max(given, default=self._now + 1 / DEFAULT_FPS)
        for k, (stamp, own) in enumerate(zip(stamps, self.recent, strict=True)):
            if present[k]:
                time = self._now if stamp is None else float(stamp) + self.offset
                self.recent[k] = (*own[-2:], max(time, own[-1] + 1e-3) if own else time)
        return [own[-1] if own else self._now for own in self.recent]
