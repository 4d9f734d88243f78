"""A recording that plays at its frame rate, like a camera."""

import itertools
import time
from collections.abc import Iterable

from .feed import Feed, Source
from .recording import Recording


class Playback(Source):
    """Frame i is stamped i / fps after the rig's start, so that equal rates pair by index.

    Args:
        recording: The frames.
        fps: Overrides the recording's rate.
        commands: The move made just before each frame, or None.
    """

    def __init__(
        self, recording: Recording, fps: float | None = None, commands: Iterable[int | None] = ()
    ) -> None:
        self.name = recording.name
        self.signal_names = recording.signal_names
        self._recording = recording
        self._fps = fps or recording.fps
        self._commands = commands

    def run(self, feed: Feed) -> None:
        feed.keep_in_step(0.0)
        start = time.monotonic()
        commands = itertools.chain(self._commands, itertools.repeat(None))
        for index, (frame, command) in enumerate(zip(self._recording, commands, strict=False)):
            offset_s = index / self._fps
            feed.stopping.wait(max(start + offset_s - time.monotonic(), 0))
            if (stamp := feed.keep_in_step(offset_s)) is None:
                return
            feed.put(frame, stamp, command)
        feed.report("ended", "has ended")
