"""Recordings that play at their own pace, like cameras."""

import itertools
import threading
import time
from collections.abc import Iterable
from dataclasses import replace

from .feed import Feed, Source
from .imu import ImuCursor, ImuRecording
from .opening import Recordings
from .recording import Recording


class Playback(Source):
    """Its stamps are the recording's own, or evenly spaced, shifted to when the node started.

    Args:
        recording: The frames.
        speed: How many times faster than life it plays. The stamps stay true to life.
        commands: The move made just before each frame, or None.
        imu: Samples on the recording's clock.
        origin_s: The time on that clock at which the rig starts. By default its first frame's.
    """

    is_recorded = True

    def __init__(
        self,
        recording: Recording,
        speed: float = 1.0,
        commands: Iterable[int | None] = (),
        imu: ImuRecording | None = None,
        origin_s: float | None = None,
    ) -> None:
        self.name = recording.name
        self.signal_names = recording.signal_names
        self._recording, self._speed, self._commands, self._imu = recording, speed, commands, imu
        start_s = recording.start_s or 0.0
        self._origin_s = start_s if origin_s is None else origin_s
        self._first_s = start_s - self._origin_s

    def run(self, feed: Feed) -> None:
        if (started_at := feed.keep_in_step(0.0)) is None:
            return
        start, imu = time.monotonic(), ImuCursor(self._imu)
        commands = itertools.chain(self._commands, itertools.repeat(None))
        frames = self._recording.starting_at(self._first_s).read()
        for (frame, offset_s), command in zip(frames, commands, strict=False):
            assert offset_s is not None
            early_s = start + offset_s / self._speed - time.monotonic()
            feed.stopping.wait(min(early_s, threading.TIMEOUT_MAX))
            if (stamp := feed.keep_in_step(offset_s)) is None:
                return
            for sample in imu.due(self._origin_s + offset_s):
                feed.put_imu(sample._replace(stamp=started_at + sample.stamp - self._origin_s))
            feed.put(frame, stamp, command)
        feed.report("ended", "has ended")


def play_together(
    recordings: Recordings, fps: float | None = None, commands: Iterable[int | None] = ()
) -> list[Playback]:
    """One source a camera. The first has the IMU and the commands, and plays at `fps`."""
    cameras = recordings.cameras
    if any(each.start_s is None for each in cameras):
        # At one rate, so that they pair by index.
        rate = next((each.fps for each in cameras if each.start_s is not None), fps)
        cameras = [replace(each, fps=rate or each.fps, start_s=None) for each in cameras]
    speed = fps / cameras[0].fps if fps else 1.0
    origin_s = min(each.start_s or 0.0 for each in cameras)
    first = Playback(cameras[0], speed, commands, recordings.imu, origin_s)
    return [first, *(Playback(each, speed, origin_s=origin_s) for each in cameras[1:])]
