"""Live sources as one stream of moments, matched by capture time."""

import threading
import time
from collections.abc import Callable, Sequence

from .feed import Feed, FeedGroup, Frame, Source
from .imu import LEAD_S, ImuSample
from .moments import Moment, earliest
from .recording import MAX_TRANSIT_S


class Synchronizer:
    """Runs each source on a thread, and hands out what they saw at the same time.

    Args:
        sources: One for each input.
        imu: A source of IMU samples alone. The others may send samples too.
    """

    def __init__(self, sources: Sequence[Source], imu: Source | None = None) -> None:
        self.sources = sources
        self._imu = imu
        self._group = FeedGroup()
        self.feeds = [Feed(self._group) for _ in sources]
        self._shifts_s = [0.0] * len(sources)  # What puts each one's stamps on the first's clock.
        self._threads: list[threading.Thread] = []

    def open(self, spawn: Callable[..., threading.Thread]) -> None:
        """Start the sources through `spawn(function, *arguments)`. Frames are not kept yet."""
        for source, feed in zip(self.sources, self.feeds, strict=True):
            self._threads.append(spawn(source.run, feed))
        if self._imu is not None:
            self._threads.append(spawn(self._imu.run, Feed(self._group)))

    def start(self) -> None:
        """From now on frames are kept, and recordings play."""
        with self._group.changed:
            self._group.started_at = time.time()
            self._group.changed.notify_all()

    def take(self, timeout_s: float) -> Moment | None:
        """The oldest moment, if every camera that is expected has got that far in time."""
        with self._group.changed:
            return self._group.changed.wait_for(self._match, timeout_s)

    def take_imu(self, frame_stamp: float) -> list[ImuSample]:
        """The samples to hand over before a frame with this stamp, in time order."""
        due, waiting = [], self._group.imu
        with self._group.changed:
            while waiting and waiting[0].stamp <= frame_stamp + LEAD_S:
                due.append(waiting.popleft())
        return due

    @property
    def imu_problem(self) -> str | None:
        """Why the IMU is of no use, if it plainly is not."""
        offset_s, camera_offset_s = self._group.imu_offset_s, self.feeds[0].offset_s
        if offset_s is None:
            return f"{self._imu.name} has sent no IMU sample yet" if self._imu else None
        if camera_offset_s is None or self.feeds[0].trouble or self.sources[0].is_recorded:
            return None
        if abs(gap_s := offset_s - camera_offset_s) > MAX_TRANSIT_S:
            return f"the IMU's clock does not overlap the frames': it is {gap_s:+.0f} s off"
        return None

    @property
    def has_ended(self) -> bool:
        with self._group.changed:
            return all(f.trouble and f.trouble[0] == "ended" and not f.queue for f in self.feeds)

    @property
    def dropped(self) -> int:
        """Frames lost by the camera that lost most."""
        return max(feed.dropped for feed in self.feeds)

    def close(self, timeout_s: float) -> None:
        deadline = time.monotonic() + timeout_s
        with self._group.changed:
            self._group.stopping.set()
            self._group.changed.notify_all()
        for thread in self._threads:
            thread.join(max(deadline - time.monotonic(), 0))

    def _match(self) -> Moment | None:
        heads = {camera: feed.queue[0] for camera, feed in enumerate(self.feeds) if feed.queue}
        if not heads or any(feed.is_expected and not feed.queue for feed in self.feeds):
            return None
        stamps = self._on_one_clock(heads)
        chosen = earliest(stamps, [feed.period_s for feed in self.feeds])
        # A command relates a frame to the one before it, so it says nothing after a gap.
        commands = [heads[camera].command for camera in chosen]
        command = next((each for each in commands if each is not None), None)
        for camera in chosen:
            feed = self.feeds[camera]
            feed.queue.popleft()
            command, feed.has_gap = None if feed.has_gap else command, False
        self._group.changed.notify_all()
        cameras = range(len(self.feeds))
        return Moment(
            [heads[camera].data if camera in chosen else None for camera in cameras],
            [stamps[camera] if camera in chosen else None for camera in cameras],
            command,
        )

    def _on_one_clock(self, heads: dict[int, Frame]) -> dict[int, float]:
        """A camera on another clock is shifted as if its frames took as long as the first's."""
        if 0 in heads and not all(source.is_recorded for source in self.sources):
            for camera, head in heads.items():
                gap_s = (head.arrival - head.stamp) - (heads[0].arrival - heads[0].stamp)
                if abs(gap_s) < MAX_TRANSIT_S:
                    self._shifts_s[camera] = 0.0
                elif abs(gap_s - self._shifts_s[camera]) > MAX_TRANSIT_S:
                    self._shifts_s[camera] = gap_s
        return {camera: head.stamp + self._shifts_s[camera] for camera, head in heads.items()}
