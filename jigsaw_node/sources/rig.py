"""Several live sources as one: their frames, matched by capture time. One source is a rig too."""

import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from .feed import Clock, Feed, Source

SAME_CLOCK_S = 1.0  # Stamps that disagree by more than any transport explains are not comparable.
# The slowest camera sets the moments. Any other has a frame within half its own period of each;
# the rest is for jitter.
MATCH_TOLERANCE = 0.6


@dataclass(frozen=True)
class Moment:
    """One frame a camera, None for one that has dropped out, and the move made just before."""

    frames: list[np.ndarray | None]
    stamp: float
    command: int | None


class Rig:
    """Runs each source on a thread, and hands out what they saw at the same time."""

    def __init__(self, sources: Sequence[Source]) -> None:
        self.sources = sources
        self._clock = Clock()
        self.feeds = [Feed(self._clock) for _ in sources]
        self._threads: list[threading.Thread] = []

    def open(self, spawn: Callable[..., threading.Thread]) -> None:
        """Start the sources through `spawn(function, *arguments)`. Frames are not kept yet."""
        for source, feed in zip(self.sources, self.feeds, strict=True):
            self._threads.append(spawn(source.run, feed))

    def start(self) -> None:
        """From now on frames are kept, and recordings play."""
        with self._clock.changed:
            self._clock.started_at = time.time()
            self._clock.changed.notify_all()

    def take(self, timeout_s: float) -> Moment | None:
        """The oldest moment that is complete, if there is one in time."""
        with self._clock.changed:
            return self._clock.changed.wait_for(self._match, timeout_s)

    @property
    def has_ended(self) -> bool:
        with self._clock.changed:
            return all(f.trouble and f.trouble[0] == "ended" and not f.queue for f in self.feeds)

    @property
    def dropped(self) -> int:
        """Frames lost by the camera that lost most."""
        return max(feed.dropped for feed in self.feeds)

    def close(self, timeout_s: float) -> None:
        deadline = time.monotonic() + timeout_s
        with self._clock.changed:
            self._clock.stopping.set()
            self._clock.changed.notify_all()
        for thread in self._threads:
            thread.join(max(deadline - time.monotonic(), 0))

    def _match(self) -> Moment | None:
        present = [feed for feed in self.feeds if feed.queue or feed.is_expected]
        while present and all(feed.queue for feed in present):
            heads = [feed.queue[0] for feed in present]
            delays = [head.arrival - head.stamp for head in heads]
            one_clock = max(delays) - min(delays) < SAME_CLOCK_S
            times = [head.stamp if one_clock else head.arrival for head in heads]
            slowest = max(present, key=lambda feed: feed.period_s)
            pivot = times[present.index(slowest)]
            for feed, at in zip(present, times, strict=True):
                if abs(at - pivot) > MATCH_TOLERANCE * feed.period_s:
                    (feed if at < pivot else slowest).skip()
                    break
            else:
                return self._pop(present)
        return None

    def _pop(self, present: list[Feed]) -> Moment:
        frames = [feed.queue.popleft() if feed in present else None for feed in self.feeds]
        given = [frame for frame in frames if frame is not None]
        # A command relates a frame to the one before it, so it says nothing after a gap.
        commands = (frame.command for frame in given if frame.command is not None)
        command = None if any(feed.has_gap for feed in present) else next(commands, None)
        for feed in present:
            feed.has_gap = False
        data = [None if frame is None else frame.data for frame in frames]
        return Moment(data, given[0].stamp, command)
